#pragma once

#include <memory>
#include <vector>

#include "actors/shared_rendezvous.hpp"
#include "devices/plan/callable.hpp"
#include "devices/plan/run.hpp"
#include "messages/call.hpp"

namespace troupe {

/// The computing side of one call, shared between its step and the threads that work for it. They
/// hand each part back and forth by messages, so only `cancel` needs to be thread-safe.
class StepWork {
 public:
  /// Takes the call's inputs.
  explicit StepWork(Call& call);

  /// For a handler. False if the program has yet to be built, which `bind` does.
  bool try_bind();
  void bind();

  int parts() const { return static_cast<int>(parts_.size()); }
  Run& run(int part) { return parts_[part].run; }
  /// Runs `part` up to its next stop. It is not for a handler.
  void advance(int part, bool is_solo);
  Run::Stop& stop(int part) { return parts_[part].stop; }

  /// Stores the variables and returns the outputs, once every part has finished.
  Outcome commit();
  void cancel() { state_.cancelled = true; }

 private:
  struct Part {
    Run run;
    Run::Stop stop;
  };

  void start(Invocation invocation);
  /// Whether the transfer is done, because its value has left for another process.
  bool leaves_process(const Run::Transfer& transfer) const;

  std::shared_ptr<Callable> function_;
  std::vector<Tensor> inputs_;
  std::shared_ptr<const Program> program_;
  std::vector<Part> parts_;
  std::vector<Tensor> results_;
  bool leaves_outputs_on_devices_;
  StepState state_;
  MemoryBudget::Ptr budget_;
  /// Those of the call's rendezvous, which may be null.
  std::shared_ptr<const Router> supplied_router_;
  std::shared_ptr<const Router> joint_router_;
};

}  // namespace troupe
