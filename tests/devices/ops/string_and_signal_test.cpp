// What the tables of cases cannot hold: large inputs, and limits that TensorFlow does not have.
#include <cmath>
#include <numbers>

#include "tests/support/check.hpp"
#include "tests/support/graph_runner.hpp"

namespace troupe::test {
namespace {

using namespace std::string_literals;

Tensor strings(const std::vector<std::string>& values) {
  return Tensor::from(values);
}

TEST_CASE("a transform of a large prime length finds a tone, and its inverse restores it") {
  constexpr int length = 100'003;
  constexpr int tone = 777;
  std::vector<double> signal(length);
  for (int i = 0; i < length; ++i) signal[i] = std::cos(2 * std::numbers::pi * tone * i / length);
  GraphRunner runner;
  const Tensor spectrum =
      runner.op("RFFT", {Tensor::from(signal), ints({length})}, {{"Tcomplex", DType::complex128}});

  std::vector<double> magnitudes((length / 2) + 1);
  magnitudes[tone] = length / 2.0;
  CHECK_CLOSE(runner.op("ComplexAbs", {spectrum}, {{"Tout", DType::float64}}),
              Tensor::from(magnitudes), 1e-8);
  CHECK_CLOSE(runner.op("IRFFT", {spectrum, ints({length})}, {{"Treal", DType::float64}}),
              Tensor::from(signal), 1e-12);
}

TEST_CASE("a transform of no samples is zero") {
  GraphRunner runner;
  const Tensor spectrum = runner.op("RFFT", {floats({}), ints({4})});
  CHECK_SAME(runner.op("ComplexAbs", {spectrum}), floats({0, 0, 0}));
}

TEST_CASE("attributes that would make small inputs take huge memory are refused") {
  constexpr std::int64_t huge = 1 << 30;
  GraphRunner runner;
  CHECK_ERROR(runner.op("AsString", {ints({1})}, {{"width", huge}}), invalid_argument, "width");
  CHECK_ERROR(runner.op("AsString", {floats({1})}, {{"precision", huge}}), invalid_argument,
              "precision");
  CHECK_ERROR(runner.op("Mfcc", {noise({1, 1, 9}), Tensor::scalar(8000)},
                        {{"filterbank_channel_count", huge}}),
              invalid_argument, "filterbank_channel_count");
  const Attributes padded{{"ngram_widths", Ints{huge}}, {"pad_width", -1},
                          {"separator", " "s},          {"left_pad", "<"s},
                          {"right_pad", ">"s},          {"preserve_short_sequences", false}};
  CHECK_ERROR(runner.op("StringNGrams", {strings({"a"}), ints({0, 1})}, padded), invalid_argument,
              "padding");
}

TEST_CASE("an encoding's name cannot be a path") {
  GraphRunner runner;
  // ICU ignores punctuation in the names that it knows, so it would accept this one.
  CHECK_ERROR(runner.op("UnicodeDecode", {strings({"a"})}, {{"input_encoding", "../utf8"s}}),
              invalid_argument, "is unknown");
}

TEST_CASE("a feature cannot be requested twice") {
  const Attributes attributes{{"num_sparse", 2},
                              {"sparse_keys", std::vector{"a"s, "a"s}},
                              {"sparse_types", std::vector{DType::int64, DType::string}}};
  GraphRunner runner;
  CHECK_ERROR(runner.op("ParseSingleExample", {Tensor::scalar(""s)}, attributes), invalid_argument,
              "'a' is requested twice");
}

}  // namespace
}  // namespace troupe::test
