#include "commands/join.hpp"

#include "support/address.hpp"

namespace troupe::cli {
namespace {

// Short, because the node handles signals only between two attempts.
constexpr std::chrono::seconds max_offer_time{3};

}  // namespace

JoinClient::JoinClient(const NodeFlags& flags, const std::string& address,
                       std::function<void(const NodeEvent&)> log)
    : flags_(&flags), address_(reachable_address(flags.advertise, address)), log_(std::move(log)) {
  if (!flags.join.empty() && is_wildcard(address_)) {
    throw Error(Code::invalid_argument,
                "the job cannot connect to " + address_ + ", so --join needs --advertise");
  }
}

void JoinClient::repeat() {
  if (flags_->join.empty()) return;
  std::string failure;
  try {
    offer_node(flags_->join, address_, flags_->tls, max_offer_time);
  } catch (const Error& error) {
    if (!last_failure_ && error.code() == Code::invalid_argument) throw;
    failure = error.status().message;
  }
  if (std::exchange(last_failure_, failure) == failure) return;
  log_({failure.empty() ? "job_found" : "job_not_found", flags_->join, failure});
}

}  // namespace troupe::cli
