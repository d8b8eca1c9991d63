#include "runtime/formats/saved_model/signatures.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

// Each signature is imported on its own, from a graph of any size.
constexpr std::size_t max_signatures = 1024;
constexpr std::size_t max_listed_names = 20;

struct NamedTensor {
  std::string tensor;
  TensorSpec spec;
};
using TensorsByKey = std::map<std::string, NamedTensor>;

void add_tensors(const std::string& key, const schema::TensorInfo& info, TensorsByKey& by_key) {
  const DType dtype = base_dtype(info.dtype());
  if (info.has_sparse()) {
    by_key[key + ".indices"] = {info.sparse().indices(), {.dtype = DType::int64}};
    by_key[key + ".values"] = {info.sparse().values(), {.dtype = dtype}};
    by_key[key + ".dense_shape"] = {info.sparse().dense_shape(), {.dtype = DType::int64}};
  } else if (info.has_composite()) {
    for (int i = 0; i < info.composite().components_size(); ++i) {
      add_tensors(fmt::format("{}.{}", key, i), info.composite().components(i), by_key);
    }
  } else {
    by_key[key] = {info.name(), {.dtype = dtype}};
    if (info.has_shape()) by_key[key].spec.shape = decode_partial_shape(info.shape());
  }
}

TensorsByKey tensors_of(const google::protobuf::Map<std::string, schema::TensorInfo>& infos) {
  TensorsByKey by_key;
  for (const auto& [key, info] : infos) add_tensors(key, info, by_key);
  return by_key;
}

// TensorFlow goes by the placeholder, and signatures that were written by hand can contradict it.
TensorsByKey inputs_of(const schema::Signature& signature, const GraphDefIndex& index) {
  TensorsByKey by_key = tensors_of(signature.inputs());
  for (auto& [key, named] : by_key) {
    const schema::Node* node = index.find(named.tensor);
    if (node != nullptr && is_placeholder(*node)) named.spec = index.input_spec(named.tensor);
  }
  return by_key;
}

SignatureTensors signature_from(const std::string& name, const TensorsByKey& inputs,
                                const TensorsByKey& outputs) {
  SignatureTensors tensors{.signature = {.name = name}};
  const auto add = [](const TensorsByKey& by_key, auto& specs, auto& tensors) {
    for (const auto& [key, named] : by_key) {
      specs.push_back({key, named.spec.dtype, named.spec.shape});
      tensors.push_back(named.tensor);
    }
  };
  add(inputs, tensors.signature.inputs, tensors.subgraph.feeds);
  add(outputs, tensors.signature.outputs, tensors.subgraph.fetches);
  return tensors;
}

std::string first_keys(const TensorsByKey& by_key) {
  std::string text;
  std::size_t listed = 0;
  for (const auto& [key, named] : by_key) {
    if (listed++ == max_listed_names) return text + ", ...";
    text += (text.empty() ? "" : ", ") + key;
  }
  return text.empty() ? "none" : text;
}

/// Resolves each of `keys`, as a key of the `usual` signature or else as a tensor's name.
TensorsByKey choose(const std::vector<std::string>& keys, const TensorsByKey& usual,
                    const GraphDefIndex& index, bool are_inputs) {
  TensorsByKey by_key;
  for (const std::string& key : keys) {
    if (usual.contains(key)) {
      by_key[key] = usual.at(key);
      continue;
    }
    const schema::Node* node = index.find(key);
    if (node == nullptr || key.starts_with('^') ||
        (is_placeholder(*node) && !full_tensor_name(key).ends_with(":0"))) {
      fail(Code::invalid_argument, "the graph has no tensor '{}'; its usual {} are: {}", key,
           are_inputs ? "inputs" : "outputs", first_keys(usual));
    }
    by_key[key] = {key, are_inputs ? index.input_spec(key) : index.output_spec(key)};
  }
  return by_key;
}

void add_needed_placeholders(TensorsByKey& inputs, const TensorsByKey& outputs,
                             const TensorsByKey& usual, const GraphDefIndex& index) {
  std::map<std::string, std::string> keys;
  for (const auto& [key, named] : usual) keys[full_tensor_name(named.tensor)] = key;
  for (const schema::Node* node : index.reached(signature_from("", inputs, outputs).subgraph)) {
    if (!is_placeholder(*node)) continue;
    const std::string tensor = node->name() + ":0";
    inputs[keys.try_emplace(tensor, tensor).first->second] = {tensor, index.input_spec(tensor)};
  }
}

}  // namespace

std::vector<SignatureTensors> declared_signatures(const schema::MetaGraph& model,
                                                  const GraphDefIndex& index) {
  if (model.signatures().size() > max_signatures) {
    fail(Code::resource_exhausted, "the model has more than {} signatures", max_signatures);
  }
  std::vector<SignatureTensors> signatures;
  for (const auto& [name, signature] : model.signatures()) {
    if (name == init_signature || name == "__saved_model_train_op") continue;
    signatures.push_back(
        signature_from(name, inputs_of(signature, index), tensors_of(signature.outputs())));
  }
  std::ranges::sort(signatures, {},
                    [](const SignatureTensors& tensors) { return tensors.signature.name; });
  return signatures;
}

SignatureTensors signature_between(const Endpoints& endpoints, const schema::MetaGraph& model,
                                   const GraphDefIndex& index) {
  TensorsByKey usual_inputs;
  TensorsByKey usual_outputs;
  if (const auto found = model.signatures().find(endpoints.signature);
      found != model.signatures().end()) {
    usual_inputs = inputs_of(found->second, index);
    usual_outputs = tensors_of(found->second.outputs());
  } else {
    usual_inputs = choose(index.placeholders(), {}, index, true);
    usual_outputs = choose(index.likely_outputs(), {}, index, false);
  }
  TensorsByKey inputs = choose(endpoints.inputs, usual_inputs, index, true);
  const TensorsByKey outputs = endpoints.outputs.empty()
                                   ? usual_outputs
                                   : choose(endpoints.outputs, usual_outputs, index, false);
  std::set<std::string> fed;
  for (const auto& [key, named] : inputs) {
    require(fed.insert(full_tensor_name(named.tensor)).second, "'{}' is fed twice", named.tensor);
  }
  add_needed_placeholders(inputs, outputs, usual_inputs, index);
  return signature_from(endpoints.signature, inputs, outputs);
}

}  // namespace troupe
