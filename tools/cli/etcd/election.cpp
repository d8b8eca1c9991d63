#include "etcd/election.hpp"

#include <fmt/core.h>

#include <charconv>
#include <csignal>
#include <sstream>

namespace troupe::cli {
namespace {

using std::chrono::milliseconds;

constexpr std::chrono::seconds lease_time{3};
constexpr milliseconds follower_interval{500};
constexpr milliseconds leader_interval{250};
/// How long a campaign waits for an exchange that is under way.
constexpr milliseconds campaign_patience{500};

std::chrono::nanoseconds time_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

/// Escapes the name, so that no job's keys lie among another's.
std::string job_key(const std::string& job, std::string_view key) {
  std::string escaped;
  for (const char letter : job) {
    escaped +=
        letter == '/' || letter == '%' ? fmt::format("%{:X}", int{letter}) : std::string{letter};
  }
  return fmt::format("/troupe/{}/{}", escaped, key);
}

/// 0 if the key is absent, or holds no term.
std::uint64_t term_in(const EtcdEntry& entry) {
  std::int64_t term = 0;
  std::from_chars(entry.value.data(), entry.value.data() + entry.value.size(), term);
  return std::max<std::int64_t>(term, 0);
}

/// The term makes each run's end differ from the last one's.
std::string end_text(std::uint64_t term, const Status& status) {
  return fmt::format("{} {} {}", term, status.ok() ? "ok" : "failed", status.message);
}

Status end_in(const std::string& text) {
  std::istringstream words(text);
  std::string term;
  std::string outcome;
  std::string message;
  std::getline(words >> term >> outcome >> std::ws, message, '\0');
  return outcome == "ok" ? Status() : Status{Code::aborted, "the job has failed: " + message};
}

Status outcome_of(const auto& body) {
  try {
    body();
    return {};
  } catch (const Error& error) {
    return error.status();
  } catch (const std::exception& error) {
    return {Code::internal, error.what()};
  }
}

/// Signals must go to the threads that expect them.
std::thread thread_without_signals(const auto& body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread thread(body);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace

Election::Election(const TrainFlags& flags, const std::string& job, std::string address)
    : address_(std::move(address)),
      leader_key_(job_key(job, "leader")),
      term_key_(job_key(job, "term")),
      end_key_(job_key(job, "end")),
      members_prefix_(job_key(job, "members/")),
      client_(etcd_options(flags), stop_.get_token()) {
  if (const Status status = refresh(); !status.ok() && status.code != Code::unavailable) {
    throw Error(status);
  }
  thread_ = thread_without_signals([this] { run(); });
}

Election::~Election() {
  stop_.request_stop();
  thread_.join();
  if (lease_.id != 0) outcome_of([this] { client_.revoke(lease_.id); });
}

void Election::run() {
  auto started = std::chrono::steady_clock::now();
  while (true) {
    {
      std::unique_lock lock(mutex_);
      const milliseconds interval = standing_.term != 0 ? leader_interval : follower_interval;
      changed_.wait_until(lock, stop_.get_token(), started + interval,
                          [this] { return should_refresh_; });
      should_refresh_ = false;
    }
    if (stop_.stop_requested()) return;
    started = std::chrono::steady_clock::now();
    const std::scoped_lock lock(client_mutex_);
    refresh();
  }
}

Status Election::refresh() {
  return report(outcome_of([this] {
    renew_lease();
    if (!has_member_key_) {
      commit(
          {.puts = {{.key = members_prefix_ + address_, .value = address_, .lease = lease_.id}}});
    } else if (lease_.revision > snapshot_.revision) {
      commit({});
    }
    // That is left by `resign`, and by a campaign whose answer was lost.
    if (const EtcdEntry leader = snapshot_.at(leader_key_);
        leader.lease == lease_.id && standing().term == 0) {
      commit({.conditions = {{leader_key_, leader.revision}}, .deletions = {leader_key_}});
    }
  }));
}

void Election::renew_lease() {
  const std::chrono::nanoseconds sent = time_since_boot();
  if (lease_.id != 0) lease_ = client_.keep_alive(lease_.id);
  if (lease_.id == 0) {
    has_member_key_ = false;
    snapshot_ = {};
    {
      const std::scoped_lock lock(mutex_);
      standing_.term = 0;
      standing_.leader.clear();
      confirmed_until_ = {};
      publish();
    }
    lease_ = client_.grant(lease_time);
  }
  renewed_until_ = sent + lease_.time_to_live;
}

void Election::commit(EtcdTransaction transaction, std::uint64_t term) {
  transaction.reads = {leader_key_, term_key_, end_key_};
  const bool lists_members = term != 0 || standing().term != 0;
  transaction.reads.push_back(members_prefix_ + (lists_members ? "" : address_));
  snapshot_ = client_.commit(transaction);
  // The key may be under the lease of an earlier process at this address.
  has_member_key_ = snapshot_.at(members_prefix_ + address_).lease == lease_.id;
  std::vector<std::string> members;
  for (const EtcdEntry& entry : snapshot_.entries) {
    if (lists_members && entry.key.starts_with(members_prefix_)) members.push_back(entry.value);
  }
  const EtcdEntry leader = snapshot_.at(leader_key_);
  const std::string end = snapshot_.at(end_key_).value;
  if (!earlier_end_) earlier_end_ = end;
  const std::scoped_lock lock(mutex_);
  if (!end.empty() && end != earlier_end_ && !standing_.end) {
    standing_.end = end_in(end);
    ++standing_.version;
  }
  if (term != 0 && term == term_in(snapshot_.at(term_key_))) standing_.term = term;
  if (leader.lease != lease_.id) standing_.term = 0;
  standing_.leader = leader.value;
  if (standing_.term == 0) members.clear();
  if (members != members_) {
    members_ = std::move(members);
    ++standing_.version;
  }
}

Status Election::report(Status status) {
  const std::scoped_lock lock(mutex_);
  if (status.ok()) confirmed_until_ = renewed_until_;
  standing_.error = status;
  publish();
  return status;
}

std::optional<std::uint64_t> Election::campaign(std::uint64_t floor) {
  // While etcd fails, the background thread needs the client all the time.
  if (!standing().error.ok()) return {};
  // ThreadSanitizer does not see a lock that is taken by the steady clock.
  const std::unique_lock lock(client_mutex_, std::chrono::system_clock::now() + campaign_patience);
  // This also keeps the lease alive while campaigns follow each other closely.
  if (!lock || !refresh().ok() || standing().end) return {};
  if (const std::uint64_t held = standing().term; held > floor) return held;
  const EtcdEntry leader = snapshot_.at(leader_key_);
  if (leader.revision != 0 && leader.lease != lease_.id) return {};
  const EtcdEntry last = snapshot_.at(term_key_);
  const auto wall_clock = std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::system_clock::now().time_since_epoch());
  const std::uint64_t term =
      1 + std::max({term_in(last), floor, static_cast<std::uint64_t>(wall_clock.count())});
  report(outcome_of([&] {
    commit({.conditions = {{leader_key_, leader.revision}, {term_key_, last.revision}},
            .puts = {{.key = leader_key_, .value = address_, .lease = lease_.id},
                     {.key = term_key_, .value = std::to_string(term)}}},
           term);
  }));
  return standing().term == term ? std::optional(term) : std::nullopt;
}

void Election::resign() {
  const std::scoped_lock lock(mutex_);
  if (standing_.term == 0) return;
  standing_.term = 0;
  should_refresh_ = true;
  publish();
}

void Election::announce_end(const Status& status) {
  const std::unique_lock lock(client_mutex_, std::chrono::system_clock::now() + lease_time);
  const std::uint64_t term = standing().term;
  if (!lock || term == 0) return;
  outcome_of([&] {
    commit({.conditions = {{leader_key_, snapshot_.at(leader_key_).revision}},
            .puts = {{.key = end_key_, .value = end_text(term, status)}}});
  });
}

const Standing& Election::publish() const {
  standing_.is_registered = time_since_boot() < confirmed_until_;
  standing_.role = standing_.is_registered ? Role::leader : Role::uncertain;
  if (standing_.term == 0) standing_.role = Role::follower;
  const auto fields = [](const Standing& each) {
    return std::tie(each.term, each.leader, each.is_registered, each.error.message, each.version);
  };
  if (fields(standing_) != fields(published_)) {
    ++standing_.version;
    published_ = standing_;
    changed_.notify_all();
  }
  return published_;
}

Standing Election::standing() const {
  const std::scoped_lock lock(mutex_);
  return publish();
}

std::vector<std::string> Election::members() const {
  const std::scoped_lock lock(mutex_);
  return standing_.term == 0 ? std::vector<std::string>() : members_;
}

Standing Election::wait_for_change(std::uint64_t version, std::chrono::duration<double> timeout,
                                   const std::stop_token& stop) const {
  using Seconds = std::chrono::duration<double>;
  const auto deadline = time_since_boot() + timeout;
  std::unique_lock lock(mutex_);
  while (publish().version == version && !stop.stop_requested() && time_since_boot() < deadline) {
    // Nothing announces that the lease's time has run out.
    Seconds patience = std::min<Seconds>(deadline - time_since_boot(), lease_time);
    if (published_.is_registered)
      patience = std::min<Seconds>(patience, confirmed_until_ - time_since_boot());
    changed_.wait_for(lock, stop, patience, [&] { return published_.version != version; });
  }
  return published_;
}

}  // namespace troupe::cli
