#pragma once

#include <map>
#include <memory>

#include "actors/collectives/roster.hpp"
#include "actors/log.hpp"
#include "devices/core/interconnect.hpp"

namespace troupe {

/// One member's communicator within one epoch, and the line of collectives that wait for it.
/// Members enter collectives in any order, so rank 0 gives each a ticket once all have entered it,
/// and all launch them by their tickets. Destroying it aborts the communicator.
class Convoy {
 public:
  Convoy(Interconnect& interconnect, std::shared_ptr<const Roster> roster, int group_key,
         const Log& log);

  Interconnect& interconnect() const { return *interconnect_; }
  const Roster& roster() const { return *roster_; }
  /// Whether the members have found that they cannot form a communicator.
  bool is_refused() const { return is_refused_; }

  /// Rank 0's count from 0, and those of the others are -1.
  std::int64_t issue_ticket() { return roster_->rank() == 0 ? tickets_++ : -1; }

  /// Takes each rank's identity, and refuses if they cannot form a communicator.
  void review(std::span<const std::int64_t> identities);
  void connect(const Tensor& invitation);

  /// Launches the collective in its turn. After a refusal, `done` is called without a launch.
  void board(std::int64_t ticket, std::shared_ptr<PreparedCollective> prepared, int root,
             Communicator::Done done);

 private:
  struct Waiting {
    std::shared_ptr<PreparedCollective> prepared;
    int root = 0;
    Communicator::Done done;
  };

  void refuse(const std::string& reason);
  void launch_those_due();

  Interconnect* interconnect_;
  std::shared_ptr<const Roster> roster_;
  std::string name_;
  const Log* log_;
  bool is_refused_ = false;
  std::int64_t tickets_ = 0;
  std::int64_t launched_ = 0;
  /// By ticket.
  std::map<std::int64_t, Waiting> line_;
  std::unique_ptr<Communicator> communicator_;
};

}  // namespace troupe
