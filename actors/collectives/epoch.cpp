#include "actors/collectives/epoch.hpp"

#include <algorithm>
#include <utility>

#include "actors/collectives/signature.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/overloaded.hpp"

namespace troupe {
namespace {

using Id = Epoch::Id;

/// A handler reduces or copies up to this much itself. Handing it to a runner would take as long.
constexpr std::size_t max_inline_bytes = std::size_t{32} << 10;
/// How long before a deadline a member asks for the stragglers.
constexpr std::chrono::milliseconds straggler_query_lead{500};

/// The upper half of an id says what its lower half is.
enum class IdSpace : std::uint32_t { instance_key, call_number, first_tag };

Id id_in(IdSpace space, std::uint32_t number, int offset = 0) {
  return (static_cast<Id>(static_cast<std::uint32_t>(space) + offset) << 32U) | number;
}

}  // namespace

std::string Epoch::name_of_instance(Id id) {
  const auto number = static_cast<std::int32_t>(id);
  switch (static_cast<IdSpace>(id >> 32U)) {
    case IdSpace::instance_key: return fmt::format("instance {}", number);
    case IdSpace::call_number: return fmt::format("call {}", number);
    default: return fmt::format("tag {}", number);
  }
}

bool Epoch::has_call_of(CallId owner) const {
  const auto has_owner = [&](const Instance& instance) { return instance.call.owner == owner; };
  return std::ranges::any_of(awaiting_rank_, has_owner) ||
         std::ranges::any_of(instances_, [&](const auto& each) { return has_owner(each.second); });
}

void Epoch::begin(int rank, std::vector<MemberInfo> members, std::uint64_t secret) {
  if (dependencies_.transport == nullptr) {
    fail(Code::unimplemented, "a context in the application's actor system has no links");
  }
  membership_ = std::make_shared<const Membership>(rank, std::move(members));
  links_.emplace(membership_, secret, *dependencies_.transport, dependencies_.link_events);
  for (const ChunkTransfer& transfer : membership_->preflight.transfers) connect(transfer.peer);
  // Starting an instance may finish and erase it.
  for (auto next = instances_.begin(); next != instances_.end();) {
    auto& [id, instance] = *next++;
    start(id, instance);
  }
  while (!awaiting_rank_.empty()) {
    Instance instance = std::move(awaiting_rank_.front());
    awaiting_rank_.erase(awaiting_rank_.begin());
    assign_id(std::move(instance));
  }
}

TimePoint Epoch::enter(CollectiveCall&& call, TimePoint now) {
  const TimePoint straggler_query_at =
      call.deadline -
      std::min<TimePoint::duration>(straggler_query_lead, (call.deadline - now) / 2);
  dependencies_.status->set_busy(true);
  if (size() == max_instances) {
    call.result.set_status(
        {Code::resource_exhausted, fmt::format("{} collectives are under way", max_instances)});
  } else if (call.request.is_point_to_point() && !has_begun()) {
    awaiting_rank_.push_back({std::move(call), now, straggler_query_at});
  } else {
    assign_id(Instance{std::move(call), now, straggler_query_at});
  }
  return straggler_query_at;
}

void Epoch::assign_id(Instance&& instance) {
  const Collective& request = instance.call.request;
  Id id = 0;
  if (request.is_point_to_point()) {
    const int peer = std::clamp(request.peer.value(), 0, Collective::max_group_size - 1);
    const auto [from, to] = request.kind == Collective::Kind::send
                                ? std::pair(membership_->rank(), peer)
                                : std::pair(peer, membership_->rank());
    id = id_in(IdSpace::first_tag, request.instance_key.value(),
               (from * Collective::max_group_size) + to);
  } else if (request.instance_key) {
    id = id_in(IdSpace::instance_key, *request.instance_key);
  } else {
    id = id_in(IdSpace::call_number, calls_++);
  }
  if (instances_.contains(id)) {
    return instance.call.result.set_status(
        {Code::invalid_argument,
         fmt::format("{} of group {} is in use", name_of_instance(id), dependencies_.group_key)});
  }
  Instance& named = instances_.emplace(id, std::move(instance)).first->second;
  if (has_begun()) start(id, named);
}

void Epoch::start(Id id, Instance& instance) {
  if (is_halted_) return;
  const Collective& request = instance.call.request;
  const int size = membership_->size();
  if (request.group_size.value_or(size) != size) {
    fail(Code::invalid_argument, "{} gave group_size {}, but group {} has {} members",
         name_of(membership_->rank()), *request.group_size, dependencies_.group_key, size);
  }
  if (request.is_on_accelerator) return start_on_device(id, instance);
  instance.on_host = std::make_shared<HostCollective>(request, membership_, *dependencies_.host);
  // A send has no preflight, so the coordinator must tell the peer to open its end.
  if (request.is_point_to_point() && links_->connect(*request.peer)) {
    dependencies_.status->set_links(links_->links());
    dependencies_.request_link(membership_->rank(), *request.peer);
  }
  advance_on_host(id, instance);
}

void Epoch::connect(int peer) {
  if (has_begun() && links_->connect(peer)) dependencies_.status->set_links(links_->links());
}

void Epoch::connect_for(HostCollective& on_host) {
  if (on_host.phase() == nullptr) return;
  for (const ChunkTransfer& transfer : on_host.phase()->transfers()) connect(transfer.peer);
}

void Epoch::receive(int peer, Packet&& packet) {
  if (!packet.drop_status.ok()) throw Error(packet.drop_status);
  const Id id = packet.key;
  const auto found = instances_.find(id);
  // Unless it is on a runner, an instance has already consumed its buffered packets.
  const bool is_awaited = !is_halted_ && found != instances_.end() && found->second.on_host &&
                          !found->second.is_on_runner &&
                          found->second.on_host->phase()->next()->peer == peer;
  if (!is_awaited) return links_.value().buffer_early(peer, std::move(packet));
  if (take_chunk(id, found->second, packet)) advance_on_host(id, found->second);
}

void Epoch::resume(Id id) {
  Instance& instance = instances_.at(id);
  instance.is_on_runner = false;
  if (is_halted_) return;
  if (instance.on_host) return advance_on_host(id, instance);
  advance_on_device(id, instance);
}

void Epoch::flush() {
  if (has_begun()) links_->flush();
}

/// Makes transfers until one has to wait.
void Epoch::advance_on_host(Id id, Instance& instance) {
  HostCollective& on_host = *instance.on_host;
  while (CollectivePhase* phase = on_host.phase()) {
    const ChunkTransfer* transfer = phase->next();
    if (transfer == nullptr) {
      if (!run_or_post(id, instance, [](HostCollective& each) { each.end_phase(); })) return;
      connect_for(on_host);
    } else if (transfer->kind == ChunkTransfer::Kind::send) {
      Packet packet{id, on_host.signature()};
      packet.tensors.push_back(phase->send());
      links_->send(transfer->peer, std::move(packet));
    } else {
      std::optional<Packet> packet = links_->take(transfer->peer, id);
      if (!packet || !take_chunk(id, instance, *packet)) return;
    }
  }
  if (instance.on_device) return advance_on_device(id, instance);
  finish(id, on_host.result());
}

void Epoch::finish(Id id, const Tensor& result) {
  const auto ended = instances_.extract(id);
  const Instance& instance = ended.mapped();
  dependencies_.status->set_busy(!is_idle());
  if (!instance.straggler_query_at && instance.call.stall_reason)
    instance.call.stall_reason->set({});
  dependencies_.completed->fetch_add(1, std::memory_order_relaxed);
  instance.call.result.set_value(result);
}

void Epoch::start_on_device(Id id, Instance& instance) {
  const CollectiveCall& call = instance.call;
  Interconnect* interconnect =
      call.request.prepared ? call.request.prepared->interconnect : nullptr;
  if (interconnect != nullptr && !launch_queue_) {
    launch_queue_.emplace(*interconnect, membership_, dependencies_.group_key, *dependencies_.log);
  }
  LaunchQueue* launch_queue =
      launch_queue_ && &launch_queue_->interconnect() == interconnect ? &*launch_queue_ : nullptr;
  instance.on_device = std::make_shared<DeviceCollective>(
      call.request, launch_queue, [id, runner = call.runner, task_done = dependencies_.task_done] {
        runner->post([id, task_done] { task_done(id, {}); });
      });
  advance_on_device(id, instance);
}

/// Takes the next step of a DeviceCollective.
void Epoch::advance_on_device(Id id, Instance& instance) {
  const CollectiveCall& call = instance.call;
  DeviceCollective::Step step = instance.on_device->next(std::exchange(instance.on_host, {}).get());
  std::visit(
      Overloaded{
          [&](DeviceCollective::Preflight& preflight) {
            instance.on_host = std::make_shared<HostCollective>(
                call.request, membership_, *dependencies_.host, std::move(preflight.contribution));
            advance_on_host(id, instance);
          },
          [&](DeviceCollective::Job& job) { run_on_runner(id, call, std::move(job.work)); },
          [](DeviceCollective::Launched) {},
          [&](const DeviceCollective::StagedOnHost& staged) {
            instance.on_device.reset();
            instance.on_host =
                std::make_shared<HostCollective>(staged.request, membership_, *dependencies_.host);
            advance_on_host(id, instance);
          },
          [&](const DeviceCollective::Finished& finished) { finish(id, finished.result); },
      },
      step);
}

/// False if it has left the transfer to a runner.
bool Epoch::take_chunk(Id id, Instance& instance, Packet& packet) {
  HostCollective& on_host = *instance.on_host;
  const int peer = on_host.phase()->next()->peer;
  if (!on_host.matches(packet) && !on_host.accept_as_mixed(packet)) {
    fail(Code::invalid_argument, "members disagree on {}: {} sent {}, and {} sent {}",
         name_of_instance(id), name_of(peer), describe_signature(packet.header),
         name_of(membership_->rank()), describe(instance.call.request));
  }
  return run_or_post(id, instance, [theirs = std::move(packet.tensors[0])](HostCollective& each) {
    each.phase()->take(theirs);
  });
}

/// False if it has left the job to a runner.
template <class Work>
bool Epoch::run_or_post(Id id, Instance& instance, Work job) {
  if (instance.on_host->phase()->bytes_to_write() <= max_inline_bytes) {
    const MemoryBudget::Scope charged(instance.call.budget);
    job(*instance.on_host);
    return true;
  }
  instance.is_on_runner = true;
  run_on_runner(id, instance.call,
                [on_host = instance.on_host, job = std::move(job)] { job(*on_host); });
  return false;
}

template <class Work>
void Epoch::run_on_runner(Id id, const CollectiveCall& call, Work job) const {
  call.runner->post(
      [id, job = std::move(job), budget = call.budget, task_done = dependencies_.task_done] {
        task_done(id, catch_status([&] {
                    const MemoryBudget::Scope charged(budget);
                    job();
                  }));
      });
}

std::vector<CallId> Epoch::fail_all(const Status& reason) {
  launch_queue_.reset();
  std::vector<Instance> failed = std::exchange(awaiting_rank_, {});
  for (auto& [id, instance] : std::exchange(instances_, {})) failed.push_back(std::move(instance));
  dependencies_.status->set_busy(false);
  dependencies_.status->set_links(nullptr);
  std::vector<CallId> owners;
  for (const Instance& instance : failed) {
    owners.push_back(instance.call.owner);
    instance.call.result.set_status(reason);
  }
  return owners;
}

}  // namespace troupe
