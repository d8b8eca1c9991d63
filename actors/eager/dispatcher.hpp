#pragma once

#include "actors/eager/kernel_cache.hpp"
#include "actors/eager/operation.hpp"
#include "messages/protocols/step.hpp"

namespace troupe {

class ResourceManager;

/// Finds or compiles the kernels of a session's eager operations. Any thread may use it.
class Dispatcher {
 public:
  struct Options {
    bool soft_placement = false;
    std::size_t kernel_cache_size = 1024;
    /// Takes the warnings of PlacementPolicy::warn. Without it they go to stderr.
    std::function<void(const std::string&)> warn;
  };

  Dispatcher(Placement placement, const Options& options);

  const std::shared_ptr<KernelCache>& cache() const { return cache_; }
  ResourceManager& resources() const { return *resources_; }

  /// Puts `value` on one of this process's devices. The empty name is the host's CPU.
  HandleDataPtr place(const Tensor& value, std::string_view device, bool is_variable) const;

  CachedKernelPtr kernel_for(const EagerOperation& operation, const Arguments& arguments) const;

  /// Warns of the inputs that are not on the kernel's device, or refuses them.
  void enforce_placement_policy(const EagerOperation& operation, const Arguments& arguments,
                                const CachedKernel& kernel) const;
  /// Warns of the ready inputs that are not on `task`, or refuses them.
  void enforce_placement_policy(const EagerOperation& operation, const std::string& task) const;

 private:
  /// Makes the kernel that the cache lacks under `key`.
  CachedKernelPtr resize_or_instantiate(const EagerOperation& operation, const Arguments& arguments,
                                        std::span<const int> constants,
                                        const Fingerprint& key) const;
  void report_misplaced(const EagerOperation& operation, int input, DType dtype,
                        const std::string& place) const;

  Placement placement_;
  std::shared_ptr<KernelCache> cache_;
  std::shared_ptr<ResourceManager> resources_;
  std::function<void(const std::string&)> warn_;
};

/// An operation in this process whose inputs are ready, with its kernel.
class PreparedOperation {
 public:
  PreparedOperation(const Dispatcher& dispatcher, const EagerOperation& operation);

  /// Runs an inexpensive operation or a dry run on this thread, and fills `outputs`. For any other
  /// it returns false.
  bool try_run_inline(std::span<const HandleDataPtr> outputs) const;
  /// Makes the call for a step to run. It fills `outputs`, and then sets the context's promise.
  LocalCall to_call(const HandleDataList& outputs, CallContext context) const;

 private:
  /// The inputs, followed by the resources that the kernel declares.
  std::span<const HandleDataPtr> operands() const;
  std::shared_ptr<BoundFunction> bound_function() const;
  void enforce_placement_policy() const;
  bool is_inline_write() const;
  void dry_run(std::span<const HandleDataPtr> outputs) const;

  const Dispatcher* dispatcher_;
  const EagerOperation* operation_;
  Arguments arguments_;
  /// Null for a signature.
  CachedKernelPtr kernel_;
  /// Empty unless the kernel declares resources.
  std::vector<HandleDataPtr> operands_;
};

}  // namespace troupe
