#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "messages/support/function_ref.hpp"
#include "troupe/node_report.hpp"

namespace troupe {

/// Collects one report from the actors, on any thread. The report is complete when the last
/// reference to the builder is dropped, so nothing counts replies or waits for an actor that
/// exited.
class ReportBuilder {
 public:
  /// Keeps a report, with its list of exits, within one actor message.
  static constexpr std::size_t max_actor_bytes = std::size_t{512} << 10;
  static constexpr std::size_t max_peers = 256;

  using Done = std::function<void(Status, NodeReport)>;

  /// `target` is 0 if the report is about all actors.
  ReportBuilder(std::uint64_t target, ActorMessage message, Done done)
      : target_(target), message_(message), done_(std::move(done)) {}
  ReportBuilder(const ReportBuilder&) = delete;
  ReportBuilder& operator=(const ReportBuilder&) = delete;
  ~ReportBuilder();

  std::uint64_t target() const { return target_; }
  const ActorMessage& message() const { return message_; }

  void add(NodeReport::Actor actor);
  void add_wait(std::uint64_t actor, NodeReport::Wait wait);
  void add_peer(std::uint64_t actor, std::string address);
  /// Changes the node-wide part of the report.
  void edit(FunctionRef<void(NodeReport&)> change);
  /// Completes the report now. Later additions are dropped.
  void finish(Status status = {});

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

using ReportBuilderPtr = std::shared_ptr<ReportBuilder>;

/// The start of `text`, for a report. Names come from models, and can have any length.
std::string clipped(std::string_view text);

}  // namespace troupe
