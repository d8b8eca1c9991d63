// A model actor's message crosses processes as a packet, whose header is a schema::ModelMessage.
#include "troupe/actors.hpp"
//

#include "messages/codecs/packet_codec.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "troupe_rpc.pb.h"

namespace troupe::detail {
namespace {

struct Encoded {
  schema::ModelMessage fields;
  std::vector<Tensor> tensors;
};

void write(const NamedTensors& tensors, Encoded& out) {
  for (const auto& [name, tensor] : tensors) {
    // An empty tensor is as good as none, and the model then says which input it needs.
    if (tensor.dtype() == DType::invalid) continue;
    out.fields.add_tensor_names(name);
    out.tensors.push_back(tensor);
  }
}

NamedTensors read_tensors(Encoded& in) {
  require(in.fields.tensor_names_size() == std::ssize(in.tensors), "some tensors have no name");
  NamedTensors tensors;
  for (int i = 0; i < in.fields.tensor_names_size(); ++i) {
    tensors[in.fields.tensor_names(i)] = std::move(in.tensors[i]);
  }
  return tensors;
}

void write(const Status& status, schema::ModelMessage::Status& out) {
  out.set_code(static_cast<int>(status.code));
  out.set_message(status.message);
}

Status read_status(const schema::ModelMessage::Status& in) {
  return {static_cast<Code>(in.code()), in.message()};
}

void write(const TensorSpec& spec, schema::ModelMessage::TensorSpec& out) {
  out.set_name(spec.name);
  out.set_dtype(static_cast<int>(spec.dtype));
  out.set_has_rank(spec.shape.dims.has_value());
  if (spec.shape.dims) out.mutable_dims()->Assign(spec.shape.dims->begin(), spec.shape.dims->end());
}

TensorSpec read_spec(const schema::ModelMessage::TensorSpec& in) {
  TensorSpec spec{in.name(), static_cast<DType>(in.dtype())};
  if (in.has_rank()) spec.shape.dims.emplace(in.dims().begin(), in.dims().end());
  return spec;
}

void write(const CallRequest& request, Encoded& out) {
  out.fields.set_signature(request.signature);
  write(request.inputs, out);
  if (request.timeout) out.fields.set_timeout_seconds(request.timeout->count());
  out.fields.set_tag(request.tag);
}

void read(Encoded& in, CallRequest& request) {
  request = {in.fields.signature(), read_tensors(in), {}, in.fields.tag()};
  if (in.fields.has_timeout_seconds()) request.timeout = Timeout(in.fields.timeout_seconds());
}

void write(const CallResult& result, Encoded& out) {
  write(result.status, *out.fields.mutable_status());
  write(result.outputs, out);
  out.fields.set_tag(result.tag);
}

void read(Encoded& in, CallResult& result) {
  result = {read_status(in.fields.status()), read_tensors(in), in.fields.tag()};
}

void write(const CancelRequest& request, Encoded& out) {
  out.fields.set_tag(request.tag);
}

void read(Encoded& in, CancelRequest& request) {
  request.tag = in.fields.tag();
}

void write(const ReportRequest& /*request*/, Encoded& /*out*/) {}
void read(Encoded& /*in*/, ReportRequest& /*request*/) {}

void write(const ModelReport& report, Encoded& out) {
  for (const Signature& signature : report.signatures) {
    schema::ModelMessage::Signature& entry = *out.fields.add_signatures();
    entry.set_name(signature.name);
    for (const TensorSpec& input : signature.inputs) write(input, *entry.add_inputs());
    for (const TensorSpec& output : signature.outputs) write(output, *entry.add_outputs());
    for (const std::string& op : signature.ops) entry.add_ops(op);
    for (const std::string& feature : signature.unsupported) entry.add_unsupported(feature);
    write(signature.status, *entry.mutable_status());
  }
  out.fields.set_running_calls(report.running_calls);
}

void read(Encoded& in, ModelReport& report) {
  report = {.running_calls = in.fields.running_calls()};
  for (const schema::ModelMessage::Signature& entry : in.fields.signatures()) {
    Signature& signature = report.signatures.emplace_back(Signature{entry.name()});
    for (const auto& input : entry.inputs()) signature.inputs.push_back(read_spec(input));
    for (const auto& output : entry.outputs()) signature.outputs.push_back(read_spec(output));
    signature.ops.assign(entry.ops().begin(), entry.ops().end());
    signature.unsupported.assign(entry.unsupported().begin(), entry.unsupported().end());
    signature.status = read_status(entry.status());
  }
}

}  // namespace

std::string serialise(PortableMessage message) {
  Encoded encoded;
  std::visit([&](const auto* source) { write(*source, encoded); }, message);
  return packet_to_bytes({0, encoded.fields.SerializeAsString(), std::move(encoded.tensors)});
}

bool deserialise(std::string_view bytes, PortableMessage message) {
  const Status status = catch_status([&] {
    Packet packet = packet_from_bytes(bytes);
    Encoded encoded{.tensors = std::move(packet.tensors)};
    parse_message(packet.header, encoded.fields, "a model's message");
    std::visit([&](auto* target) { read(encoded, *target); }, message);
  });
  return status.ok();
}

}  // namespace troupe::detail
