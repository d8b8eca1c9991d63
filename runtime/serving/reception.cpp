#include "runtime/serving/reception.hpp"

#include <deque>

#include "actors/links/spin_wait.hpp"
#include "messages/cgroup_limits.hpp"
#include "runtime/serving/clerk.hpp"

namespace troupe {
namespace {

/// Takes packets from the client's link, and has the clerk work through them on a compute thread.
class Reception final : public Worker, public std::enable_shared_from_this<Reception> {
 public:
  Reception(const Workplace& workplace, const Premises& premises)
      : session_(workplace.session),
        counter_(std::make_shared<Counter>(session_->services().admission)),
        clerk_(workplace, premises, counter_) {}

  void open(std::uint64_t link_token, std::function<void(Status)> lost) override {
    lost_ = lost;
    const auto arrived = [weak = weak_from_this()](Packet packet) {
      if (const auto self = weak.lock()) self->take(std::move(packet));
    };
    // Nothing comes before the client has been told the token.
    const LinkPtr link = session_->services().transport->accept(
        link_token, {arrived, std::move(lost), clerk_.budget(), true});
    link_ = link;
    counter_->open(link);
    clerk_.switchboard()->add_route(std::string(local_task), link);
  }

  bool recall(CallId order, std::uint64_t packet) override {
    return counter_->recall(order, packet);
  }
  bool take_sign_of_life() override { return has_heard_.exchange(false); }

  std::size_t bytes_held() const override { return clerk_.budget()->used(); }

  void close() override {
    is_closed_ = true;
    counter_->close();
  }

 private:
  struct Arrival {
    Packet packet;
    Deadline time;
  };

  void take(Packet packet) {
    has_heard_ = true;
    if (packet.key == static_cast<std::uint64_t>(Cargo::delivery)) {
      return guarded([&] { clerk_.switchboard()->take(std::move(packet)); });
    }
    std::unique_lock lock(mutex_);
    inbox_.push_back({std::move(packet), Deadline::clock::now()});
    if (std::exchange(is_working_, true)) return;
    lock.unlock();
    schedule();
  }

  void schedule() {
    session_->services().compute->post([self = shared_from_this()] { self->work(); });
  }

  // One packet at a time, so that what its orders have started gets the thread next.
  void work() {
    std::unique_lock lock(mutex_);
    Arrival arrival = std::move(inbox_.front());
    inbox_.pop_front();
    lock.unlock();
    if (!is_closed_) guarded([&] { clerk_.take(std::move(arrival.packet), arrival.time); });
    if (const LinkPtr link = link_.lock()) linger(*link);
    lock.lock();
    is_working_ = !inbox_.empty();
    if (!is_working_) return;
    lock.unlock();
    schedule();
  }

  /// The next order often comes sooner than the link's thread, and then this one, could be woken.
  /// While orders follow each other, the link stays with this thread.
  void linger(Link& link) {
    for (SpinWait spin; counter_->is_idle() && !has_mail() && spin.keep_spinning(link.poll());) {
    }
    link.stop_polling(!has_mail());
  }

  bool has_mail() {
    const std::scoped_lock lock(mutex_);
    return !inbox_.empty();
  }

  /// A client that makes no sense loses its session.
  void guarded(FunctionRef<void()> body) {
    if (Status status = attempt(body); !status.ok() && !is_closed_.exchange(true)) {
      lost_(std::move(status));
    }
  }

  std::shared_ptr<SessionHandle> session_;
  std::shared_ptr<Counter> counter_;
  Clerk clerk_;
  std::weak_ptr<Link> link_;
  std::function<void(Status)> lost_;
  std::atomic<bool> has_heard_ = false;
  std::atomic<bool> is_closed_ = false;

  std::mutex mutex_;
  /// Bounded by the link's pacing.
  std::deque<Arrival> inbox_;
  bool is_working_ = false;
};

}  // namespace

Hire hire_workers(const NodeOptions& options) {
  const Premises premises{options.session_memory > 0 ? options.session_memory : usable_memory() / 2,
                          std::make_shared<WeightCache>(options.weight_cache)};
  return [premises](const Workplace& workplace) {
    return std::make_shared<Reception>(workplace, premises);
  };
}

}  // namespace troupe
