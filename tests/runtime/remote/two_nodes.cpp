#include "tests/runtime/remote/two_nodes.hpp"

#include "runtime/context_core.hpp"
#include "runtime/internals.hpp"
#include "runtime/remote/cluster.hpp"
#include "runtime/remote/errands.hpp"

namespace troupe::test {

Usage usage_of(const Context& context, const std::string& task) {
  Errand errand{.deadline = deadline_after(1min)};
  errand.order.mutable_usage();
  const PeerPtr peer = Internals::core(context)->cluster()->peer_of(DeviceName::parse(task));
  const schema::Answer::Usage said = ask(*peer, std::move(errand)).answer.usage();
  return {said.tensors(),    said.functions(),      said.models(),
          said.bytes_held(), said.bytes_received(), said.bytes_sent()};
}

std::string remote_cpu(int task, int index) {
  return fmt::format("/job:worker/replica:0/task:{}/device:CPU:{}", task, index);
}

}  // namespace troupe::test
