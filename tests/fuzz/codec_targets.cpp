// Graphs and tensors that come from another process, and the records that ops decode.

#include "devices/ops/signal/wav_format.hpp"
#include "messages/codecs/example_codec.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/codecs/wire_codec.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/check.hpp"
#include "troupe_example.pb.h"

namespace troupe::test {
namespace {

std::string contents_of(const Tensor& bytes) {
  return {static_cast<const char*>(bytes.data()), bytes.byte_size()};
}

void decode_wire_function(std::string_view input) {
  const Tensor bytes = Tensor::from(std::vector<std::uint8_t>(input.begin(), input.end()));
  const Tensor again = encode_function(decode_function(bytes));
  ensure(contents_of(encode_function(decode_function(again))) == contents_of(again),
         "a function changes when it is sent again");
}

Corpus sample_functions() {
  Graph body;
  body.results = {body.add({"negate", "Neg", {body.add_parameter("x")}})};
  Graph graph;
  const Attributes attributes{{"integer", std::int64_t{-3}},
                              {"real", 0.5F},
                              {"flag", true},
                              {"text", std::string("SAME")},
                              {"dtype", DType::uint8},
                              {"shape", PartialShape{Ints{-1, 2}}},
                              {"tensor", noise({2})},
                              {"strings", Tensor::from(std::vector<std::string>{"a", "bcd"})},
                              {"f", FunctionName{"f"}},
                              {"ints", Ints{1, 2}},
                              {"body", std::make_shared<const Graph>(body)}};
  graph.results = {graph.add({"node", "Op", {graph.add_parameter("x")}, attributes})};
  return {contents_of(encode_function(body)), contents_of(encode_function(graph))};
}

void decode_tensor_proto(std::string_view input) {
  schema::Tensor encoded;
  parse_message(input, encoded, "a tensor");
  schema::Tensor first;
  encode_tensor(decode_tensor(encoded), first);
  schema::Tensor second;
  encode_tensor(decode_tensor(first), second);
  ensure(first.SerializeAsString() == second.SerializeAsString(),
         "a tensor changes when it is sent again");
}

Corpus sample_tensor_protos() {
  Corpus corpus;
  for (const Tensor& tensor : {noise({2, 3}), ints({}), Tensor::scalar(true),
                               Tensor::from(std::vector<std::string>{"a", "bcd"})}) {
    schema::Tensor encoded;
    encode_tensor(tensor, encoded);
    corpus.push_back(encoded.SerializeAsString());
  }
  // TensorFlow may list fewer values than the shape has, and the last one then repeats.
  schema::Tensor listed;
  encode_type({DType::float32, {3}}, listed);
  listed.add_floats(1);
  corpus.push_back(listed.SerializeAsString());
  listed.Clear();
  encode_type({DType::string, {300}}, listed);
  listed.add_strings("repeated");
  corpus.push_back(listed.SerializeAsString());
  return corpus;
}

void decode_example(std::string_view input) {
  const std::array requests{FeatureRequest{"s", DType::string}, FeatureRequest{"f", DType::float32},
                            FeatureRequest{"i", DType::int64}};
  const std::vector records(2, std::string(input));
  for (const FeatureColumn& column : decode_examples(records, requests)) {
    ensure(column.present.size() == 2 && column.length(0) == column.length(1) &&
               column.splits.back() == column.values.shape().elements(),
           "a column's splits do not match its values");
  }
}

Corpus sample_examples() {
  schema::Example example;
  const auto feature = [&](const char* key) {
    schema::Example::Entry& entry = *example.mutable_features()->add_entries();
    entry.set_key(key);
    return entry.mutable_feature();
  };
  feature("s")->mutable_strings()->add_values("text");
  feature("f")->mutable_floats()->add_values(0.5F);
  feature("i")->mutable_integers()->add_values(-1);
  return {example.SerializeAsString()};
}

void decode_wav(std::string_view input) {
  const WavFile file(input);
  for (std::int64_t frame = 0; frame < file.frames(); ++frame) {
    for (std::int64_t channel = 0; channel < file.channels(); ++channel) {
      const float sample = file.sample(frame, channel);
      ensure(sample >= -1 && sample < 1, "a sample is out of range");
    }
  }
}

Corpus sample_wavs() {
  const Tensor samples = noise({12});
  return {write_wav(samples.values<float>(), 1, 16000), write_wav(samples.values<float>(), 3, 8)};
}

}  // namespace

std::vector<FuzzTarget> codec_targets() {
  return {{"wire_function", decode_wire_function, sample_functions, 1000},
          {"tensor_proto", decode_tensor_proto, sample_tensor_protos, 1000},
          {"example", decode_example, sample_examples, 1000},
          {"wav", decode_wav, sample_wavs, 1000}};
}

}  // namespace troupe::test
