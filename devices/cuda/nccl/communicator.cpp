// A non-blocking communicator with its own thread and stream. That thread makes all NCCL calls, so
// an abort never races with another call. No other stream waits for this one, so a lost peer holds
// up nothing else on the GPU.

#include "devices/cuda/nccl/communicator.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "devices/cuda/nccl/collective.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cuda {
namespace {

using Clock = std::chrono::steady_clock;

// After spinning this long, the latency of a short sleep hardly matters.
constexpr std::chrono::milliseconds spinning_time{5};
constexpr std::chrono::microseconds sleep_interval{100};

/// The state that the owner and the thread share. The collectives of one epoch bound its queues.
class LaunchQueue {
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
  void require_not_aborted() const {
    if (is_aborted_) fail(Code::aborted, "the communicator was aborted");
  }

  /// Returns the next launch, if there is one. It blocks while no collective is unfinished.
  std::optional<Launch> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_aborted_ || !unfinished_.empty(); });
    require_not_aborted();
    if (launches_.empty()) return {};
    Launch next = std::move(launches_.front());
    launches_.pop_front();
    return next;
  }

  void finish_oldest() {
    const std::scoped_lock lock(mutex_);
    require_not_aborted();
    unfinished_.front()({});
    unfinished_.pop_front();
  }

  /// Fails all collectives, and blocks until the owner aborts, which it does after telling its
  /// peers the cause.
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

/// The communicator's thread. It waits for peers without a deadline, because the owner keeps the
/// deadline and aborts.
class CommunicatorThread {
 public:
  CommunicatorThread(LaunchQueue& queue, int gpu)
      : queue_(&queue), current_(gpu), stream_(make_stream()) {}
  CommunicatorThread(const CommunicatorThread&) = delete;
  CommunicatorThread& operator=(const CommunicatorThread&) = delete;

  // ncclCommDestroy would wait for peers. The buffers are freed only when no kernel can touch them.
  ~CommunicatorThread() {
    if (communicator_ != nullptr) Nccl::get().abort(communicator_);
    cudaStreamSynchronize(stream_.get());
  }

  /// Ends only by throwing.
  void serve(const NcclRankInfo& rank_info) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    check(Nccl::get().create(&communicator_, rank_info.size, rank_info.id, rank_info.rank, &config),
          "start");
    wait_until_ready("connect to its peers");
    while (true) {
      std::optional<LaunchQueue::Launch> launch = queue_->take();
      if (launch) start(std::move(*launch));
      if (!complete_oldest() && !launch) pause();
    }
  }

 private:
  struct InFlight {
    std::shared_ptr<const NcclCollective> prepared;
    std::optional<Event> end;
  };

  void start(LaunchQueue::Launch launch) {
    InFlight& collective = in_flight_.emplace_back(InFlight{std::move(launch.prepared)});
    collective.prepared->launch(communicator_, launch.root, stream_.get());
    // Until the communicator is ready again, the kernel may not be in the stream.
    wait_until_ready("start a collective");
    collective.end.emplace(stream_.get());
  }

  /// Completes the oldest collective, or returns false if it is still in flight.
  bool complete_oldest() {
    const bool has_ended = in_flight_.front().end->is_complete();
    // A kernel also ends when it has failed.
    is_in_progress("complete a collective");
    if (!has_ended) return false;
    in_flight_.pop_front();
    queue_->finish_oldest();
    last_progress_ = Clock::now();
    return true;
  }

  bool is_in_progress(const char* action) const {
    ncclResult_t state = ncclSuccess;
    check(Nccl::get().get_state(communicator_, &state), action);
    check(state, action);
    return state == ncclInProgress;
  }

  void wait_until_ready(const char* action) {
    last_progress_ = Clock::now();
    while (is_in_progress(action)) pause();
    last_progress_ = Clock::now();
  }

  void pause() const {
    queue_->require_not_aborted();
    if (Clock::now() - last_progress_ < spinning_time) return std::this_thread::yield();
    std::this_thread::sleep_for(sleep_interval);
  }

  LaunchQueue* queue_;
  DeviceGuard current_;
  OwnedStream stream_;
  ncclComm_t communicator_ = nullptr;
  std::deque<InFlight> in_flight_;
  Clock::time_point last_progress_;
};

void run_thread(LaunchQueue& queue, const NcclRankInfo& rank_info) {
  std::optional<CommunicatorThread> thread;
  queue.fail_all(catch_status([&] { thread.emplace(queue, rank_info.gpu).serve(rank_info); }));
}

class NcclCommunicator final : public Communicator {
 public:
  explicit NcclCommunicator(std::shared_ptr<LaunchQueue> queue) : queue_(std::move(queue)) {}
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;
  ~NcclCommunicator() override { queue_->abort(); }

  void launch(std::shared_ptr<PreparedCollective> prepared, int root, Done done) override {
    queue_->add({std::static_pointer_cast<const NcclCollective>(prepared), root}, std::move(done));
  }

 private:
  std::shared_ptr<LaunchQueue> queue_;
};

}  // namespace

StartedCommunicator start_communicator(const NcclRankInfo& rank_info) {
  auto queue = std::make_shared<LaunchQueue>();
  std::promise<void> released;
  StartedCommunicator started{std::make_unique<NcclCommunicator>(queue), released.get_future()};
  std::thread([queue = std::move(queue), rank_info, released = std::move(released)]() mutable {
    run_thread(*std::exchange(queue, {}), rank_info);
    released.set_value_at_thread_exit();
  }).detach();
  return started;
}

}  // namespace troupe::cuda
