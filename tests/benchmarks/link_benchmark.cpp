// Times links between two processes, beside a bare socket. Fails if a target is missed.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <numeric>
#include <semaphore>

#include "actors/links/spin_wait.hpp"
#include "actors/links/tcp_transport.hpp"
#include "messages/support/unique_fd.hpp"

namespace troupe {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t bulk_bytes = std::size_t{64} << 20;
constexpr double min_share_of_socket = 0.7;
constexpr int bulk_rounds = 31;
constexpr int small_rounds = 20'000;
constexpr std::uint64_t tcp_token = 1;
constexpr std::uint64_t memory_token = 2;

void send_all(const UniqueFd& socket, const void* data, std::size_t bytes) {
  require(std::cmp_equal(send(socket.get(), data, bytes, MSG_NOSIGNAL), bytes), "a send failed");
}

void receive_all(const UniqueFd& socket, void* data, std::size_t bytes) {
  require(std::cmp_equal(recv(socket.get(), data, bytes, MSG_WAITALL), bytes), "a receive failed");
}

std::array<UniqueFd, 2> tcp_pair() {
  const auto open = [] { return UniqueFd(socket(AF_INET, SOCK_STREAM, 0), "make a socket"); };
  const UniqueFd listener = open();
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  std::array<UniqueFd, 2> ends{open()};
  if (bind(listener.get(), name, size) != 0 || listen(listener.get(), 1) != 0 ||
      getsockname(listener.get(), name, &size) != 0 || connect(ends[0].get(), name, size) != 0) {
    fail_with_errno("connect");
  }
  ends[1] = UniqueFd(accept(listener.get(), nullptr, nullptr), "accept");
  const int on = 1;
  const timeval limit{.tv_sec = 60};
  for (const UniqueFd& end : ends) {
    setsockopt(end.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(end.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(end.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  }
  return ends;
}

/// Answers each tensor with its last element, and each transfer on the socket with a byte.
void serve(const UniqueFd& bare) {
  const auto transport = make_tcp_transport({.listen = Address{"127.0.0.1"}});
  transport->serve({});
  std::array<LinkPtr, 2> ends;
  for (const std::uint64_t token : {tcp_token, memory_token}) {
    LinkPtr& end = ends.at(token - 1);
    end = transport->accept(token, {[&end](const Packet& packet) {
                              const Tensor& tensor = packet.tensors.at(0);
                              end->send({.tensors = {tensor.rows(tensor.shape()[0] - 1, 1)}});
                            }});
  }
  const std::uint16_t port = transport->port();
  send_all(bare, &port, sizeof port);
  std::vector<std::byte> room(bulk_bytes);
  for (int round = 0; round < bulk_rounds; ++round) {
    receive_all(bare, room.data(), room.size());
    send_all(bare, &room.back(), 1);
  }
  receive_all(bare, room.data(), 1);
}

class Caller {
 public:
  Caller(std::uint16_t port, std::uint64_t token)
      : transport_(make_tcp_transport({.shares_memory = token == memory_token})),
        link_(transport_->connect({"127.0.0.1", port}, token, {[this](const Packet& packet) {
                                    answer_ = packet.tensors.at(0).values<std::int32_t>()[0];
                                    answered_.release();
                                  }})) {}

  void round_trip(const Tensor& tensor) {
    link_->send({.header = "a note of the length of an order", .tensors = {tensor}});
    bool is_answered = false;
    for (SpinWait spin; !is_answered && spin.keep_spinning(link_->poll());) {
      is_answered = answered_.try_acquire();
    }
    link_->stop_polling(!is_answered);
    require(is_answered || answered_.try_acquire_for(std::chrono::seconds(60)), "no answer came");
    require(answer_ == tensor.values<std::int32_t>().back(), "the answer is wrong");
  }

 private:
  std::int32_t answer_ = 0;
  std::binary_semaphore answered_{0};
  std::shared_ptr<Transport> transport_;
  LinkPtr link_;
};

/// The median seconds of each contender. They take turns.
std::vector<double> race(int rounds, const std::vector<std::function<void()>>& contenders) {
  std::vector<std::vector<double>> times(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      const Clock::time_point start = Clock::now();
      contenders[i]();
      times[i].push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) {
    std::ranges::sort(each);
    medians.push_back(each[each.size() / 2]);
  }
  return medians;
}

void measure(const UniqueFd& bare) {
  std::uint16_t port = 0;
  receive_all(bare, &port, sizeof port);
  Caller tcp(port, tcp_token);
  Caller memory(port, memory_token);
  std::vector<std::int32_t> values(bulk_bytes / sizeof(std::int32_t));
  std::iota(values.begin(), values.end(), 0);
  const Tensor bulk = Tensor::from(values);
  const auto over_socket = [&] {
    send_all(bare, bulk.data(), bulk_bytes);
    receive_all(bare, values.data(), 1);
  };
  const std::vector<double> times = race(
      bulk_rounds, {over_socket, [&] { tcp.round_trip(bulk); }, [&] { memory.round_trip(bulk); }});
  const auto small_us = [small = bulk.rows(0, 16)](Caller& caller) {
    return fmt::format("{:.1f} µs",
                       race(small_rounds, {[&] { caller.round_trip(small); }})[0] * 1e6);
  };
  const auto print = [&](const char* path, double time, const std::string& round_trip) {
    fmt::print("| {} | {:.2f} GB/s | {:.2f} | {} |\n", path, bulk_bytes / time / 1e9,
               times[0] / time, round_trip);
  };
  fmt::print(
      "| Path | 64 MiB | Share of the socket's rate | 64 bytes and back |\n|---|---|---|---|\n");
  print("Bare TCP socket", times[0], "");
  print("Link over TCP", times[1], small_us(tcp));
  print("Link in shared memory", times[2], small_us(memory));
  send_all(bare, values.data(), 1);
  require(times[0] / times[1] >= min_share_of_socket, "missed the target over TCP");
}

}  // namespace
}  // namespace troupe

int main() {
  const troupe::Status status = troupe::catch_status([] {
    const auto ends = troupe::tcp_pair();
    const pid_t child = fork();
    if (child < 0) troupe::fail_with_errno("start a process");
    if (child > 0) return troupe::measure(ends[0]);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    troupe::serve(ends[1]);
  });
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.message.c_str());
  return status.ok() ? 0 : 1;
}
