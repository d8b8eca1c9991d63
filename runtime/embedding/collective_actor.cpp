#include "runtime/embedding/request_server.hpp"
//
#include "runtime/core/access.hpp"
#include "runtime/distributed/collective_requests.hpp"

namespace troupe {
namespace {

Collective collective_of(const CollectiveRequest& request) {
  using Kind = Collective::Kind;
  switch (request.kind) {
    case CollectiveRequest::Kind::all_reduce:
      return with_reduction(Kind::all_reduce, request.value, request.reduction);
    case CollectiveRequest::Kind::broadcast:
      return with_peer(with_value(Kind::broadcast, request.value), request.root);
    case CollectiveRequest::Kind::all_gather: return with_value(Kind::all_gather, request.value);
    case CollectiveRequest::Kind::reduce_scatter:
      return with_reduction(Kind::reduce_scatter, request.value, request.reduction);
    case CollectiveRequest::Kind::all_to_all: return with_value(Kind::all_to_all, request.value);
    case CollectiveRequest::Kind::barrier: return {.kind = Kind::barrier};
  }
  fail(Code::invalid_argument, "collective {} is unknown", static_cast<int>(request.kind));
}

class CollectiveServer final : public RequestServer<CollectiveActor> {
 public:
  CollectiveServer(caf::actor_config& config, ContextImplPtr context, MemberEndpoint member)
      : RequestServer(config, "collective_server", std::move(context)),
        member_(std::move(member)) {}

  Behavior make_behavior() override {
    return behavior_with([this](const CollectiveRequest& request) {
      return serve<TensorResult>(request, {},
                                 [&](const auto& options) { return enter(request, options); });
    });
  }

 private:
  Started<TensorResult> enter(const CollectiveRequest& request, const ResolvedOptions& options) {
    const CallId call = next_id();
    const Future<Tensor> done =
        member_.start(collective_of(request), call, deadline_after(options.timeout),
                      context_impl()->env().compute);
    // No thread polls for this collective, and an earlier caller may have kept the links.
    member_.status->stop_polling();
    const std::shared_ptr<StopCallback> on_stop = cancel_on(options.stop, member_.actor, call);
    return {done,
            [member = member_, done, on_stop,
             has_value = request.kind != CollectiveRequest::Kind::barrier](TensorResult& result) {
              if (!result.status.ok()) result.status = member.explain(result.status);
              if (result.status.ok() && has_value) result.value = done.take();
            }};
  }

  MemberEndpoint member_;
};

}  // namespace

CollectiveActor spawn_collective_actor(const GroupMember& member) {
  const MemberHandle& handle = Access::impl(member);
  return spawn_server<CollectiveServer>(*handle.context(), handle.context(), handle.endpoint());
}

}  // namespace troupe
