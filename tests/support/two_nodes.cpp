#include "tests/support/two_nodes.hpp"

#include "actors/calls/requests.hpp"
#include "actors/rpc/cluster.hpp"
#include "runtime/core/access.hpp"
#include "runtime/core/context_impl.hpp"

namespace troupe::test {

Usage usage_of(const Context& context, const std::string& task) {
  const auto request = std::make_shared<RpcRequest>(
      Access::context(context)->cluster().task_of(DeviceName::parse(task)),
      new_context(deadline_after(1min)));
  request->message.mutable_usage();
  schema::Response::Usage said;
  request->on_response = [&](const schema::Response& response, const auto&) {
    said = response.usage();
  };
  send_and_wait(request);
  return {said.tensors(),    said.functions(),      said.models(),
          said.bytes_held(), said.bytes_received(), said.bytes_sent()};
}

std::string remote_cpu(int task, int index) {
  return fmt::format("/job:worker/replica:0/task:{}/device:CPU:{}", task, index);
}

}  // namespace troupe::test
