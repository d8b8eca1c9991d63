#include "devices/plan/passes/result_types.hpp"

#include "devices/plan/passes/specialise.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

ResultTypes::Answer ResultTypes::infer(std::span<const Operand> parameters, Device& host) {
  const std::scoped_lock lock(mutex_);
  bool fits = false;
  if (trace_) catch_status([&] { fits = trace_->replay(parameters, host); });
  if (!fits) record(parameters, host);
  trace_.value().forget_changes();
  Answer types = types_;
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (symbols_[i] != no_symbol) types[i] = trace_->binding(symbols_[i]).type;
  }
  return types;
}

void ResultTypes::record(std::span<const Operand> parameters, Device& host) {
  ShapeTrace trace;
  std::vector<int> symbols;
  for (int i = 0; i < std::ssize(parameters); ++i) {
    symbols.push_back(trace.add_parameter(i, parameters[i]));
  }
  const Graph typed = specialise(graph_, parameters, host, &trace, symbols);
  trace.finish({});
  trace_ = std::move(trace);
  types_.clear();
  symbols_.clear();
  for (const Value result : typed.results) {
    const TensorType* type = typed.type(result);
    types_.push_back(type != nullptr ? std::optional(*type) : std::nullopt);
    symbols_.push_back(typed.symbol(result));
  }
}

}  // namespace troupe
