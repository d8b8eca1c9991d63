#include "devices/cpu/packed_weights.hpp"

#include <algorithm>

#include "devices/ops/linear.hpp"
#include "devices/shared_constants.hpp"

namespace troupe::cpu {

Tensor packed_weights(const Operation& op, const Fingerprint& form, std::int64_t floats,
                      FunctionRef<void(const float*, float*)> pack) {
  const Tensor* scale = deferred_scale(op.attributes());
  Fingerprinter whole_form;
  whole_form.add_print(form);
  if (scale != nullptr) whole_form.add_values(*scale);
  return derived_from(op.value(1), whole_form.finish(), [&] {
    Tensor weights = op.value(1).converted(DType::float32);
    if (scale != nullptr) weights = scale_channels(weights, *scale);
    return Tensor::build(DType::float32, {floats}, [&](void* packed) {
      pack(weights.values<float>().data(), static_cast<float*>(packed));
    });
  });
}

Tensor plain_weights(const Operation& op) {
  const Tensor& weights = op.value(1);
  if (weights.dtype() == DType::float32 && deferred_scale(op.attributes()) == nullptr) {
    return weights;
  }
  const std::int64_t count = weights.shape().elements();
  return packed_weights(op, {}, count, [&](auto from, auto to) { std::copy_n(from, count, to); });
}

}  // namespace troupe::cpu
