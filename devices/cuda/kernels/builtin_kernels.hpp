#pragma once

#include "devices/core/kernel.hpp"
#include "devices/cuda/runtime/stream.hpp"
#include "devices/ops/schema/operation.hpp"

// The kernels that come from no library. They index elements in 32 bits, and cannot throw: like
// TensorFlow's GPU kernels, they read zeros for an index out of range, and drop such an update.
namespace troupe::cuda {

struct KernelEntry {
  KernelPtr (*factory)(const Operation&, const StreamPtr&);
  bool (*accepts)(const Operation&);
};

std::optional<KernelEntry> find_builtin_kernel(std::string_view op);

/// The most axes that one strided copy may have, after merging.
inline constexpr int max_copy_rank = 8;

KernelPtr band_part(const Operation& op, const StreamPtr& stream);
KernelPtr bitcast(const Operation& op, const StreamPtr& stream);
KernelPtr cross_entropy(const Operation& op, const StreamPtr& stream);
KernelPtr elementwise(const Operation& op, const StreamPtr& stream);
KernelPtr gather(const Operation& op, const StreamPtr& stream);
KernelPtr gather_nd(const Operation& op, const StreamPtr& stream);
KernelPtr layer_norm(const Operation& op, const StreamPtr& stream);
KernelPtr local_response(const Operation& op, const StreamPtr& stream);
KernelPtr one_hot(const Operation& op, const StreamPtr& stream);
KernelPtr random_reals(const Operation& op, const StreamPtr& stream);
KernelPtr rearrange(const Operation& op, const StreamPtr& stream);
KernelPtr reduce(const Operation& op, const StreamPtr& stream);
KernelPtr resize(const Operation& op, const StreamPtr& stream);
KernelPtr reverse_sequence(const Operation& op, const StreamPtr& stream);
KernelPtr cumulative(const Operation& op, const StreamPtr& stream);
KernelPtr scatter(const Operation& op, const StreamPtr& stream);
KernelPtr arg_min_max(const Operation& op, const StreamPtr& stream);
KernelPtr softmax(const Operation& op, const StreamPtr& stream);
KernelPtr top_k(const Operation& op, const StreamPtr& stream);

}  // namespace troupe::cuda
