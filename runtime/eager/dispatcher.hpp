#pragma once

#include "runtime/eager/kernel_cache.hpp"
#include "runtime/eager/request.hpp"

namespace troupe {

/// Finds or makes the instances of a context's requests. It does not own the context, so Troupe's
/// threads may hold it. Any thread may use it.
class Dispatcher {
 public:
  Dispatcher(Placement placement, const ContextOptions& options);

  const std::shared_ptr<KernelCache>& cache() const { return cache_; }
  const Placement& placement() const { return placement_; }

  InstancePtr instance_for(const Request& request, const Arguments& arguments) const;
  /// Warns of the inputs that are on another device, or refuses them.
  void apply_policy(const Request& request, const Arguments& arguments,
                    const Instance& instance) const;

 private:
  Placement placement_;
  std::shared_ptr<KernelCache> cache_;
  std::function<void(const std::string&)> warn_;
};

/// A request whose inputs are ready, with its instance.
class Dispatch {
 public:
  Dispatch(const Dispatcher& dispatcher, const Request& request);

  const InstancePtr& instance() const { return instance_; }

  /// Runs it here and now if it is brief, and fills `outputs`. Otherwise it returns false.
  bool run_if_brief(std::span<const SlotPtr> outputs) const;
  /// Gives `call` its function and inputs, for a step to run.
  void prepare(Call& call) const;

 private:
  const Dispatcher* dispatcher_;
  const Request* request_;
  Arguments arguments_;
  InstancePtr instance_;
};

/// Fills and publishes `outputs` with the results that `program` gave for a request on `inputs`.
void fill_outputs(const Instance& instance, const Program& program, std::vector<Tensor> results,
                  std::span<const SlotPtr> inputs, std::span<const SlotPtr> outputs);

}  // namespace troupe
