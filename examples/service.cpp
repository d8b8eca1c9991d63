// An inference service in a CAF application. Its worker actors share one model, and no scheduler
// thread ever computes or waits.

#include <troupe/actors.hpp>
//
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <caf/typed_response_promise.hpp>
#include <iostream>

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::Tensor)

namespace {

using namespace std::chrono_literals;

/// Takes one example, and answers with its class in words.
using Worker = caf::typed_actor<caf::replies_to<troupe::Tensor>::with<std::string>>;

std::string describe(const troupe::CallResult& result) {
  if (!result.status.ok()) return troupe::Error(result.status).what();
  const auto scores = result.outputs.at("output_0").values<float>();
  return "class " + std::to_string(std::ranges::max_element(scores) - scores.begin());
}

Worker::behavior_type work(Worker::pointer self, const troupe::ModelActor& model) {
  return {[self, model](const troupe::Tensor& example) {
    auto answer = self->make_response_promise<std::string>();
    // The call has a deadline of its own, and is cancelled if this worker exits.
    self->request(model, caf::infinite,
                  troupe::CallRequest{.inputs = {{"x", example}}, .timeout = 10s})
        .then([answer](const troupe::CallResult& result) mutable {
          answer.deliver(describe(result));
        });
    return answer;
  }};
}

void serve(caf::actor_system& system) {
  const troupe::Context context(troupe::environment_in(system));
  const auto model = spawn_model_actor(troupe::Model(context, troupe::SavedModel("my_model")));
  std::vector<Worker> workers(4);
  for (Worker& worker : workers) worker = system.spawn(work, model);

  const troupe::Tensor batch = troupe::load_tensor("batch.npy");
  const caf::scoped_actor client(system);
  const auto ask = [&](std::int64_t row) {
    return client->request(workers[row % workers.size()], 20s, batch.rows(row, 1));
  };
  // All requests are under way before the first answer is read.
  std::vector<decltype(ask(0))> requests;
  for (std::int64_t row = 0; row < batch.shape()[0]; ++row) requests.push_back(ask(row));
  for (auto& request : requests) {
    request.receive([](const std::string& answer) { std::cout << answer << '\n'; },
                    [&](const caf::error& error) { std::cout << system.render(error) << '\n'; });
  }
}

}  // namespace

int main() {
  caf::actor_system_config config;
  caf::actor_system system(config);
  serve(system);
}
