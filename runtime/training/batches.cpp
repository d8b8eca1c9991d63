#include "runtime/training/batches.hpp"

#include "messages/support/fail.hpp"
#include "runtime/model/model_instance.hpp"

namespace troupe {
namespace {

void check_row_counts(const NamedTensors& rows, std::int64_t count) {
  require(!rows.empty(), "it has no inputs");
  const auto& [first_name, first] = *rows.begin();
  for (const auto& [name, tensor] : rows) {
    require(tensor.shape().rank() > 0 && tensor.shape()[0] > 0, "'{}' has no rows", name);
    require(tensor.shape()[0] == first.shape()[0], "'{}' has {} rows, but '{}' has {}", name,
            tensor.shape()[0], first_name, first.shape()[0]);
  }
  require(count == 0 || first.shape()[0] == count, "it has {} rows, not {}", first.shape()[0],
          count);
}

}  // namespace

NamedTensors conformed_rows(const Signature& signature, const NamedTensors& rows,
                            std::int64_t count) {
  check_row_counts(rows, count);
  // Each worker checks the number of its own rows.
  Signature for_any_count{signature.name};
  for (TensorSpec input : signature.inputs) {
    if (input.name == "group_size" || input.name == "group_key") continue;
    if (input.shape.dims && !input.shape.dims->empty()) input.shape.dims->front() = -1;
    for_any_count.inputs.push_back(std::move(input));
  }
  const HandleDataList inputs = inputs_in_order(for_any_count, rows);
  NamedTensors conformed;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    conformed[for_any_count.inputs[i].name] = inputs[i]->value;
  }
  return conformed;
}

}  // namespace troupe
