// A context's nodes.

#include "messages/fail.hpp"
#include "runtime/context_core.hpp"
#include "runtime/eager/dispatcher.hpp"
#include "runtime/remote/cluster.hpp"

namespace troupe {

void Context::set_cluster(const ClusterSpec& spec, Timeout timeout) {
  const Deadline deadline = deadline_after(timeout);
  std::vector<std::pair<std::string, Address>> members;
  for (const auto& [job, addresses] : spec) {
    require(DeviceName::parse("/job:" + job) == DeviceName{job} && job != "localhost",
            "'{}' cannot name a job", job);
    for (int i = 0; i < std::ssize(addresses); ++i) {
      members.emplace_back(to_string(DeviceName{.job = job, .task = i}),
                           Address::parse(addresses[i]));
    }
  }
  close_cluster(timeout);
  try {
    for (const auto& [task, address] : members) core_->cluster()->await(task, address, deadline);
  } catch (...) {
    core_->cluster()->close({Code::aborted, "the cluster could not be formed"});
    throw;
  }
}

void Context::close_cluster(Timeout timeout) {
  deadline_after(timeout);
  // The calls that have failed say so themselves, and those that are late end below.
  attempt([&] { sync({.timeout = timeout}); });
  core_->cluster()->close({Code::aborted, "the cluster was closed"});
  core_->dispatcher()->cache()->clear();
}

std::string Context::connect(std::string_view address, Timeout timeout) {
  return core_->cluster()->connect(Address::parse(address), deadline_after(timeout));
}

void Context::reconnect(std::string_view task, Timeout timeout) {
  core_->cluster()->reconnect(task, deadline_after(timeout));
}

void Context::disconnect(std::string_view task) {
  core_->cluster()->disconnect(task);
}

std::vector<std::string> Context::tasks() const {
  std::vector<std::string> names;
  for (const PeerPtr& peer : core_->cluster()->peers()) names.push_back(peer->task());
  return names;
}

std::uint64_t Context::cluster_id() const {
  return core_->cluster()->id();
}

}  // namespace troupe
