#include "runtime/training/door.hpp"

#include <condition_variable>
#include <mutex>

#include "actors/links/tcp_links.hpp"
#include "messages/fail.hpp"
#include "runtime/settings.hpp"
#include "troupe/trainer.hpp"

namespace troupe {
namespace {

/// "join.job". Other links' tokens are random.
constexpr std::uint64_t door_token = 0x6a6f696e2e6a6f62;
constexpr std::size_t max_address_bytes = 300;
/// How long one silent visitor can keep the others out.
constexpr std::chrono::seconds max_visit{5};

/// The first parcel on a link and its loss, for a thread that waits.
class Inbox {
 public:
  Link::Events events() const {
    const auto change = [shared = shared_](const auto& how) {
      const std::scoped_lock lock(shared->mutex);
      how(*shared);
      shared->changed.notify_all();
    };
    return {.arrived =
                [change](Parcel parcel) {
                  change([&](Shared& it) { it.first = it.first.value_or(parcel); });
                },
            .lost = [change](Status reason) { change([&](Shared& it) { it.loss = reason; }); }};
  }

  Parcel await_parcel(Deadline deadline, const std::stop_token& stop = {}) const {
    Shared& it = *shared_;
    std::unique_lock lock(it.mutex);
    it.changed.wait_until(lock, stop, deadline, [&] { return it.first || it.loss; });
    if (it.first) return *it.first;
    throw Error(it.loss.value_or(Status{Code::deadline_exceeded, "no job answers there"}));
  }

  void await_loss(Deadline deadline, const std::stop_token& stop) const {
    std::unique_lock lock(shared_->mutex);
    shared_->changed.wait_until(lock, stop, deadline, [&] { return shared_->loss.has_value(); });
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable_any changed;
    std::optional<Parcel> first;
    std::optional<Status> loss;
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

void answer_one(Links& links, const std::function<void(const std::string&)>& take,
                const std::stop_token& stop) {
  const Inbox inbox;
  const LinkPtr link = links.accept(door_token, inbox.events());
  const Parcel offer = inbox.await_parcel(deadline_after(max_visit), stop);
  const Status status = attempt([&] {
    require(offer.note.size() <= max_address_bytes, "the address is too long");
    take(to_string(Address::parse(offer.note)));
  });
  link->send({.note = status.message});
  // Closing this end first could drop the answer.
  inbox.await_loss(deadline_after(max_visit), stop);
}

}  // namespace

Door::Door(Links& links, std::function<void(const std::string&)> take)
    : thread_([&links, take = std::move(take)](const std::stop_token& stop) {
        while (!stop.stop_requested()) attempt([&] { answer_one(links, take, stop); });
      }) {}

void offer_node(std::string_view job, std::string_view node,
                const std::filesystem::path& tls_credentials, Timeout timeout) {
  const Address door = Address::parse(job);
  const std::string offered = to_string(Address::parse(node));
  const std::shared_ptr<Links> links = make_tcp_links({.credentials = tls_credentials});
  at(fmt::format("cannot join {}", job), [&] {
    const Inbox inbox;
    const LinkPtr link = links->dial(door, door_token, inbox.events());
    link->send({.note = offered});
    const std::string refusal = inbox.await_parcel(deadline_after(timeout)).note;
    if (!refusal.empty()) throw Error(Code::resource_exhausted, refusal);
  });
}

}  // namespace troupe
