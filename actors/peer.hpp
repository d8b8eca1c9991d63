#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "actors/job_queue.hpp"
#include "actors/links/link.hpp"
#include "messages/clock_gap.hpp"
#include "messages/session_terms.hpp"
#include "messages/tripwire.hpp"

namespace troupe {

class WaitingCaller;
struct Errand;
struct MemberInvite;

/// A client's session on a node. Orders go out on its link in batches, and each is ended once: by
/// its answer, its deadline, or the loss of the node. Any thread may call any method, and none
/// waits. Once it is lost it holds nothing of its host, and so may outlive that.
class Peer final : public Destination {
 public:
  static constexpr std::size_t max_pending = 16384;

  /// What its remote executor gives it.
  struct Line {
    LinkPtr link;
    std::shared_ptr<const MemberInvite> invite;
    /// These ask for a call of `tend`, and for an order's recall. They run no handler.
    Task wake;
    std::function<void(CallId)> cancel;
  };

  /// `deliver` gets the packets that are for a rendezvous.
  Peer(std::string task, Address address, std::function<void(Packet)> deliver);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() override;

  const std::string& task() const { return task_; }
  const Address& address() const { return address_; }
  /// What errors call it.
  const std::string& name() const { return name_; }
  /// These two are set once it is connected. The address is where other nodes dial it.
  const std::vector<OfferedDevice>& devices() const { return devices_; }
  const Address& advertised() const { return advertised_; }
  /// Both throw once it is lost.
  std::shared_ptr<const MemberInvite> invite() const;
  LinkPtr link() const;
  void require_alive() const { link(); }
  const Tripwire::Ptr& lost() const { return lost_; }

  /// Any thread may refine it.
  ClockGap& clock_gap() { return clock_gap_; }

  /// For an order, or for anything else that the node is to keep.
  CallId next_id() { return ++last_id_; }
  /// It leaves with the next flush, or sooner.
  void post(Errand errand);
  void flush() override;
  void send(Errand errand);
  /// `caller.wait()`, for an answer of this node. It is the one method that waits.
  Outcome await(WaitingCaller& caller) const;
  /// Lets the node drop an object, before any later order and within a few milliseconds.
  void release(std::uint64_t id, int index);

  /// Ends all orders, present and future, and closes the link. The first reason stays.
  void lose(const Status& reason);
  /// Gives future orders a better reason.
  void amend_loss(const Status& reason);

  // The rest is for its remote executor.

  void open(Line line, std::vector<OfferedDevice> devices, Address advertised);
  void take(Packet packet);
  /// Ends an order with a failure on the node's side.
  void refuse(CallId order, const Status& reason);
  /// Which packet a pending order is in, counted from 1.
  std::optional<std::uint64_t> packet_of(CallId order) const;
  /// The pending orders but for links, which are only answered when they end.
  struct Unanswered {
    std::size_t orders = 0;
    Deadline since = Deadline::max();
  };
  Unanswered unanswered() const;
  /// Does what is due, and returns when there will be more.
  Deadline tend(Deadline now);

 private:
  struct Books;

  Status located(const Status& status) const;
  void require_open() const;
  /// These three are called with the lock held.
  void enter(Errand& errand);
  void send_outbox();
  void wake_by(Deadline due);

  std::string task_;
  Address address_;
  std::string name_;
  std::function<void(Packet)> deliver_;
  std::vector<OfferedDevice> devices_;
  Address advertised_;
  Tripwire::Ptr lost_ = std::make_shared<Tripwire>();
  std::atomic<CallId> last_id_ = 0;
  ClockGap clock_gap_;

  mutable std::mutex mutex_;
  Status loss_;
  std::unique_ptr<Books> books_;
};

using PeerPtr = std::shared_ptr<Peer>;

}  // namespace troupe
