// Forming groups, and running their collectives.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shell/language/evaluator.hpp"

namespace troupe::cli::shell {
namespace {

int small_integer(Evaluator& evaluator, const Argument& argument) {
  const std::int64_t number = evaluator.integer(argument);
  if (!std::in_range<int>(number)) refuse(argument.span, "this number does not fit 32 bits");
  return static_cast<int>(number);
}

void add_members(Evaluator& evaluator, const Argument& argument, Words& members) {
  const Value value = evaluator.to_literal(argument.value);
  if (const auto* list = value.as<List>()) {
    for (const Value& item : list->items) add_members(evaluator, {item, argument.span}, members);
    return;
  }
  const auto* task = value.as<std::int64_t>();
  members.push_back(task != nullptr ? fmt::format("/job:worker/task:{}", *task)
                                    : evaluator.text({value, argument.span}));
  at(argument.span, [&] { evaluator.session.context.find_device(members.back()); });
}

Reduction take_reduction(Evaluator& evaluator, Call& call) {
  const std::optional<Argument> given = call.take("reduction");
  if (!given) return Reduction::sum;
  // In the order of the enum.
  const Words names{"sum", "mean", "product", "minimum", "maximum"};
  const std::string name = evaluator.text(*given);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) refuse_unknown(given->span, "reduction", name, names);
  return static_cast<Reduction>(found - names.begin());
}

void refuse_names(const Call& call, const Words& known) {
  for (const Argument& each : call.arguments) {
    if (!each.name.empty()) refuse_unknown(each.name_span, "parameter", each.name, known);
  }
}

/// One tensor for each member: the arguments, or the results of an earlier collective.
Handles member_inputs(Evaluator& evaluator, const Call& call, std::size_t members) {
  Handles inputs;
  for (const Argument& each : call.arguments) {
    if (const auto* outputs = each.value.as<Outputs>()) {
      inputs.insert(inputs.end(), outputs->handles.begin(), outputs->handles.end());
    } else {
      inputs.push_back(at(each.span, [&] { return evaluator.handle_of(each.value); }));
    }
  }
  if (inputs.size() == members) return inputs;
  refuse(call.span,
         fmt::format("the group has {}, but got {}", counted(members, "member"),
                     counted(inputs.size(), "tensor")),
         fmt::format("give one argument for each, as in {}(a, b)", call.name));
}

Handles run(Evaluator& evaluator, const FormedGroup& owner, const std::string& name, Call& call) {
  if (name == "barrier") {
    call.bind({}, 0);
    owner.group.barrier();
    return {};
  }
  if (name == "broadcast") {
    const auto arguments = call.bind({"value", "root"}, 1);
    return owner.group.broadcast(
        evaluator.handle_of(arguments[0]->value),
        arguments[1] != nullptr ? small_integer(evaluator, *arguments[1]) : 0);
  }
  const bool reduces = name == "all_reduce" || name == "reduce_scatter";
  const Reduction reduction = reduces ? take_reduction(evaluator, call) : Reduction::sum;
  refuse_names(call, reduces ? Words{"reduction"} : Words());
  const Handles inputs = member_inputs(evaluator, call, owner.members.size());
  if (name == "all_reduce") return owner.group.all_reduce(inputs, reduction);
  if (name == "reduce_scatter") return owner.group.reduce_scatter(inputs, reduction);
  return name == "all_gather" ? owner.group.all_gather(inputs) : owner.group.all_to_all(inputs);
}

}  // namespace

Value form_group(Evaluator& evaluator, Call& call) {
  Session& session = evaluator.session;
  const std::optional<Argument> given = call.take("key");
  const int key = given ? small_integer(evaluator, *given) : session.last_group_key + 1;
  refuse_names(call, {"key"});
  Words members = call.arguments.empty() ? session.context.tasks() : Words();
  for (const Argument& argument : call.arguments) add_members(evaluator, argument, members);
  if (members.empty()) {
    refuse(call.span, "a group needs a member",
           R"(connect to nodes, or start with --cpu-devices 2 and write group("CPU:0", "CPU:1"))");
  }
  Value formed =
      session.interruptibly([&context = session.context, key, members, limit = session.timeout] {
        return Value{std::make_shared<const FormedGroup>(
            FormedGroup{key, members, Group(context, key, members, limit)})};
      });
  if (!given) session.last_group_key = key;
  return formed;
}

Value call_collective(Evaluator& evaluator, const GroupMethod& method, Call& call) {
  if (call.is_placed) refuse(call.span, "a collective runs on its group's members");
  Outputs results{.handles = run(evaluator, *method.owner, method.name, call)};
  evaluator.record_work(evaluator.last_work());
  if (results.handles.empty()) return {};
  for (std::size_t rank = 0; rank < results.handles.size(); ++rank) {
    results.names.push_back(fmt::format("rank {}", rank));
  }
  return {std::move(results)};
}

}  // namespace troupe::cli::shell
