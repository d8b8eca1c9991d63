#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <troupe/status.hpp>

#include "etcd/client.hpp"

namespace troupe::cli {

enum class Role : std::uint8_t {
  follower,
  leader,
  /// It was the leader, but etcd has not confirmed its lease in time, so another may be by now.
  uncertain,
};

struct Standing {
  Role role = Role::follower;
  /// This process's term. 0 for a follower.
  std::uint64_t term = 0;
  /// The leader's address as last seen. Empty if there was none.
  std::string leader;
  /// Whether etcd has confirmed this process's lease and address in time.
  bool is_registered = false;
  /// How the last exchange with etcd has ended. Any failure but Unavailable is one of the setup.
  Status error;
  /// How the job has ended, if it has since this process first reached etcd.
  std::optional<Status> end;
  /// Grows when any other field or `Election::members` changes.
  std::uint64_t version = 0;
};

/// This process's part in the election of a job's coordinator. It keeps a lease in etcd, and its
/// address under that lease, and takes a new lease after a loss. All methods are thread-safe.
class Election {
 public:
  /// Throws for bad flags or files, and if etcd answers but does not fit them. An etcd that is down
  /// is tried again and again.
  Election(const TrainFlags& flags, const std::string& job, std::string address);
  Election(const Election&) = delete;
  Election& operator=(const Election&) = delete;
  /// Revokes the lease, if etcd answers at once.
  ~Election();

  /// Tries once to become the leader. The term is greater than the job's last, than `floor`, and
  /// than the wall clock in microseconds. A leader keeps its term if that is above `floor`.
  std::optional<std::uint64_t> campaign(std::uint64_t floor = 0);
  /// Becomes a follower at once, and stays a member. The key is removed in the background.
  void resign();
  /// As the leader, tells the processes that are frozen or cut off that the job is over, so that
  /// none of them takes it over later. It tries once.
  void announce_end(const Status& status);

  Standing standing() const;
  /// The registered addresses, in order, with this process's own. Empty for a follower.
  std::vector<std::string> members() const;
  /// Waits until the standing's version is another than `version`, and returns the standing.
  Standing wait_for_change(std::uint64_t version, std::chrono::duration<double> timeout,
                           const std::stop_token& stop = {}) const;

 private:
  void run();
  /// Renews the lease, and brings keys and standing up to date. Returns how that has ended.
  Status refresh();
  void renew_lease();
  /// Commits, and takes what the keys then hold as the standing. `term` is the one campaigned for.
  void commit(EtcdTransaction transaction, std::uint64_t term = 0);
  Status report(Status status);
  /// Needs `mutex_`. Applies the clock to the standing, and wakes waiters if that has changed.
  const Standing& publish() const;

  std::string address_;
  std::string leader_key_;
  std::string term_key_;
  std::string end_key_;
  std::string members_prefix_;
  std::stop_source stop_;

  /// Held during exchanges with etcd, and guards the next group. It is taken before `mutex_`.
  std::timed_mutex client_mutex_;
  EtcdClient client_;
  EtcdLease lease_;
  std::chrono::nanoseconds renewed_until_{};
  bool has_member_key_ = false;
  EtcdSnapshot snapshot_;
  /// The end of an earlier run of the job, as first seen. Empty if there was none.
  std::optional<std::string> earlier_end_;

  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  /// Its role and version are set by `publish`.
  mutable Standing standing_;
  mutable Standing published_;
  std::vector<std::string> members_;
  /// When the lease may end at the earliest, as of the last refresh that also checked the keys. Its
  /// clock goes on while the machine sleeps.
  std::chrono::nanoseconds confirmed_until_{};
  bool should_refresh_ = false;

  std::thread thread_;
};

}  // namespace troupe::cli
