#pragma once

#include <troupe/status.hpp>

#include "etcd/connection.hpp"

namespace troupe::cli {

struct EtcdEntry {
  std::string key;
  std::string value;
  /// The revision of its last change.
  std::int64_t revision = 0;
  /// 0 for none.
  std::int64_t lease = 0;
};

/// Changes that etcd makes all together or not at all.
struct EtcdTransaction {
  /// Keys with the revisions that they must have, 0 meaning absent.
  std::vector<std::pair<std::string, std::int64_t>> conditions;
  std::vector<EtcdEntry> puts;
  std::vector<std::string> deletions;
  /// Keys to read afterwards, even if a condition has failed. One that ends in "/" is a prefix.
  std::vector<std::string> reads;
};

struct EtcdSnapshot {
  std::int64_t revision = 0;
  std::vector<EtcdEntry> entries;

  /// An entry of revision 0 if the key is absent.
  EtcdEntry at(const std::string& key) const;
};

struct EtcdLease {
  /// 0 if the lease has ended.
  std::int64_t id = 0;
  std::chrono::seconds time_to_live{};
  /// The store's revision at that time.
  std::int64_t revision = 0;
};

/// A client of etcd's v3 JSON gateway. It is not thread-safe.
///
/// A call goes to the endpoint that answered last, and on to the others while it has time. So a
/// request may be applied twice, and may have been applied although the call throws. Unavailable
/// means that a later call may work; any other code, that the flags or etcd's setup are wrong.
class EtcdClient {
 public:
  /// `stop` ends all calls but `revoke`.
  EtcdClient(const EtcdOptions& options, std::stop_token stop);

  EtcdLease grant(std::chrono::seconds time_to_live);
  EtcdLease keep_alive(std::int64_t lease);
  /// Gives up soon, since the lease ends by itself anyway.
  void revoke(std::int64_t lease);
  /// Its reads, and not its conditions, tell the outcome: a second try fails if the first has
  /// worked.
  EtcdSnapshot commit(const EtcdTransaction& transaction);

 private:
  /// Returns what `read` makes of the answer.
  template <class Read>
  auto call(const std::string& path, const std::string& body, std::chrono::milliseconds timeout,
            const std::stop_token& stop, const Read& read);
  Status joined_failures() const;

  std::vector<EtcdConnection> connections_;
  /// How the last request to each endpoint has ended.
  std::vector<Status> failures_;
  std::size_t current_ = 0;
  std::stop_token stop_;
};

}  // namespace troupe::cli
