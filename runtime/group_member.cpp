#include "actors/member_handle.hpp"
#include "runtime/context_core.hpp"
#include "runtime/internals.hpp"
#include "runtime/reduction.hpp"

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
  handle.coordinator = at("coordinator", [&] { return Address::parse(options.coordinator); });
  const bool is_host = options.rank == 0;
  require(is_host || handle.coordinator.port != 0, "rank {} needs the coordinator's port",
          options.rank);
  handle.listen = is_host ? handle.coordinator : Address{"127.0.0.1"};
  if (!options.listen.empty()) handle.listen = Address::parse(options.listen);
  handle.advertised = is_host ? handle.coordinator : handle.listen;
  if (!options.advertise.empty()) handle.advertised = Address::parse(options.advertise);
  const std::string& host = handle.advertised.host;
  require(host != "0.0.0.0" && host != "::", "others cannot dial {}: set 'advertise'", host);
  return handle;
}

Collective request_with_input(Kind kind, const Tensor& value) {
  require(value.dtype() != DType::invalid, "the tensor is an empty handle");
  return {.kind = kind, .value = value, .type = type_of(value)};
}

Collective reduction_request(Kind kind, const Tensor& value, Reduction reduction) {
  Collective request = request_with_input(kind, value);
  const ReductionTerms terms = terms_of(reduction);
  request.merge = terms.merge;
  request.averaged = terms.averaged;
  return request;
}

Collective with_peer(Collective request, int peer, std::optional<int> tag = {}) {
  request.peer = peer;
  request.instance_key = tag;
  return request;
}

}  // namespace

class GroupMember::Parts {
 public:
  Parts(std::shared_ptr<ContextCore> core, const GroupMemberOptions& options)
      : core_(std::move(core)),
        handle_(core_->session(), handle_options(options), deadline_after(options.timeout)) {}

  const MemberHandle& handle() const { return handle_; }

  Tensor call(Collective&& request, const CallOptions& options) const {
    const Settings& settings = Frame::current(*core_);
    require(settings.trace == nullptr, "a member's calls cannot be traced, but collective ops can");
    return handle_.call(std::move(request),
                        deadline_after(options.timeout.value_or(settings.timeout)),
                        options.stop.stop_possible() ? options.stop : settings.stop);
  }

 private:
  std::shared_ptr<ContextCore> core_;
  MemberHandle handle_;
};

GroupMember::GroupMember(Context& context, const GroupMemberOptions& options)
    : parts_(std::make_unique<Parts>(Internals::core(context), options)) {}

GroupMember::~GroupMember() = default;

std::string GroupMember::address() const {
  return to_string(parts_->handle().address());
}

int GroupMember::rank() const {
  return parts_->handle().snapshot().rank;
}

int GroupMember::size() const {
  return parts_->handle().snapshot().size;
}

Tensor GroupMember::all_reduce(const Tensor& value, Reduction reduction,
                               const CallOptions& options) const {
  return parts_->call(reduction_request(Kind::all_reduce, value, reduction), options);
}

Tensor GroupMember::broadcast(const Tensor& value, int root, const CallOptions& options) const {
  return parts_->call(with_peer(request_with_input(Kind::broadcast, value), root), options);
}

Tensor GroupMember::all_gather(const Tensor& value, const CallOptions& options) const {
  return parts_->call(request_with_input(Kind::all_gather, value), options);
}

Tensor GroupMember::reduce_scatter(const Tensor& value, Reduction reduction,
                                   const CallOptions& options) const {
  return parts_->call(reduction_request(Kind::reduce_scatter, value, reduction), options);
}

Tensor GroupMember::all_to_all(const Tensor& value, const CallOptions& options) const {
  return parts_->call(request_with_input(Kind::all_to_all, value), options);
}

void GroupMember::barrier(const CallOptions& options) const {
  parts_->call({.kind = Kind::barrier}, options);
}

void GroupMember::send(const Tensor& value, int to, int tag, const CallOptions& options) const {
  parts_->call(with_peer(request_with_input(Kind::send, value), to, tag), options);
}

Tensor GroupMember::receive(int from, int tag, const CallOptions& options) const {
  return parts_->call(with_peer({.kind = Kind::receive}, from, tag), options);
}

}  // namespace troupe
