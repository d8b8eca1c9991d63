#include "runtime/core/access.hpp"
#include "runtime/distributed/collective_requests.hpp"

namespace troupe {
namespace {

using Kind = Collective::Kind;

MemberHandle::Options handle_options(const GroupMemberOptions& options) {
  require(options.size > 0 && options.size <= Collective::max_group_size,
          "size must be from 1 to {}, got {}", Collective::max_group_size, options.size);
  require(options.rank >= 0 && options.rank < options.size, "rank {} is outside a group of {}",
          options.rank, options.size);
  MemberHandle::Options handle{.key = options.key,
                               .size = options.size,
                               .slot = options.rank,
                               .is_insecure = options.insecure};
  handle.coordinator =
      with_context("coordinator", [&] { return Address::parse(options.coordinator); });
  const bool is_host = options.rank == 0;
  require(is_host || handle.coordinator.port != 0, "rank {} needs the coordinator's port",
          options.rank);
  handle.listen = is_host ? handle.coordinator : Address{"127.0.0.1"};
  if (!options.listen.empty()) handle.listen = Address::parse(options.listen);
  handle.advertised = is_host ? handle.coordinator : handle.listen;
  if (!options.advertise.empty()) handle.advertised = Address::parse(options.advertise);
  const std::string& host = handle.advertised.host;
  require(host != "0.0.0.0" && host != "::", "others cannot connect to {}: set 'advertise'", host);
  return handle;
}

}  // namespace

GroupMember::GroupMember(Context& context, const GroupMemberOptions& options)
    : impl_(std::make_unique<Impl>(Access::context(context), handle_options(options),
                                   deadline_after(options.timeout))) {}

GroupMember::~GroupMember() = default;

std::string GroupMember::address() const {
  return to_string(impl_->address());
}

int GroupMember::rank() const {
  return impl_->endpoint().status->snapshot().rank;
}

int GroupMember::size() const {
  return impl_->endpoint().status->snapshot().size;
}

Tensor GroupMember::all_reduce(const Tensor& value, Reduction reduction,
                               const CallOptions& options) const {
  return impl_->call(with_reduction(Kind::all_reduce, value, reduction), options);
}

Tensor GroupMember::broadcast(const Tensor& value, int root, const CallOptions& options) const {
  return impl_->call(with_peer(with_value(Kind::broadcast, value), root), options);
}

Tensor GroupMember::all_gather(const Tensor& value, const CallOptions& options) const {
  return impl_->call(with_value(Kind::all_gather, value), options);
}

Tensor GroupMember::reduce_scatter(const Tensor& value, Reduction reduction,
                                   const CallOptions& options) const {
  return impl_->call(with_reduction(Kind::reduce_scatter, value, reduction), options);
}

Tensor GroupMember::all_to_all(const Tensor& value, const CallOptions& options) const {
  return impl_->call(with_value(Kind::all_to_all, value), options);
}

void GroupMember::barrier(const CallOptions& options) const {
  impl_->call({.kind = Kind::barrier}, options);
}

void GroupMember::send(const Tensor& value, int to, int tag, const CallOptions& options) const {
  impl_->call(with_peer(with_value(Kind::send, value), to, tag), options);
}

Tensor GroupMember::receive(int from, int tag, const CallOptions& options) const {
  return impl_->call(with_peer({.kind = Kind::receive}, from, tag), options);
}

}  // namespace troupe
