// A non-blocking communicator, with a thread and a stream of its own. That thread makes all its
// calls, so an abort finds no other inside NCCL. No other stream ever waits for this one, so a lost
// peer holds up nothing else on the card.

#include "devices/cuda/nccl/communicator.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "devices/cuda/nccl/collective.hpp"
#include "messages/fail.hpp"

namespace troupe::cuda {
namespace {

using Clock = std::chrono::steady_clock;

// A wait that has lasted so long hardly notices a nap.
constexpr std::chrono::milliseconds spinning_time{5};
constexpr std::chrono::microseconds nap{100};

/// What the owner and the thread share. Its queues are bounded by the collectives of an epoch.
class Orders {
 public:
  struct Launch {
    std::shared_ptr<const NcclCollective> prepared;
    int root = 0;
  };

  void add(Launch launch, Communicator::Done done) {
    const std::scoped_lock lock(mutex_);
    if (!failure_.ok()) return done(failure_);
    launches_.push_back(std::move(launch));
    unfinished_.push_back(std::move(done));
    changed_.notify_one();
  }

  void abort() {
    const std::scoped_lock lock(mutex_);
    is_aborted_ = true;
    unfinished_.clear();
    changed_.notify_one();
  }

  /// Throws after an abort.
  void require_wanted() const {
    if (is_aborted_) fail(Code::aborted, "the communicator was aborted");
  }

  /// The next launch, if there is one. It waits for one while none is unfinished.
  std::optional<Launch> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_aborted_ || !unfinished_.empty(); });
    require_wanted();
    if (launches_.empty()) return {};
    Launch next = std::move(launches_.front());
    launches_.pop_front();
    return next;
  }

  void finish_oldest() {
    const std::scoped_lock lock(mutex_);
    require_wanted();
    unfinished_.front()({});
    unfinished_.pop_front();
  }

  /// Returns once the owner has aborted. It does so after it has told its peers the cause.
  void fail_all(const Status& failure) {
    std::unique_lock lock(mutex_);
    failure_ = failure;
    for (const Communicator::Done& done : std::exchange(unfinished_, {})) done(failure);
    changed_.wait(lock, [this] { return is_aborted_.load(); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Launch> launches_;
  std::deque<Communicator::Done> unfinished_;
  Status failure_;
  std::atomic<bool> is_aborted_ = false;
};

/// The thread's side. It waits for peers without a deadline: the owner keeps that, and aborts.
class Driver {
 public:
  Driver(Orders& orders, int card) : orders_(&orders), current_(card), stream_(make_stream()) {}
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  // ncclCommDestroy would wait for peers. The prepared goes only when no kernel can touch them.
  ~Driver() {
    if (communicator_ != nullptr) Nccl::get().abort(communicator_);
    cudaStreamSynchronize(stream_.get());
  }

  /// Ends only by throwing.
  void serve(const NcclSeat& seat) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    check(Nccl::get().create(&communicator_, seat.size, seat.id, seat.rank, &config), "start");
    settle("connect to its peers");
    while (true) {
      std::optional<Orders::Launch> launch = orders_->take();
      if (launch) start(std::move(*launch));
      if (!land() && !launch) pause();
    }
  }

 private:
  struct Flight {
    std::shared_ptr<const NcclCollective> prepared;
    std::optional<Event> end;
  };

  void start(Orders::Launch launch) {
    Flight& flight = flights_.emplace_back(Flight{std::move(launch.prepared)});
    flight.prepared->launch(communicator_, launch.root, stream_.get());
    // Until then, its kernel may not be in the stream.
    settle("start a collective");
    flight.end.emplace(stream_.get());
  }

  /// False if the oldest is still under way.
  bool land() {
    const bool has_ended = flights_.front().end->has_happened();
    // A kernel also ends when it has failed.
    is_in_progress("complete a collective");
    if (!has_ended) return false;
    flights_.pop_front();
    orders_->finish_oldest();
    last_progress_ = Clock::now();
    return true;
  }

  bool is_in_progress(const char* action) const {
    ncclResult_t state = ncclSuccess;
    check(Nccl::get().get_state(communicator_, &state), action);
    check(state, action);
    return state == ncclInProgress;
  }

  void settle(const char* action) {
    last_progress_ = Clock::now();
    while (is_in_progress(action)) pause();
    last_progress_ = Clock::now();
  }

  void pause() const {
    orders_->require_wanted();
    if (Clock::now() - last_progress_ < spinning_time) return std::this_thread::yield();
    std::this_thread::sleep_for(nap);
  }

  Orders* orders_;
  CurrentCard current_;
  OwnedStream stream_;
  ncclComm_t communicator_ = nullptr;
  std::deque<Flight> flights_;
  Clock::time_point last_progress_;
};

void drive(Orders& orders, const NcclSeat& seat) {
  std::optional<Driver> driver;
  orders.fail_all(attempt([&] { driver.emplace(orders, seat.card).serve(seat); }));
}

class NcclCommunicator final : public Communicator {
 public:
  explicit NcclCommunicator(std::shared_ptr<Orders> orders) : orders_(std::move(orders)) {}
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;
  ~NcclCommunicator() override { orders_->abort(); }

  void launch(std::shared_ptr<PreparedCollective> prepared, int root, Done done) override {
    orders_->add({std::static_pointer_cast<const NcclCollective>(prepared), root}, std::move(done));
  }

 private:
  std::shared_ptr<Orders> orders_;
};

}  // namespace

StartedCommunicator start_communicator(const NcclSeat& seat) {
  auto orders = std::make_shared<Orders>();
  std::promise<void> gone;
  StartedCommunicator started{std::make_unique<NcclCommunicator>(orders), gone.get_future()};
  std::thread([orders = std::move(orders), seat, gone = std::move(gone)]() mutable {
    drive(*std::exchange(orders, {}), seat);
    gone.set_value_at_thread_exit();
  }).detach();
  return started;
}

}  // namespace troupe::cuda
