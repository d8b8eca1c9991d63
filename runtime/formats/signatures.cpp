#include "runtime/formats/signatures.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "messages/fail.hpp"
#include "messages/schema_codec.hpp"

namespace troupe {
namespace {

// Each is imported on its own, from a graph of any size.
constexpr std::size_t max_signatures = 1024;
constexpr std::size_t max_listed_names = 20;

struct SignaturePort {
  std::string tensor;
  TensorSpec spec;
};
/// By key.
using Ports = std::map<std::string, SignaturePort>;

void add_ports(const std::string& key, const schema::TensorInfo& info, Ports& ports) {
  const DType dtype = without_reference(info.dtype());
  if (info.has_sparse()) {
    ports[key + ".indices"] = {info.sparse().indices(), {.dtype = DType::int64}};
    ports[key + ".values"] = {info.sparse().values(), {.dtype = dtype}};
    ports[key + ".dense_shape"] = {info.sparse().dense_shape(), {.dtype = DType::int64}};
  } else if (info.has_composite()) {
    for (int i = 0; i < info.composite().components_size(); ++i) {
      add_ports(fmt::format("{}.{}", key, i), info.composite().components(i), ports);
    }
  } else {
    ports[key] = {info.name(), {.dtype = dtype}};
    if (info.has_shape()) ports[key].spec.shape = decode_partial_shape(info.shape());
  }
}

Ports ports_of(const google::protobuf::Map<std::string, schema::TensorInfo>& infos) {
  Ports ports;
  for (const auto& [key, info] : infos) add_ports(key, info, ports);
  return ports;
}

// TensorFlow goes by the placeholder, and signatures that were written by hand can contradict it.
Ports inputs_of(const schema::Signature& signature, const GraphOutline& outline) {
  Ports ports = ports_of(signature.inputs());
  for (auto& [key, port] : ports) {
    const schema::Node* node = outline.find(port.tensor);
    if (node != nullptr && is_placeholder(*node)) port.spec = outline.input_spec(port.tensor);
  }
  return ports;
}

Wiring wire(const std::string& name, const Ports& inputs, const Ports& outputs) {
  Wiring wiring{.signature = {.name = name}};
  const auto add = [](const Ports& ports, auto& specs, auto& tensors) {
    for (const auto& [key, port] : ports) {
      specs.push_back({key, port.spec.dtype, port.spec.shape});
      tensors.push_back(port.tensor);
    }
  };
  add(inputs, wiring.signature.inputs, wiring.subgraph.feeds);
  add(outputs, wiring.signature.outputs, wiring.subgraph.fetches);
  return wiring;
}

std::string first_keys(const Ports& ports) {
  std::string text;
  std::size_t listed = 0;
  for (const auto& [key, port] : ports) {
    if (listed++ == max_listed_names) return text + ", ...";
    text += (text.empty() ? "" : ", ") + key;
  }
  return text.empty() ? "none" : text;
}

/// Each of `keys`, as one of the `usual` ports or else as a tensor.
Ports choose(const std::vector<std::string>& keys, const Ports& usual, const GraphOutline& outline,
             bool are_inputs) {
  Ports ports;
  for (const std::string& key : keys) {
    if (usual.contains(key)) {
      ports[key] = usual.at(key);
      continue;
    }
    const schema::Node* node = outline.find(key);
    if (node == nullptr || key.starts_with('^') ||
        (is_placeholder(*node) && !full_tensor_name(key).ends_with(":0"))) {
      fail(Code::invalid_argument, "the graph has no tensor '{}'; its usual {} are: {}", key,
           are_inputs ? "inputs" : "outputs", first_keys(usual));
    }
    ports[key] = {key, are_inputs ? outline.input_spec(key) : outline.output_spec(key)};
  }
  return ports;
}

void add_needed_placeholders(Ports& inputs, const Ports& outputs, const Ports& usual,
                             const GraphOutline& outline) {
  std::map<std::string, std::string> keys;
  for (const auto& [key, port] : usual) keys[full_tensor_name(port.tensor)] = key;
  for (const schema::Node* node : outline.reached(wire("", inputs, outputs).subgraph)) {
    if (!is_placeholder(*node)) continue;
    const std::string tensor = node->name() + ":0";
    inputs[keys.try_emplace(tensor, tensor).first->second] = {tensor, outline.input_spec(tensor)};
  }
}

}  // namespace

std::vector<Wiring> declared_signatures(const schema::MetaGraph& model,
                                        const GraphOutline& outline) {
  if (model.signatures().size() > max_signatures) {
    fail(Code::resource_exhausted, "the model has more than {} signatures", max_signatures);
  }
  std::vector<Wiring> wirings;
  for (const auto& [name, signature] : model.signatures()) {
    if (name == init_signature || name == "__saved_model_train_op") continue;
    wirings.push_back(wire(name, inputs_of(signature, outline), ports_of(signature.outputs())));
  }
  std::ranges::sort(wirings, {}, [](const Wiring& wiring) { return wiring.signature.name; });
  return wirings;
}

Wiring signature_between(const Endpoints& endpoints, const schema::MetaGraph& model,
                         const GraphOutline& outline) {
  Ports usual_inputs;
  Ports usual_outputs;
  if (const auto found = model.signatures().find(endpoints.signature);
      found != model.signatures().end()) {
    usual_inputs = inputs_of(found->second, outline);
    usual_outputs = ports_of(found->second.outputs());
  } else {
    usual_inputs = choose(outline.placeholders(), {}, outline, true);
    usual_outputs = choose(outline.likely_outputs(), {}, outline, false);
  }
  Ports inputs = choose(endpoints.inputs, usual_inputs, outline, true);
  const Ports outputs = endpoints.outputs.empty()
                            ? usual_outputs
                            : choose(endpoints.outputs, usual_outputs, outline, false);
  std::set<std::string> fed;
  for (const auto& [key, port] : inputs) {
    require(fed.insert(full_tensor_name(port.tensor)).second, "'{}' is fed twice", port.tensor);
  }
  add_needed_placeholders(inputs, outputs, usual_inputs, outline);
  return wire(endpoints.signature, inputs, outputs);
}

}  // namespace troupe
