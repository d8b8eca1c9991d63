#pragma once

#include <memory>
#include <string>
#include <vector>

#include "messages/module.hpp"
#include "runtime/context_core.hpp"

namespace troupe {

/// A module on one device, in this process or on another node.
class Replica {
 public:
  explicit Replica(std::shared_ptr<ContextCore> core) : core_(std::move(core)) {}
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  virtual ~Replica() = default;

  static std::shared_ptr<Replica> make(std::shared_ptr<ContextCore> core, const Module& module,
                                       const DeviceName& device, Deadline deadline);

  ContextCore& core() const { return *core_; }
  const std::shared_ptr<ContextCore>& shared_core() const { return core_; }

  /// Whatever happens, `call.reply` is delivered. They set `call.function`.
  virtual void start(const std::string& function, Call call) = 0;
  /// `queue` is for a module in this process.
  virtual void enqueue(const std::string& function, Call call, JobQueue& queue) = 0;
  /// A handle to one of its variables.
  virtual std::shared_ptr<Slot> variable(const std::string& name) = 0;

  virtual VariableValues variables(Deadline deadline) = 0;

 private:
  std::shared_ptr<ContextCore> core_;
};

}  // namespace troupe
