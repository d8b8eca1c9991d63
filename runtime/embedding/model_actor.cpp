#include "runtime/embedding/request_server.hpp"
//
#include "runtime/core/access.hpp"
#include "runtime/model/model_instance.hpp"

namespace troupe {
namespace {

class ModelServer final : public RequestServer<ModelActor> {
 public:
  ModelServer(caf::actor_config& config, const Model& model)
      : RequestServer(config, "model_server", Access::instance(model)->context()), model_(model) {}

  Behavior make_behavior() override {
    return behavior_with(
        [this](const CallRequest& request) {
          return serve<CallResult>(request, {}, [&](const ResolvedOptions& options) {
            return start_call(request, options);
          });
        },
        [this](ReportRequest) {
          return ModelReport{Access::saved(model_.value()).signatures(), running_requests()};
        });
  }

  void on_exit() override {
    RequestServer::on_exit();
    model_.reset();
  }

 private:
  /// A signature needs no compiling to be launched, so a handler may do that.
  Started<CallResult> start_call(const CallRequest& request, const ResolvedOptions& options) {
    const Signature& signature = Access::saved(model_.value()).signature(request.signature);
    throw_if_failed(signature.status);
    SignatureCall call(*Access::instance(*model_), signature, request.inputs, options);
    call.operation.allows_inline = false;
    const ContextImpl& context = *context_impl();
    return {troupe::launch(context.session(), call.operation, call.outputs,
                           [&] { return context.new_call(options); }),
            [&signature, outputs = call.outputs](CallResult& result) {
              if (result.status.ok()) result.outputs = outputs_by_name(signature, outputs);
            }};
  }

  std::optional<Model> model_;
};

}  // namespace

ModelActor spawn_model_actor(const Model& model) {
  return spawn_server<ModelServer>(*Access::instance(model)->context(), model);
}

}  // namespace troupe
