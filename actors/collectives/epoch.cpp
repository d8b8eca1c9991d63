#include "actors/collectives/epoch.hpp"

#include <algorithm>
#include <utility>

#include "actors/collectives/terms.hpp"
#include "messages/fail.hpp"
#include "messages/overloaded.hpp"

namespace troupe {
namespace {

using Id = Epoch::Id;

/// A handler writes up to this itself. It takes about as long as handing it to a runner.
constexpr std::size_t max_brief_bytes = std::size_t{32} << 10;
/// How long before a deadline a member asks who is absent.
constexpr std::chrono::milliseconds inquiry_time{500};

/// The upper half of an id says what its lower half is.
enum class Space : std::uint32_t { instance_key, call_number, first_tag };

Id id_in(Space space, std::uint32_t number, int offset = 0) {
  return (static_cast<Id>(static_cast<std::uint32_t>(space) + offset) << 32U) | number;
}

}  // namespace

std::string Epoch::name_of_instance(Id id) {
  const auto number = static_cast<std::int32_t>(id);
  switch (static_cast<Space>(id >> 32U)) {
    case Space::instance_key: return fmt::format("instance {}", number);
    case Space::call_number: return fmt::format("call {}", number);
    default: return fmt::format("tag {}", number);
  }
}

bool Epoch::has_entry_of(const void* owner) const {
  const auto is_its = [&](const Instance& instance) { return instance.entry.owner == owner; };
  return std::ranges::any_of(unnamed_, is_its) ||
         std::ranges::any_of(instances_, [&](const auto& each) { return is_its(each.second); });
}

void Epoch::begin(int rank, std::vector<Seat> seats, std::uint64_t secret) {
  if (ports_.links == nullptr) {
    fail(Code::unimplemented, "a context in the application's actor system has no links");
  }
  roster_ = std::make_shared<const Roster>(rank, std::move(seats));
  mesh_.emplace(roster_, secret, *ports_.links, ports_.link_events);
  for (const Move& move : roster_->roll_call.moves) connect(move.peer);
  // Setting out may end an instance.
  for (auto next = instances_.begin(); next != instances_.end();) {
    auto& [id, instance] = *next++;
    set_out(id, instance);
  }
  while (!unnamed_.empty()) {
    Instance instance = std::move(unnamed_.front());
    unnamed_.erase(unnamed_.begin());
    name(std::move(instance));
  }
}

Deadline Epoch::enter(Entry&& entry, Deadline now) {
  const Deadline inquiry =
      entry.deadline - std::min<Deadline::duration>(inquiry_time, (entry.deadline - now) / 2);
  ports_.standing->set_busy(true);
  if (size() == max_instances) {
    entry.reply->deliver(
        {{Code::resource_exhausted, fmt::format("{} collectives are under way", max_instances)}});
  } else if (entry.request.is_between_two() && !has_begun()) {
    unnamed_.push_back({std::move(entry), now, inquiry});
  } else {
    name(Instance{std::move(entry), now, inquiry});
  }
  return inquiry;
}

void Epoch::name(Instance&& instance) {
  const Collective& request = instance.entry.request;
  Id id = 0;
  if (request.is_between_two()) {
    const int peer = std::clamp(request.peer.value(), 0, Collective::max_group_size - 1);
    const auto [from, to] = request.kind == Collective::Kind::send
                                ? std::pair(roster_->rank(), peer)
                                : std::pair(peer, roster_->rank());
    id = id_in(Space::first_tag, request.instance_key.value(),
               (from * Collective::max_group_size) + to);
  } else if (request.instance_key) {
    id = id_in(Space::instance_key, *request.instance_key);
  } else {
    id = id_in(Space::call_number, calls_++);
  }
  if (instances_.contains(id)) {
    return instance.entry.reply->deliver(
        {{Code::invalid_argument,
          fmt::format("{} of group {} is in use", name_of_instance(id), ports_.group_key)}});
  }
  Instance& named = instances_.emplace(id, std::move(instance)).first->second;
  if (has_begun()) set_out(id, named);
}

void Epoch::set_out(Id id, Instance& instance) {
  if (is_halted_) return;
  const Collective& request = instance.entry.request;
  const int size = roster_->size();
  if (request.group_size.value_or(size) != size) {
    fail(Code::invalid_argument, "{} gave group_size {}, but group {} has {} members",
         name_of(roster_->rank()), *request.group_size, ports_.group_key, size);
  }
  if (request.is_on_accelerator) return embark(id, instance);
  instance.walk = std::make_shared<Walk>(request, roster_, *ports_.host);
  // No roll call tells that peer to open its end.
  if (request.is_between_two() && mesh_->connect(*request.peer)) {
    ports_.standing->set_links(mesh_->links());
    ports_.introduce(roster_->rank(), *request.peer);
  }
  go_on(id, instance);
}

void Epoch::connect(int peer) {
  if (has_begun() && mesh_->connect(peer)) ports_.standing->set_links(mesh_->links());
}

void Epoch::connect_for(Walk& walk) {
  if (walk.act() == nullptr) return;
  for (const Move& move : walk.act()->moves()) connect(move.peer);
}

void Epoch::take(int peer, Parcel&& parcel) {
  if (!parcel.refusal.ok()) throw Error(parcel.refusal);
  const Id id = parcel.key;
  const auto found = instances_.find(id);
  // An instance that is not working has gone as far as the kept parcels let it.
  const bool is_awaited = !is_halted_ && found != instances_.end() && found->second.walk &&
                          !found->second.is_working &&
                          found->second.walk->act()->next()->peer == peer;
  if (!is_awaited) return mesh_.value().keep(peer, std::move(parcel));
  if (take_chunk(id, found->second, parcel)) go_on(id, found->second);
}

void Epoch::resume(Id id) {
  Instance& instance = instances_.at(id);
  instance.is_working = false;
  if (is_halted_) return;
  if (instance.walk) return go_on(id, instance);
  travel(id, instance);
}

void Epoch::flush() {
  if (has_begun()) mesh_->flush();
}

/// Makes moves until one has to wait.
void Epoch::go_on(Id id, Instance& instance) {
  Walk& walk = *instance.walk;
  while (Act* act = walk.act()) {
    const Move* move = act->next();
    if (move == nullptr) {
      if (!work(id, instance, [](Walk& each) { each.end_act(); })) return;
      connect_for(walk);
    } else if (move->kind == Move::Kind::send) {
      Parcel parcel{id, walk.terms()};
      parcel.tensors.push_back(act->send());
      mesh_->send(move->peer, std::move(parcel));
    } else {
      std::optional<Parcel> parcel = mesh_->take(move->peer, id);
      if (!parcel || !take_chunk(id, instance, *parcel)) return;
    }
  }
  if (instance.passage) return travel(id, instance);
  finish(id, walk.result());
}

void Epoch::finish(Id id, const Tensor& result) {
  const auto ended = instances_.extract(id);
  const Instance& instance = ended.mapped();
  ports_.standing->set_busy(!is_idle());
  if (!instance.inquiry && instance.entry.holdup) instance.entry.holdup->set({});
  ports_.completed->fetch_add(1, std::memory_order_relaxed);
  Outcome outcome;
  outcome.answer.tensors.push_back(result);
  instance.entry.reply->deliver(std::move(outcome));
}

void Epoch::embark(Id id, Instance& instance) {
  const Entry& entry = instance.entry;
  Interconnect* carrier = entry.request.prepared ? entry.request.prepared->interconnect : nullptr;
  if (carrier != nullptr && !convoy_) {
    convoy_.emplace(*carrier, roster_, ports_.group_key, *ports_.log);
  }
  Convoy* convoy = convoy_ && &convoy_->interconnect() == carrier ? &*convoy_ : nullptr;
  instance.passage = std::make_shared<Passage>(entry.request, convoy,
                                               [id, runner = entry.runner, worked = ports_.worked] {
                                                 runner->post([id, worked] { worked(id, {}); });
                                               });
  travel(id, instance);
}

/// Takes the next step of a passage.
void Epoch::travel(Id id, Instance& instance) {
  const Entry& entry = instance.entry;
  Passage::Step step = instance.passage->next(std::exchange(instance.walk, {}).get());
  std::visit(Overloaded{
                 [&](Passage::RollCall& roll_call) {
                   instance.walk = std::make_shared<Walk>(entry.request, roster_, *ports_.host,
                                                          std::move(roll_call.answers));
                   go_on(id, instance);
                 },
                 [&](Passage::Job& job) { hand_off(id, entry, std::move(job.work)); },
                 [](Passage::Underway) {},
                 [&](const Passage::OnHost& staged) {
                   instance.passage.reset();
                   instance.walk = std::make_shared<Walk>(staged.request, roster_, *ports_.host);
                   go_on(id, instance);
                 },
                 [&](const Passage::Arrived& arrived) { finish(id, arrived.result); },
             },
             step);
}

/// False if it has left the move to a runner.
bool Epoch::take_chunk(Id id, Instance& instance, Parcel& parcel) {
  Walk& walk = *instance.walk;
  const int peer = walk.act()->next()->peer;
  if (!walk.agrees_with(parcel) && !walk.mix_with(parcel)) {
    fail(Code::invalid_argument, "members disagree on {}: {} sent {}, and {} sent {}",
         name_of_instance(id), name_of(peer), describe_terms(parcel.note), name_of(roster_->rank()),
         describe(instance.entry.request));
  }
  return work(id, instance,
              [theirs = std::move(parcel.tensors[0])](Walk& each) { each.act()->take(theirs); });
}

/// False if it has left the job to a runner.
template <class Work>
bool Epoch::work(Id id, Instance& instance, Work job) {
  if (instance.walk->act()->work() <= max_brief_bytes) {
    const MemoryBudget::Scope charged(instance.entry.budget);
    job(*instance.walk);
    return true;
  }
  instance.is_working = true;
  hand_off(id, instance.entry, [walk = instance.walk, job = std::move(job)] { job(*walk); });
  return false;
}

template <class Work>
void Epoch::hand_off(Id id, const Entry& entry, Work job) const {
  entry.runner->post([id, job = std::move(job), budget = entry.budget, worked = ports_.worked] {
    worked(id, attempt([&] {
             const MemoryBudget::Scope charged(budget);
             job();
           }));
  });
}

std::vector<const void*> Epoch::fail_all(const Status& reason) {
  convoy_.reset();
  std::vector<Instance> failed = std::exchange(unnamed_, {});
  for (auto& [id, instance] : std::exchange(instances_, {})) failed.push_back(std::move(instance));
  ports_.standing->set_busy(false);
  ports_.standing->set_links(nullptr);
  std::vector<const void*> owners;
  for (const Instance& instance : failed) {
    owners.push_back(instance.entry.owner);
    instance.entry.reply->deliver({reason});
  }
  return owners;
}

}  // namespace troupe
