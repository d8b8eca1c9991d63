#include "devices/ops/communication/collective.hpp"

#include <algorithm>

#include "devices/ops/communication/collective_inputs.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

using Kind = Collective::Kind;

struct MergeOp {
  std::string_view name;
  Formula formula;
};

constexpr std::array merge_ops{MergeOp{"Add", Formula::add}, MergeOp{"Mul", Formula::multiply},
                               MergeOp{"Max", Formula::maximum}, MergeOp{"Min", Formula::minimum}};

/// Where an op finds its group.
enum class KeySource { in_attributes, in_inputs, in_communicator };

struct CollectiveOp {
  std::string_view op;
  Kind kind;
  KeySource keys;
  bool has_value = true;

  /// The position of group_size, which group_key and instance_key follow.
  int first_key() const { return has_value ? 1 : 0; }
};

constexpr std::array collective_specs{
    CollectiveOp{"CollectiveReduce", Kind::all_reduce, KeySource::in_attributes},
    CollectiveOp{"CollectiveGather", Kind::all_gather, KeySource::in_attributes},
    CollectiveOp{"CollectiveBcastSend", Kind::broadcast, KeySource::in_attributes},
    CollectiveOp{"CollectiveBcastRecv", Kind::broadcast, KeySource::in_attributes, false},
    CollectiveOp{"CollectiveReduceV2", Kind::all_reduce, KeySource::in_inputs},
    CollectiveOp{"CollectiveGatherV2", Kind::all_gather, KeySource::in_inputs},
    CollectiveOp{"CollectiveBcastSendV2", Kind::broadcast, KeySource::in_inputs},
    CollectiveOp{"CollectiveBcastRecvV2", Kind::broadcast, KeySource::in_inputs, false},
    CollectiveOp{"CollectiveAllToAllV2", Kind::all_to_all, KeySource::in_inputs},
    CollectiveOp{"CollectiveReduceScatterV2", Kind::reduce_scatter, KeySource::in_inputs},
    CollectiveOp{"CollectiveReduceV3", Kind::all_reduce, KeySource::in_communicator},
    CollectiveOp{"CollectiveAllToAllV3", Kind::all_to_all, KeySource::in_communicator},
};

/// This op gathers a row of [group key, rank] from each member. Those rows are the communicator.
constexpr std::string_view communicator_op = "CollectiveInitializeCommunicator";
constexpr std::size_t inputs_before_tokens = 4;
const TensorType scalar_int{DType::int32, {}};

const CollectiveOp* find_collective_spec(std::string_view op) {
  const auto* spec = std::ranges::find(collective_specs, op, &CollectiveOp::op);
  return spec == collective_specs.end() ? nullptr : spec;
}

int checked_size(std::int64_t size) {
  require(size > 0 && size <= Collective::max_group_size, "group_size must be from 1 to {}, got {}",
          Collective::max_group_size, size);
  return static_cast<int>(size);
}

int int_attribute(const Attributes& attributes, std::string_view name) {
  const std::int64_t value = attributes.get<std::int64_t>(name);
  require(std::in_range<int>(value), "{} is out of range: {}", name, value);
  return static_cast<int>(value);
}

void read_reduction(const Attributes& attributes, const CollectiveOp& spec, Collective& request) {
  const bool has_final_op = spec.keys != KeySource::in_communicator;
  const auto& merge_op = attributes.get<std::string>(has_final_op ? "merge_op" : "reduction");
  request.merge = std::ranges::find(merge_ops, merge_op, &MergeOp::name)->formula;
  request.averaged = has_final_op && attributes.get<std::string>("final_op") == "Div";
}

TensorType received_type(const Operation& op, const CollectiveOp& spec) {
  const DType dtype = op.attributes().get<DType>("T");
  if (spec.keys == KeySource::in_inputs) return {dtype, op.shape_value(3)};
  const auto& shape = op.attributes().get<PartialShape>("shape");
  require(shape.dims.has_value(), "its shape must be known, got {}", shape);
  return {dtype, Shape(*shape.dims)};
}

void check_communicator_inputs(const Operation& op) {
  require(op.dtype(1) == DType::int32 && op.shape(1).rank() == 2 && op.shape(1)[1] == 2,
          "input 1 is not a communicator, but {}", to_string(op.input(1)));
  if (op.shape(2).elements() > 0) fail(Code::unimplemented, "group_assignment must be empty");
}

/// Checks the inputs' types, and reads all that does not depend on their values.
Collective static_request(const Operation& op, const CollectiveOp& spec) {
  if (spec.keys == KeySource::in_communicator) check_communicator_inputs(op);
  for (int i = 0; spec.keys == KeySource::in_inputs && i < 3; ++i) {
    op.require_type(spec.first_key() + i, scalar_int);
  }
  Collective request{.kind = spec.kind,
                     .type = spec.has_value ? op.input(0) : received_type(op, spec)};
  if (spec.kind == Kind::all_reduce || spec.kind == Kind::reduce_scatter) {
    read_reduction(op.attributes(), spec, request);
  }
  return request;
}

int group_size_of(const Operation& op, const CollectiveOp& spec) {
  if (spec.keys == KeySource::in_communicator) return checked_size(op.shape(1)[0]);
  return checked_size(spec.keys == KeySource::in_inputs
                          ? op.integer(spec.first_key())
                          : op.attributes().get<std::int64_t>("group_size"));
}

Types collective(const Operation& op) {
  const CollectiveOp& spec = *find_collective_spec(op.op());
  const Collective request = static_request(op, spec);
  // A training step is planned once for groups of any size.
  if (spec.kind == Kind::all_reduce || spec.kind == Kind::broadcast)
    return {request.result_type(1)};
  return {request.result_type(group_size_of(op, spec))};
}

Types communicator(const Operation& op) {
  for (int i = 0; i < 3; ++i) op.require_type(i, scalar_int);
  return {{DType::int32, {checked_size(op.integer(2)), 2}}};
}

/// The rank that each member has stated.
std::vector<int> stated_ranks(const Tensor& communicator) {
  const std::span rows = communicator.values<std::int32_t>();
  std::vector<int> ranks;
  std::vector<bool> is_taken(rows.size() / 2);
  for (std::size_t i = 1; i < rows.size(); i += 2) {
    const int rank = ranks.emplace_back(rows[i]);
    require(rank >= 0 && rank < std::ssize(is_taken), "rank {} is outside the group", rank);
    require(!is_taken[rank], "two members gave rank {}", rank);
    is_taken[rank] = true;
  }
  return ranks;
}

Collective communicator_request(const Operation& op) {
  const TensorType type = communicator(op)[0];
  const auto key = static_cast<int>(op.integer(0));
  const auto rank = static_cast<int>(op.integer(1));
  const auto size = static_cast<int>(type.shape[0]);
  require(rank >= 0 && rank < size, "rank {} is outside a group of {}", rank, size);
  const Tensor row{{key, rank}};
  return {.kind = Kind::all_gather,
          .value = row,
          .type = type_of(row),
          .group_key = key,
          .group_size = size};
}

Collective data_request(const Operation& op, const CollectiveOp& spec) {
  Collective request = static_request(op, spec);
  if (spec.has_value) request.value = *op.constant(0);
  request.group_size = group_size_of(op, spec);
  if (spec.keys == KeySource::in_attributes) {
    request.group_key = int_attribute(op.attributes(), "group_key");
    request.instance_key = int_attribute(op.attributes(), "instance_key");
  } else if (spec.keys == KeySource::in_inputs) {
    request.group_key = static_cast<int>(op.integer(spec.first_key() + 1));
    request.instance_key = static_cast<int>(op.integer(spec.first_key() + 2));
  } else {
    request.group_key = op.constant(1)->values<std::int32_t>()[0];
    if (spec.kind == Kind::all_to_all) request.slices = stated_ranks(*op.constant(1));
  }
  request.result_type(*request.group_size);
  return request;
}

std::vector<Tensor> assign_group(const Operation& op) {
  op.require_rank(0, 2);
  op.require_type(1, scalar_int);
  op.require_type(2, scalar_int);
  const Ints devices = op.ints(0);
  const std::int64_t device = op.integer(1);
  const std::int64_t base_key = op.integer(2);
  // Like TensorFlow, it reads no further than the device.
  const auto found = std::ranges::find_if(devices, [&](std::int64_t each) {
    require(each >= 0 && each < std::ssize(devices), "there is no device {} among {}", each,
            devices.size());
    return each == device;
  });
  require(found != devices.end(), "device {} is in no group", device);
  const std::int64_t size = op.shape(0)[1];
  const std::int64_t key = base_key + ((found - devices.begin()) / size);
  require(key != 0 && std::in_range<int>(key), "{} cannot be a group's key", key);
  return {Tensor::scalar(static_cast<int>(size)), Tensor::scalar(static_cast<int>(key))};
}

void check_reducible(const Collective& request) {
  const DType dtype = request.type.dtype;
  const bool needs_order = request.merge == Formula::maximum || request.merge == Formula::minimum;
  if (is_floating(dtype) || is_integer(dtype) || (is_complex(dtype) && !needs_order)) return;
  fail(Code::invalid_argument, "there is no {}", describe(request));
}

}  // namespace

Collective Collective::of(const GraphNode& node, std::span<const Tensor> inputs) {
  std::vector<Operand> operands;
  for (const Tensor& input : inputs) operands.push_back({type_of(input), &input});
  const Operation op(node, std::move(operands));
  const CollectiveOp* spec = find_collective_spec(node.op);
  Collective request = spec != nullptr ? data_request(op, *spec) : communicator_request(op);
  request.timeout_seconds = op.attribute<float>("timeout_seconds");
  return request;
}

TensorType Collective::result_type(int size) const {
  if (kind == Kind::barrier) return {DType::int32, {0}};
  if (type.dtype == DType::string || size_of(type.dtype) == 0) {
    fail(Code::unimplemented, "{} is not supported here", type.dtype);
  }
  if (kind == Kind::all_reduce || kind == Kind::reduce_scatter) check_reducible(*this);
  if (kind == Kind::all_reduce || kind == Kind::broadcast) return type;
  require(type.shape.rank() > 0, "{} needs a dimension", describe(*this));
  const std::int64_t rows = type.shape[0];
  if (kind == Kind::all_gather) return {type.dtype, type.shape.with(0, rows * size)};
  if (kind == Kind::all_to_all) {
    require(rows == size, "{} needs one row for each of {} members", describe(*this), size);
    return type;
  }
  require(rows % size == 0, "{} does not divide among {} members", describe(*this), size);
  return {type.dtype, type.shape.with(0, rows / size)};
}

std::string describe(const Collective& request) {
  const auto reduction = [&](std::string name) {
    return name.append(" (")
        .append(std::ranges::find(merge_ops, request.merge, &MergeOp::formula)->name)
        .append(request.averaged ? ", Div) of " : ", Id) of ")
        .append(to_string(request.type));
  };
  switch (request.kind) {
    case Kind::all_reduce: return reduction("all-reduce");
    case Kind::reduce_scatter: return reduction("reduce-scatter");
    case Kind::all_gather: return "all-gather of " + to_string(request.type);
    case Kind::all_to_all: return "all-to-all of " + to_string(request.type);
    case Kind::broadcast:
      return "broadcast of " + to_string(request.type) +
             (request.peer ? fmt::format(" from rank {}", *request.peer) : "");
    case Kind::send: return fmt::format("send to rank {}", request.peer.value());
    case Kind::receive: return fmt::format("receive from rank {}", request.peer.value());
    case Kind::barrier: break;
  }
  return "barrier";
}

bool is_collective(std::string_view op) {
  const OpDefinition* definition = find_op(op);
  return definition != nullptr && definition->has(Trait::collective);
}

int first_key_of(std::string_view op) {
  return carries_data(op) ? find_collective_spec(op)->first_key() : 0;
}

bool carries_data(std::string_view op) {
  return find_collective_spec(op) != nullptr;
}

void drop_ordering_tokens(GraphNode& node) {
  if (!is_collective(node.op) || node.inputs.size() <= inputs_before_tokens) return;
  node.attributes.set("Nordering_token", std::int64_t{0});
  node.attributes.set("_had_ordering_tokens", true);
  node.inputs.resize(inputs_before_tokens);
}

void check_collective_result(std::string_view op, const Tensor& result) {
  if (op == communicator_op) stated_ranks(result);
}

std::optional<SymbolicKey> instance_key_of(const GraphNode& node, const Graph& graph) {
  const CollectiveOp* spec = find_collective_spec(node.op);
  if (spec == nullptr || spec->keys == KeySource::in_communicator) return {};
  if (spec->keys == KeySource::in_attributes) {
    return SymbolicKey{.offset = int_attribute(node.attributes, "instance_key")};
  }
  if (node.inputs.size() < inputs_before_tokens) return {};
  const auto number = [&](Value value) -> std::optional<int> {
    const Tensor* constant = graph.constant(value);
    if (constant == nullptr || type_of(*constant) != scalar_int) return {};
    return constant->values<std::int32_t>()[0];
  };
  const Value key = node.inputs[spec->first_key() + 2];
  if (const auto offset = number(key)) return SymbolicKey{.offset = *offset};
  const GraphNode& source = graph.nodes[key.node];
  for (int i = 0; source.op == "AddV2" && i < 2; ++i) {
    if (const auto offset = number(source.inputs[i])) {
      return SymbolicKey{source.inputs[1 - i], *offset};
    }
  }
  return SymbolicKey{key};
}

bool may_start_early(const GraphNode& node) {
  return node.op == "CollectiveReduceV2" && !node.attributes.has("_had_ordering_tokens");
}

OpRegistrations collective_ops() {
  constexpr Trait traits = Trait::stateful | Trait::collective;
  const auto define = [](const std::string& schema) {
    return OpRegistration(schema + ", communication_hint = 'auto', timeout_seconds = 0.0",
                          Family::exchange, collective, traits);
  };
  const std::string keys = "group_size, group_key, instance_key";
  const std::string with_tokens = "(input: T, " + keys +
                                  ": int32, ordering_token: Nordering_token*resource) -> data: T; "
                                  "Nordering_token = 0, is_stateless = false";
  const std::string merge = ", merge_op in 'Min'|'Max'|'Mul'|'Add', final_op in 'Id'|'Div'";
  const std::string with_communicator =
      "(input: T, communicator: resource, group_assignment: int32) -> data: T; timeout_seconds = "
      "0.0";
  return {
      define("CollectiveReduce(input: T) -> data: T; " + keys + ": int" + merge +
             ", subdiv_offsets: list(int), wait_for: list(int) = []"),
      define("CollectiveGather|CollectiveBcastSend(input: T) -> data: T; " + keys +
             ": int, shape: shape"),
      define("CollectiveBcastRecv() -> data: T; " + keys + ": int, shape: shape"),
      define("CollectiveReduceV2|CollectiveReduceScatterV2" + with_tokens + merge +
             ", max_subdivs_per_device = -1"),
      define("CollectiveGatherV2|CollectiveAllToAllV2" + with_tokens),
      define("CollectiveBcastSendV2(input: T, " + keys + ": int32) -> data: T; T: type"),
      define("CollectiveBcastRecvV2(" + keys +
             ": int32, shape: Tshape) -> data: T; Tshape in index = int32"),
      {"CollectiveReduceV3" + with_communicator + ", reduction in 'Min'|'Max'|'Mul'|'Add'",
       Family::exchange, collective, traits},
      {"CollectiveAllToAllV3" + with_communicator, Family::exchange, collective, traits},
      {"CollectiveInitializeCommunicator(group_key, rank, group_size: int32) -> "
       "communicator: resource; communication_hint = 'auto', timeout_seconds = 0.0",
       Family::exchange, communicator, traits},
      {"CollectiveAssignGroupV2(group_assignment, device_index, base_key: int32) "
       "-> group_size, group_key: int32",
       Family::metadata, assign_group},
  };
}

}  // namespace troupe
