#pragma once

#include <memory>
#include <string_view>

#include "troupe/environment.hpp"
#include "troupe/node_report.hpp"
#include "troupe/options.hpp"

namespace troupe {

inline constexpr Timeout report_timeout = std::chrono::seconds(3);

/// Looks at the actors of its environment, of nodes, and of trainers that listen. They respond even
/// while their devices are busy. Any thread may use it.
class TROUPE_API Observer {
 public:
  explicit Observer(const Environment& environment);

  /// Reports on the process at "HOST:PORT", or on the environment itself if `address` is empty.
  NodeReport report(std::string_view address = {}, Timeout timeout = report_timeout) const;

  /// Returns the actor's state once it has taken the message. Throws NotFound if there is no such
  /// actor, and InvalidArgument if the message is not for its kind.
  NodeReport::Actor send(std::string_view address, std::uint64_t actor, const ActorMessage& message,
                         Timeout timeout = report_timeout) const;

 private:
  Environment environment_;
  std::shared_ptr<const class InspectionClient> client_;
};

}  // namespace troupe
