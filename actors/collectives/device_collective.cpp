#include "actors/collectives/device_collective.hpp"

#include <utility>

#include "actors/collectives/host_collective.hpp"
#include "actors/collectives/preflight.hpp"

namespace troupe {

DeviceCollective::DeviceCollective(Collective request, LaunchQueue* launch_queue,
                                   std::function<void()> wake)
    : request_(std::move(request)), launch_queue_(launch_queue), wake_(std::move(wake)) {}

DeviceCollective::Step DeviceCollective::next(const HostCollective* ended) {
  if (ended != nullptr && ended->is_mixed()) return download();
  switch (stage_) {
    case Stage::start:
      return launch_queue_ == nullptr || launch_queue_->uses_host() ? download()
                                                                    : compare_signatures();
    case Stage::signatures: return agree_on_order(*ended);
    case Stage::sequence_number:
      sequence_number_ = ended->result().values<std::int64_t>()[0];
      return sequence_number_ == 0 ? identify() : enqueue();
    case Stage::identifying: return preflight_step(Stage::identities, array_of(contribution_));
    case Stage::identities: return share_unique_id(ended->result());
    case Stage::making_unique_id: return preflight_step(Stage::unique_id, array_of(contribution_));
    case Stage::unique_id: launch_queue_->connect(ended->result()); return enqueue();
    case Stage::launch: return confirm();
    case Stage::confirmation:
      return preflight_step(Stage::second_confirmation, array_of(empty_array()));
    case Stage::second_confirmation: return Finished{request_.prepared->result};
    case Stage::download: break;
  }
  return StagedOnHost{std::move(request_)};
}

DeviceCollective::Step DeviceCollective::compare_signatures() {
  const bool has_root = request_.kind == Collective::Kind::broadcast;
  return preflight_step(Stage::signatures, has_root
                                               ? root_claim(request_, launch_queue_->membership())
                                               : array_of(empty_array()));
}

DeviceCollective::Step DeviceCollective::agree_on_order(const HostCollective& preflight) {
  if (request_.kind == Collective::Kind::broadcast) {
    root_ = find_root(preflight.result(), request_, launch_queue_->membership());
  }
  return preflight_step(
      Stage::sequence_number,
      array_of(Tensor{launch_queue_->assign_sequence_number()}, Formula::maximum));
}

DeviceCollective::Step DeviceCollective::identify() {
  const Membership& membership = launch_queue_->membership();
  return run_on_runner(Stage::identifying, [rank = membership.rank(),
                                            size = membership.size()](DeviceCollective& self) {
    std::vector<std::int64_t> identities(size);
    identities[rank] = self.request_.prepared->interconnect->hardware_id();
    self.contribution_ = Tensor::from(identities);
  });
}

DeviceCollective::Step DeviceCollective::share_unique_id(const Tensor& identities) {
  launch_queue_->check_identities(identities.values<std::int64_t>());
  if (launch_queue_->uses_host()) return download();
  if (launch_queue_->membership().rank() == 0) {
    return run_on_runner(Stage::making_unique_id, [](DeviceCollective& self) {
      self.contribution_ = self.request_.prepared->interconnect->make_unique_id();
    });
  }
  const std::vector<std::int64_t> zeros(Interconnect::unique_id_length);
  return preflight_step(Stage::unique_id, array_of(Tensor::from(zeros)));
}

DeviceCollective::Step DeviceCollective::enqueue() {
  stage_ = Stage::launch;
  launch_queue_->enqueue(sequence_number_, request_.prepared, root_,
                         [self = shared_from_this()](const Status& status) {
                           self->launch_status_ = status;
                           self->wake_();
                         });
  return Launched{};
}

DeviceCollective::Step DeviceCollective::confirm() {
  if (launch_queue_->uses_host()) return download();
  if (!launch_status_.ok()) {
    const Membership& membership = launch_queue_->membership();
    fail(launch_status_.code, "{} failed in the {}: {}", membership.name_of(membership.rank()),
         describe(request_), launch_status_.message);
  }
  return preflight_step(Stage::confirmation, array_of(empty_array()));
}

DeviceCollective::Step DeviceCollective::download() {
  return run_on_runner(Stage::download, [](DeviceCollective& self) {
    Collective& request = self.request_;
    if (request.value.dtype() != DType::invalid) request.value = to_host(request.value);
    request.prepared.reset();
  });
}

DeviceCollective::Step DeviceCollective::preflight_step(Stage stage,
                                                        CollectivePhase::Array contribution) {
  stage_ = stage;
  return Preflight{std::move(contribution)};
}

DeviceCollective::Step DeviceCollective::run_on_runner(
    Stage stage, std::function<void(DeviceCollective&)> work) {
  stage_ = stage;
  return Job{[self = shared_from_this(), work = std::move(work)] { work(*self); }};
}

}  // namespace troupe
