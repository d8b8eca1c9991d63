#include "messages/codecs/example_codec.hpp"

#include <unordered_map>

#include "messages/support/fail.hpp"
#include "troupe_example.pb.h"

namespace troupe {
namespace {

using Feature = schema::Example::Feature;

DType list_dtype(const Feature& feature) {
  switch (feature.kind_case()) {
    case Feature::kStrings: return DType::string;
    case Feature::kFloats: return DType::float32;
    case Feature::kIntegers: return DType::int64;
    default: return DType::invalid;
  }
}

class ColumnBuilder {
 public:
  explicit ColumnBuilder(const FeatureRequest& request) : request_(request) {
    require(request.dtype == DType::float32 || request.dtype == DType::int64 ||
                request.dtype == DType::string,
            "feature '{}' must be float32, int64 or string, not {}", request.key, request.dtype);
  }

  /// Appends the next example's values.
  void add(const Feature& feature) {
    const DType dtype = list_dtype(feature);
    require(dtype == request_.dtype || dtype == DType::invalid,
            "feature '{}' of example {} is {}, not {}", request_.key, column_.present.size(), dtype,
            request_.dtype);
    append(strings_, feature.strings().values());
    append(floats_, feature.floats().values());
    append(integers_, feature.integers().values());
    column_.splits.push_back(std::ssize(strings_) + std::ssize(floats_) + std::ssize(integers_));
    column_.present.push_back(dtype != DType::invalid);
  }

  FeatureColumn finish() && {
    switch (request_.dtype) {
      case DType::string: column_.values = Tensor::from(strings_); break;
      case DType::float32: column_.values = Tensor::from(floats_); break;
      default: column_.values = Tensor::from(integers_);
    }
    return std::move(column_);
  }

 private:
  static void append(auto& values, const auto& more) {
    values.insert(values.end(), more.begin(), more.end());
  }

  FeatureRequest request_;
  FeatureColumn column_;
  std::vector<std::string> strings_;
  std::vector<float> floats_;
  std::vector<std::int64_t> integers_;
};

}  // namespace

std::vector<FeatureColumn> decode_examples(std::span<const std::string> records,
                                           std::span<const FeatureRequest> requests) {
  std::vector<ColumnBuilder> builders(requests.begin(), requests.end());
  std::unordered_map<std::string_view, std::size_t> positions;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    require(positions.emplace(requests[i].key, i).second, "feature '{}' is requested twice",
            requests[i].key);
  }

  schema::Example example;
  std::vector<const Feature*> found;
  for (const std::string& record : records) {
    require(example.ParseFromString(record), "example {} is not a serialised tf.train.Example",
            &record - records.data());
    found.assign(requests.size(), &Feature::default_instance());
    // Examples can be merged by concatenation, and then the last entry of a key counts.
    for (const auto& entry : example.features().entries()) {
      const auto position = positions.find(entry.key());
      if (position != positions.end()) found[position->second] = &entry.feature();
    }
    for (std::size_t i = 0; i < builders.size(); ++i) builders[i].add(*found[i]);
  }

  std::vector<FeatureColumn> columns;
  for (ColumnBuilder& builder : builders) columns.push_back(std::move(builder).finish());
  return columns;
}

}  // namespace troupe
