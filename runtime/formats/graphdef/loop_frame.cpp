#include "runtime/formats/graphdef/loop_frame.hpp"

#include "messages/support/fail.hpp"

namespace troupe {

Value LoopFrame::enter(const std::string& name, GuardedValue outside) {
  initial_.push_back(outside);
  return next_.emplace_back(body_.add_parameter(name));
}

void LoopFrame::repeat(Value entered, GuardedValue next) {
  const GraphNode& node = body_.node(entered);
  if (node.op != parameter_op || next_[parameter_index(node)] != entered) {
    fail(Code::unimplemented, "a loop's Merge must have an Enter of its own");
  }
  next_[parameter_index(node)] = next.value;
  continues_ = body_.both(continues_.value_or(Guard::always), next.guard);
}

Value LoopFrame::is_repeating(const GuardedGraph& outer) {
  if (!is_repeating_) {
    is_repeating_ = enter("is_repeating", {outer.holds(Guard::never)});
    next_.back() = body_.holds(Guard::always);
  }
  return *is_repeating_;
}

int LoopFrame::carry(GuardedValue initial, Value next) {
  enter("carried", initial);
  next_.back() = next;
  return static_cast<int>(next_.size()) - 1;
}

std::vector<GuardedValue> LoopFrame::close(const std::string& name,
                                           std::span<const GuardedValue> exits,
                                           GuardedGraph& outer) && {
  const Guard continues = continues_.value_or(Guard::never);
  const GuardedValue dummy{outer.holds(Guard::never)};
  // The positions of each exit's value and, unless the loop's end implies that, of its being alive.
  std::vector<std::pair<int, std::optional<int>>> positions;
  for (const auto [value, guard] : exits) {
    // With the right type from the start, the first iteration needs no plan of its own.
    const GraphNode& source = body_.node(value);
    const GuardedValue first =
        source.op == parameter_op ? initial_[parameter_index(source)] : dummy;
    positions.emplace_back(carry(first, value), std::nullopt);
    if (body_.either(continues, guard) == Guard::always) continue;
    positions.back().second = carry(dummy, body_.holds(guard));
  }
  const int condition = carry({outer.holds(Guard::always)}, body_.holds(continues));

  GraphNode loop{name, "While"};
  Guard runs = Guard::always;
  for (const auto [value, guard] : initial_) {
    loop.inputs.push_back(value);
    runs = outer.both(runs, guard);
  }
  if (runs == Guard::never) return std::vector(exits.size(), GuardedValue{dummy.value, runs});
  loop.attributes = {{"cond", pick_parameter(condition + 1, condition)},
                     {"body", std::make_shared<const Graph>(std::move(body_).finish(next_))}};
  const int node = outer.add(std::move(loop), runs).node;
  std::vector<GuardedValue> outside;
  for (const auto& [value, is_alive] : positions) {
    outside.push_back({{node, value}, is_alive ? outer.when(runs, {node, *is_alive}, true) : runs});
  }
  return outside;
}

}  // namespace troupe
