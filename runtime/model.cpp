#include "troupe/model.hpp"

#include "runtime/replica.hpp"
#include "runtime/saved_model_contents.hpp"

namespace troupe {

Model::Model(Context& context, const SavedModel& saved, std::string_view device, Timeout timeout)
    : saved_(saved),
      replica_(Replica::make(context.core_, saved.contents_->module, DeviceName::parse(device),
                             deadline_after(timeout))) {}

Function Model::signature(std::string_view name) const {
  const Signature& signature = saved_.signature(name);
  if (!signature.status.ok()) throw Error(signature.status);
  return {replica_, std::make_shared<const Signature>(signature)};
}

NamedTensors Model::variables(Timeout timeout) const {
  return replica_->variables(deadline_after(timeout));
}

}  // namespace troupe
