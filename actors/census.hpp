#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "devices/function_ref.hpp"
#include "troupe/node_report.hpp"

namespace troupe {

/// Collects one survey's report from the actors, on any thread. It is complete when the last of
/// them lets go of it, so nobody has to count answers, or wait for an actor that has exited.
class Census {
 public:
  /// With the exits, that keeps a report within one actor message.
  static constexpr std::size_t max_actor_bytes = std::size_t{512} << 10;
  static constexpr std::size_t max_peers = 256;

  using Done = std::function<void(Status, NodeReport)>;

  /// `target` is 0 if it is about all actors.
  Census(std::uint64_t target, ActorMessage message, Done done)
      : target_(target), message_(message), done_(std::move(done)) {}
  Census(const Census&) = delete;
  Census& operator=(const Census&) = delete;
  ~Census();

  std::uint64_t target() const { return target_; }
  const ActorMessage& message() const { return message_; }

  void add(NodeReport::Actor actor);
  void add_wait(std::uint64_t actor, NodeReport::Wait wait);
  void add_peer(std::uint64_t actor, std::string address);
  /// For the figures.
  void edit(FunctionRef<void(NodeReport&)> change);
  /// Answers now. What is added later is dropped.
  void conclude(Status status = {});

 private:
  std::uint64_t target_;
  ActorMessage message_;

  std::mutex mutex_;
  Done done_;
  NodeReport report_;
  std::map<std::uint64_t, NodeReport::Actor> actors_;
  std::map<std::uint64_t, std::string> peers_;
  std::size_t actor_bytes_ = 0;
};

using CensusPtr = std::shared_ptr<Census>;

/// The start of `text`, for a report. Names come from models, and can have any length.
std::string clipped(std::string_view text);

}  // namespace troupe
