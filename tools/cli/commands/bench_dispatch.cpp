#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "commands/timing.hpp"
#include "support/flags.hpp"
#include "support/json.hpp"
#include "support/model_call.hpp"

namespace troupe::cli {
namespace {

constexpr int chain_length = 1000;
constexpr std::size_t vector_length = 16;

/// Chains of AddV2, each op reading the one before, up to a value on the host.
class Chains {
 public:
  explicit Chains(const DispatchFlags& flags)
      : context_(Environment({.tls_credentials = flags.tls, .shared_memory = flags.link == "shm"}),
                 {.mode = flags.is_async ? Executor::Mode::async : Executor::Mode::sync}),
        device_(
            on_task(flags.connect.empty() ? "" : context_.connect(flags.connect), flags.device)),
        duration_(flags.seconds),
        ones_(context_.tensor(Tensor::from(std::vector(vector_length, 1.0F)), device_)) {}

  /// An async executor that is idle runs so small an op at once.
  Timing time_plain() {
    return time([&] { return add_up(ones_).get(); });
  }

  /// Each chain waits behind a receive, so that every op goes through the queue, and none runs
  /// until the last has been queued.
  Timing time_queued() {
    const DeviceInfo host = context_.find_device("");
    const RendezvousKey key{host.name, host.incarnation, host.name, "start"};
    const Tensor start = ones_.get();
    return time([&] {
      const TensorHandle end = add_up(context_.execute("Recv", {}, key.attributes())[0]);
      context_.rendezvous().send(key, start);
      return end.get();
    });
  }

 private:
  TensorHandle add_up(TensorHandle total) const {
    for (int i = 0; i < chain_length; ++i) total = add(total, ones_, device_);
    return total;
  }

  Timing time(const std::function<Tensor()>& chain) const {
    Tensor result;
    const auto check = [&] {
      if (std::ranges::count(result.values<float>(), chain_length + 1) == vector_length) return;
      throw Error(Code::internal, "the chain gave " + to_string(result));
    };
    const Timing timing = measure(duration_, [&] { result = chain(); }, check);
    return {timing.median_us / chain_length, timing.p99_us / chain_length, timing.count};
  }

  Context context_;
  std::string device_;
  Timeout duration_;
  TensorHandle ones_;
};

}  // namespace

void bench_dispatch(const DispatchFlags& flags) {
  Chains chains(flags);
  const auto [median, p99, count, per_second] = chains.time_plain();
  Json json{{"median_us", median}, {"p99_us", p99}, {"chains", count}};
  std::string text = fmt::format("median {:.3f} us per op, p99 {:.3f} us, over {} chains of {}\n",
                                 median, p99, count, chain_length);
  if (flags.is_async && flags.connect.empty()) {
    const double queued = chains.time_queued().median_us;
    json["queued_median_us"] = queued;
    text += fmt::format("median {:.3f} us per op when every op is queued\n", queued);
  }
  std::cout << (flags.json ? to_line(json) : text);
}

}  // namespace troupe::cli
