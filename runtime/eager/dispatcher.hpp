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

  /// `value` on one of this process's devices. The empty name is the host's CPU.
  SlotPtr place(const Tensor& value, std::string_view device, bool is_variable) const;

  InstancePtr instance_for(const Request& request, const Arguments& arguments) const;
  /// Warns of the inputs that are on another device, or refuses them.
  void apply_policy(const Request& request, const Arguments& arguments,
                    const Instance& instance) const;
  /// The same for the ready inputs that are not on `task`.
  void apply_policy_across_tasks(const Request& request, const std::string& task) const;

 private:
  void object_to(const Request& request, int input, DType dtype, const std::string& place) const;

  Placement placement_;
  std::shared_ptr<KernelCache> cache_;
  std::function<void(const std::string&)> warn_;
};

/// A request whose inputs are ready, with its instance.
class Dispatch {
 public:
  Dispatch(const Dispatcher& dispatcher, const Request& request);

  const InstancePtr& instance() const { return instance_; }

  /// Runs it here and now if it is brief or a rehearsal, and fills `outputs`. Otherwise it returns
  /// false.
  bool run_if_brief(std::span<const SlotPtr> outputs) const;
  /// Gives `call` its function and inputs, for a step to run.
  void prepare(Call& call) const;

 private:
  void rehearse(std::span<const SlotPtr> outputs) const;

  const Dispatcher* dispatcher_;
  const Request* request_;
  Arguments arguments_;
  InstancePtr instance_;
};

/// Fills and publishes `outputs` with the results that `program` gave for a request on `inputs`.
void fill_outputs(const Instance& instance, const Program& program, std::vector<Tensor> results,
                  std::span<const SlotPtr> inputs, std::span<const SlotPtr> outputs);

}  // namespace troupe
