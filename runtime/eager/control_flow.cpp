#include "devices/ops/control/control.hpp"
#include "messages/support/fail.hpp"
#include "runtime/eager/trace.hpp"

namespace troupe {
namespace {

/// Traces both bodies on `arguments` inputs, and executes the If or While that holds them. Whatever
/// either has captured is a further input of both.
Handles execute_control(const char* op, const Handles& operands,
                        const std::array<Body, 2>& bodies) {
  Inputs inputs(nullptr, operands);
  const ContextImplPtr context = inputs.context();
  const ResolvedOptions& options = ScopeFrame::current(*context);
  const Control control = Control::of({.op = op});
  const int arguments = static_cast<int>(operands.size()) - control.first_argument();

  Trace first(arguments);
  first.run(context, options, bodies[0]);
  Trace second(arguments, first.captures());
  second.run(context, options, bodies[1]);

  const std::size_t outputs = second.graph().results.size();
  const std::size_t expected = control.is_loop() ? operands.size() : first.graph().results.size();
  require(outputs == expected, "'{}' must return {} tensors, not {}", control.attributes[1],
          expected, outputs);
  for (const HandleDataPtr& capture : second.captures()) {
    first.capture(capture);
    if (control.is_loop()) second.graph().results.push_back(second.capture(capture));
    inputs.add(capture);
  }
  const Attributes attributes{
      {control.attributes[0], std::make_shared<const Graph>(std::move(first.graph()))},
      {control.attributes[1], std::make_shared<const Graph>(std::move(second.graph()))}};
  return to_handles(context, execute(*context, options,
                                     {.op = &definition_of(op),
                                      .attributes = &attributes,
                                      .inputs = inputs.data(),
                                      .outputs = static_cast<int>(outputs)}));
}

}  // namespace

Handles cond(const TensorHandle& condition, const std::function<Handles()>& if_true,
             const std::function<Handles()>& if_false) {
  return execute_control(
      "If", {condition},
      {[&](const Handles&) { return if_true(); }, [&](const Handles&) { return if_false(); }});
}

Handles while_loop(const std::function<TensorHandle(const Handles&)>& test, const Body& step,
                   const Handles& initial) {
  return execute_control("While", initial,
                         {[&](const Handles& values) { return Handles{test(values)}; }, step});
}

}  // namespace troupe
