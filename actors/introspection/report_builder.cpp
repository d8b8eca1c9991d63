#include "actors/introspection/report_builder.hpp"

#include <algorithm>
#include <utility>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

constexpr std::size_t max_text_bytes = 400;

}  // namespace

ReportBuilder::~ReportBuilder() {
  // Without memory for this, the inspector's deadline ends its wait.
  catch_status([this] {
    if (target_ == 0 || !actors_.empty()) return finish();
    finish({Code::not_found, fmt::format("there is no actor {}", target_)});
  });
}

void ReportBuilder::add(NodeReport::Actor actor) {
  actor.state = clipped(actor.state);
  const std::scoped_lock lock(mutex_);
  actor_bytes_ += sizeof(actor) + actor.state.size();
  if (actor_bytes_ > max_actor_bytes) {
    ++report_.omitted_actors;
    return;
  }
  const std::uint64_t id = actor.id;
  actors_[id] = std::move(actor);
}

void ReportBuilder::add_wait(std::uint64_t actor, NodeReport::Wait wait) {
  wait.what = clipped(wait.what);
  wait.detail = clipped(wait.detail);
  const std::scoped_lock lock(mutex_);
  actor_bytes_ += sizeof(wait) + wait.what.size() + wait.detail.size();
  const auto found = actors_.find(actor);
  if (found != actors_.end() && actor_bytes_ <= max_actor_bytes) {
    found->second.waits.push_back(std::move(wait));
  }
}

void ReportBuilder::add_peer(std::uint64_t actor, std::string address) {
  const std::scoped_lock lock(mutex_);
  if (peers_.size() < max_peers) peers_[actor] = std::move(address);
}

void ReportBuilder::edit(FunctionRef<void(NodeReport&)> change) {
  const std::scoped_lock lock(mutex_);
  change(report_);
}

void ReportBuilder::finish(Status status) {
  std::unique_lock lock(mutex_);
  const Done done = std::exchange(done_, {});
  if (!done) return;
  NodeReport report = std::exchange(report_, {});
  for (auto& [id, actor] : std::exchange(actors_, {})) report.actors.push_back(std::move(actor));
  for (const auto& [actor, address] : peers_) {
    if (std::ranges::count(report.peers, address) == 0) report.peers.push_back(address);
  }
  lock.unlock();
  std::ranges::sort(report.devices, {}, &NodeReport::Device::name);
  done(std::move(status), std::move(report));
}

std::string clipped(std::string_view text) {
  return std::string(text.substr(0, max_text_bytes)) + (text.size() > max_text_bytes ? "..." : "");
}

}  // namespace troupe
