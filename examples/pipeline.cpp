// A pipeline of three actors over two processes: read a row, score it, and name its class. The
// model that scores lives in a child process. A supervisor restarts that process when it dies, and
// sends the lost row through again. To show this, it kills the process after the first row.

#include <troupe/actors.hpp>
//
#include <spawn.h>
#include <unistd.h>

#include <caf/all.hpp>
#include <caf/io/all.hpp>
#include <csignal>
#include <iostream>

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::Tensor)

namespace {

using namespace std::chrono_literals;
using Self = caf::event_based_actor;

/// A stage exits if its call fails, and leaves the recovery to the supervisor.
bool check(Self* self, const troupe::Status& status) {
  if (!status.ok()) self->quit(caf::make_error(caf::sec::runtime_error, status.message));
  return status.ok();
}

/// Runs `op` on each tensor that it is sent, and passes the result to `next`.
caf::behavior op_stage(Self* self, const troupe::ContextActor& context, const caf::actor& next,
                       const std::function<troupe::ExecuteRequest(troupe::Tensor)>& op) {
  return {[=](const troupe::Tensor& input) {
    self->request(context, 1min, op(input)).then([=](const troupe::ExecuteResult& result) {
      if (check(self, result.status)) self->send(next, result.outputs[0].get());
    });
  }};
}

/// Calls a model in another process, and exits with it.
caf::behavior model_stage(Self* self, const troupe::ModelActor& model, const caf::actor& next) {
  self->monitor(model);
  self->set_down_handler([self](const caf::down_msg& down) { self->quit(down.reason); });
  return {[=](const troupe::Tensor& input) {
    self->request(model, 1min, troupe::CallRequest{.inputs = {{"x", input}}})
        .then([=](const troupe::CallResult& result) {
          if (check(self, result.status)) self->send(next, result.outputs.at("output_0"));
        });
  }};
}

class Supervisor final : public Self {
 public:
  Supervisor(caf::actor_config& config, troupe::ContextActor context, troupe::Tensor batch)
      : Self(config), context_(std::move(context)), batch_(std::move(batch)) {}

  caf::behavior make_behavior() override {
    set_down_handler([this](const caf::down_msg& down) { restart(down.reason); });
    return {
        [this](std::uint16_t port) {
          port_ = std::to_string(port);
          start_process();
        },
        [this](const caf::strong_actor_ptr& model) {
          start_stages(caf::actor_cast<troupe::ModelActor>(model));
          send_row();
        },
        [this](const troupe::Tensor& label) {
          std::cout << "class " << label.values<std::int64_t>()[0] << '\n';
          if (++row_ == batch_.shape()[0]) return quit(caf::exit_reason::user_shutdown);
          if (row_ == 1) return static_cast<void>(kill(process_, SIGKILL));
          send_row();
        },
    };
  }

 private:
  void start_process() {
    std::string program = "/proc/self/exe";
    const std::array<char*, 3> arguments{program.data(), port_.data(), nullptr};
    if (posix_spawn(&process_, program.c_str(), nullptr, nullptr, arguments.data(), environ) != 0) {
      quit(caf::make_error(caf::sec::runtime_error, "the model's process did not start"));
    }
  }

  /// The stage before the model's holds its address, and so is restarted with it.
  void start_stages(const troupe::ModelActor& model) {
    using Op = std::function<troupe::ExecuteRequest(troupe::Tensor)>;
    const Op arg_max = [](const troupe::Tensor& scores) {
      return troupe::ExecuteRequest{.name = "ArgMax", .inputs = {scores, 1}};
    };
    const Op gather = [batch = batch_](const troupe::Tensor& rows) {
      return troupe::ExecuteRequest{.name = "GatherV2", .inputs = {batch, rows, 0}};
    };
    if (!label_) label_ = spawn<caf::linked>(op_stage, context_, caf::actor(this), arg_max);
    score_ = spawn<caf::monitored>(model_stage, model, label_);
    if (read_) {
      unlink_from(read_);
      send_exit(read_, caf::exit_reason::user_shutdown);
    }
    read_ = spawn<caf::linked>(op_stage, context_, score_, gather);
  }

  void restart(const caf::error& reason) {
    if (++restarts_ > 3) return quit(reason);
    std::cout << "restarting the model's stage\n";
    kill(process_, SIGKILL);
    start_process();
  }

  void send_row() { send(read_, troupe::Tensor{row_}); }

  troupe::ContextActor context_;
  troupe::Tensor batch_;
  std::string port_;
  pid_t process_ = 0;
  caf::actor read_;
  caf::actor score_;
  caf::actor label_;
  int row_ = 0;
  int restarts_ = 0;
};

/// The child process hands its model's actor to the supervisor, and ends with the supervisor.
void serve_model(caf::actor_system& system, const troupe::Context& context, std::uint16_t port) {
  const auto model = spawn_model_actor(troupe::Model(context, troupe::SavedModel("my_model")));
  const auto supervisor = system.middleman().remote_actor("127.0.0.1", port);
  if (!supervisor) throw std::runtime_error(system.render(supervisor.error()));
  const caf::scoped_actor self(system);
  self->send(*supervisor, caf::actor_cast<caf::strong_actor_ptr>(model));
  self->monitor(*supervisor);
  self->receive([](const caf::down_msg&) {});
}

void run_pipeline(caf::actor_system& system, const troupe::Context& context) {
  const caf::scoped_actor self(system);
  const caf::actor supervisor = self->spawn<Supervisor, caf::monitored>(
      spawn_context_actor(context), troupe::load_tensor("batch.npy"));
  const auto port = system.middleman().publish(supervisor, 0, "127.0.0.1");
  if (!port) throw std::runtime_error(system.render(port.error()));
  self->send(supervisor, *port);
  self->receive([&](const caf::down_msg& down) {
    if (down.reason != caf::exit_reason::user_shutdown) {
      throw std::runtime_error(system.render(down.reason));
    }
  });
}

}  // namespace

int main(int argc, char** argv) {
  caf::actor_system_config config;
  troupe::configure(config);
  caf::actor_system system(config);
  const troupe::Context context(troupe::environment_in(system));
  if (argc > 1) {
    serve_model(system, context, static_cast<std::uint16_t>(std::stoi(argv[1])));
  } else {
    run_pipeline(system, context);
  }
}
