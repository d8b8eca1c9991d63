#pragma once

#include "runtime/eager/dispatcher.hpp"
#include "runtime/function_table.hpp"

namespace troupe {

/// A request that waits in an executor's queue, and so owns what a Request borrows.
class EagerJob final : public Job {
 public:
  /// `call` has all but its function and inputs. `function` is the request's, if it has one.
  EagerJob(std::shared_ptr<const Dispatcher> dispatcher, const Request& request,
           DefinitionPtr function, bool has_side_effects, Call call, Slots outputs);

  std::optional<Call> begin() override;
  void end(Outcome outcome) override;

 private:
  std::shared_ptr<const Dispatcher> dispatcher_;
  DefinitionPtr function_;
  Attributes attributes_;
  std::string device_;
  Slots inputs_;
  Slots outputs_;
  Request request_;
  Call call_;
};

}  // namespace troupe
