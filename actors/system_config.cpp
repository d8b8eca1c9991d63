#include "actors/system_config.hpp"

#include "messages/protocols/wire_types.hpp"
//
#include <caf/io/middleman.hpp>

namespace troupe {

SystemConfig::SystemConfig() {
  add_message_types<caf::id_block::troupe>();
  load<caf::io::middleman>();
  // Work stealing polls, and sleeps for up to 10 ms. Handlers are short, so two threads are plenty.
  set("scheduler.policy", caf::atom("sharing"));
  set("scheduler.max-threads", 2);
  // Control messages are small: the I/O thread decodes them faster than it could hand them over.
  set("middleman.workers", 0);
  set("logger.verbosity", caf::atom("quiet"));
}

}  // namespace troupe
