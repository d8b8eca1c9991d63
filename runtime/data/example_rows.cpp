#include "runtime/data/example_rows.hpp"

#include <fmt/format.h>

#include <cstring>

#include "devices/ops/image/image_codecs.hpp"
#include "messages/codecs/example_codec.hpp"
#include "messages/codecs/proto_fields.hpp"
#include "messages/codecs/tensor_codec.hpp"
#include "runtime/data/images.hpp"
#include "runtime/data/record_files.hpp"
#include "runtime/formats/io/input_file.hpp"

namespace troupe {
namespace {

using FeatureTypes = std::map<std::string, DType>;

/// The features of a record and the dtypes of their lists. It has none if it is no tf.Example.
FeatureTypes features_of(std::string_view record) {
  constexpr std::array list_dtypes{DType::string, DType::float32, DType::int64};
  FeatureTypes features;
  const auto add = [&](std::string_view entry) {
    ProtoFields key(entry);
    ProtoFields feature(entry);
    if (!key.next(1) || !feature.next(2)) return;
    if (ProtoFields list(feature.bytes()); list.next() && list.number() <= list_dtypes.size()) {
      features[std::string(key.bytes())] = list_dtypes[list.number() - 1];
    }
  };
  const Status status = catch_status([&] {
    for (ProtoFields map(record); map.next(1);) {
      for (ProtoFields entry(map.bytes()); entry.next(1);) add(entry.bytes());
    }
  });
  return status.ok() ? features : FeatureTypes();
}

/// How a record holds an input's row.
enum class Encoding : std::uint8_t {
  whole_record,
  /// A list with a value for each element.
  list,
  /// An int64 list that zeros fill up.
  ids,
  // The others are one string.
  image,
  /// As from tf.io.serialize_tensor.
  tensor_proto,
  /// As from numpy's tobytes().
  raw,
};

struct FeatureReader {
  Encoding encoding = Encoding::whole_record;
  /// Which of the requested features it reads.
  std::size_t request = 0;
  /// The dtype within the string of `tensor_proto` and `raw`.
  DType stored = DType::invalid;
};

/// The shape of a row of `spec` with `count` elements, if there is one.
std::optional<Shape> row_with(const TensorSpec& spec, std::int64_t count) {
  std::optional dims = row_dims(spec);
  if (!dims) return count == 1 ? Shape() : Shape{count};
  if (const auto open = std::ranges::find(*dims, -1); open != dims->end()) {
    *open = 1;
    if (std::ranges::min(*dims) <= 0) return {};
    *open = count / Shape(*dims).elements();
  }
  return Shape(*dims).elements() == count ? std::optional(Shape(*dims)) : std::nullopt;
}

Shape required_row(const TensorSpec& spec, std::int64_t count, std::string_view hint = "") {
  const std::optional<Shape> row = row_with(spec, count);
  require(row.has_value(), "it has {} values, which do not fit shape {}{}", count, spec.shape,
          hint);
  return *row;
}

/// Whether an input takes sequences of ids, which are padded to its length. Too few values for any
/// other input are more likely to be a mistake.
bool takes_ids(const TensorSpec& spec) {
  const std::optional dims = row_dims(spec);
  return (spec.dtype == DType::int32 || spec.dtype == DType::int64) && dims && dims->size() == 1 &&
         dims->front() > 1;
}

/// Ends the error for a list that is not padded.
std::string_view hint_for(const Tensor& values) {
  if (values.dtype() != DType::int64) return "";
  return R"( (ids are padded for an input such as keras.Input((LENGTH,), dtype="int32")))";
}

Tensor padded_ids(const FeatureColumn& feature, std::int64_t length) {
  const std::int64_t count = std::ssize(feature.present);
  const std::span ids = feature.values.values<std::int64_t>();
  return Tensor::build(DType::int64, {count, length}, [&](void* memory) {
    auto* row = static_cast<std::int64_t*>(memory);
    for (std::int64_t i = 0; i < count; ++i, row += length) {
      require(feature.length(i) <= length,
              "it has {} values, but the input takes {} at most; cut the sequences, or export the "
              "model with a longer input",
              feature.length(i), length);
      std::fill(std::copy_n(ids.begin() + feature.splits[i], feature.length(i), row), row + length,
                0);
    }
  });
}

/// Tells what the one string of a feature holds for a numeric input.
DataColumn column_of_bytes(const std::string& bytes, const TensorSpec& spec,
                           FeatureReader& reader) {
  // Raw pixels may start like an image by chance, but then they do not decode.
  if (is_image_file(bytes) && catch_status([&] { decode_still_image(bytes, 0); }).ok()) {
    reader.encoding = Encoding::image;
    return image_column(spec);
  }
  for (const DType dtype :
       {spec.dtype, DType::float32, DType::float64, DType::uint8, DType::int32, DType::int64}) {
    Tensor tensor;
    if (!catch_status([&] { tensor = parse_tensor(bytes, dtype); }).ok()) continue;
    reader = {Encoding::tensor_proto, reader.request, dtype};
    const Shape& shape = tensor.shape();
    const bool fits = PartialShape{row_dims(spec)}.admits(shape);
    return {spec.name, spec.dtype, fits ? shape : required_row(spec, shape.elements())};
  }
  for (const DType dtype : {spec.dtype, DType::uint8}) {
    const std::optional<Shape> row = row_with(spec, bytes.size() / size_of(dtype));
    if (!row || bytes.size() % size_of(dtype) != 0) continue;
    reader = {Encoding::raw, reader.request, dtype};
    return {spec.name, spec.dtype, *row};
  }
  fail(Code::invalid_argument,
       "its {} bytes are not a valid image, a serialised tensor, or a row of {}{} or of uint8",
       bytes.size(), spec.dtype, spec.shape);
}

Tensor rows_of_bytes(std::span<const std::string> strings, const DataColumn& column,
                     const FeatureReader& reader) {
  const std::size_t row_bytes = column.row_shape.elements() * size_of(reader.stored);
  const auto fill = [&](void* memory) {
    char* next = static_cast<char*>(memory);
    for (std::string_view bytes : strings) {
      Tensor parsed;
      if (reader.encoding == Encoding::tensor_proto) {
        parsed = parse_tensor(bytes, reader.stored);
        bytes = {static_cast<const char*>(parsed.data()), parsed.byte_size()};
      }
      require(bytes.size() == row_bytes, "it has {} bytes, but a row of {}{} has {}", bytes.size(),
              reader.stored, column.row_shape, row_bytes);
      next += bytes.copy(next, row_bytes);
    }
    normalise_bools(reader.stored, memory, row_bytes * strings.size());
  };
  return convert_numbers(Tensor::build(reader.stored, column.shape(std::ssize(strings)), fill),
                         column.dtype);
}

class ExampleRows final : public RowSource {
 public:
  ExampleRows(const std::vector<Shard>& shards, const std::vector<RecordInput>& inputs, int threads)
      : records_(shards), threads_(threads) {
    Facts& facts = facts_to_fill();
    facts.name = name_of_files(records_.files());
    facts.rows = records_.count();
    require(facts.rows > 0, "{}: it has no records", facts.name);
    for (const DataFile& file : records_.files()) facts.stored_bytes += file.size;
    with_context(place_of(0), [&] {
      const std::vector<std::string> first = records_.read(row_range(0, 1));
      features_ = features_of(first[0]);
      for (const RecordInput& input : inputs) add_input(input, first);
    });
  }

 private:
  void add_input(const RecordInput& input, const std::vector<std::string>& first) {
    const TensorSpec& spec = input.spec;
    const std::string key = input.feature.value_or(spec.name);
    const auto feature = features_.find(key);
    const bool has_strings = feature != features_.end() && feature->second == DType::string;
    const bool falls_back =
        !input.feature && !has_strings && (input.may_take_record || features_.empty());
    FeatureReader& reader = readers_.emplace_back();
    std::vector<DataColumn>& columns = facts_to_fill().columns;
    if (spec.dtype == DType::string && (key.empty() || falls_back)) {
      const std::optional<Shape> row = row_with(spec, 1);
      require(row.has_value(), "a whole record is one string, but input '{}' has shape {}",
              spec.name, spec.shape);
      return columns.push_back({spec.name, spec.dtype, *row});
    }
    if (feature == features_.end()) refuse_missing(key, spec.name);

    reader.request = std::ranges::find(requests_, key, &FeatureRequest::key) - requests_.begin();
    if (reader.request == requests_.size()) requests_.push_back({feature->first, feature->second});
    const Tensor values = decode(first)[reader.request].values;
    const std::int64_t count = values.shape().elements();
    with_context(context(reader, spec.name), [&] {
      if (has_strings && spec.dtype != DType::string && count == 1) {
        columns.push_back(column_of_bytes(values.values<std::string>()[0], spec, reader));
      } else if (values.dtype() == DType::int64 && takes_ids(spec)) {
        reader.encoding = Encoding::ids;
        columns.push_back({spec.name, spec.dtype, Shape(*row_dims(spec))});
      } else {
        reader.encoding = Encoding::list;
        columns.push_back({spec.name, spec.dtype, required_row(spec, count, hint_for(values))});
        convert_numbers(values, spec.dtype);
      }
    });
  }

  [[noreturn]] void refuse_missing(const std::string& key, const std::string& input) const {
    require(!features_.empty(), "it is not a tf.Example with features, so it cannot feed '{}'",
            input);
    std::vector<std::string_view> names;
    for (const auto& [name, dtype] : features_) names.push_back(name);
    // As "label" is for "labels", and "image/encoded" for "images".
    const auto likely = std::ranges::find_if(
        names, [&](std::string_view name) { return name.starts_with(key.substr(0, 4)); });
    fail(Code::not_found, "it has no feature '{}'; choose one of {} as in {}=FILE:{}", key,
         fmt::format("{}", fmt::join(names, ", ")), input,
         likely == names.end() ? names.back() : *likely);
  }

  std::string context(const FeatureReader& reader, const std::string& input) const {
    const std::string_view key = requests_[reader.request].key;
    return fmt::format("feature '{}'", key) + (key == input ? "" : " for input '" + input + "'");
  }

  std::vector<FeatureColumn> decode(const std::vector<std::string>& records) const {
    try {
      return requests_.empty() ? std::vector<FeatureColumn>() : decode_examples(records, requests_);
    } catch (const Error& error) {
      // Its number in the batch would mislead.
      const std::string& message = error.status().message;
      if (!message.starts_with("example ")) throw;
      throw Error(error.code(), message.substr(message.find(": ") + 2));
    }
  }

  Tensor rows_of(const FeatureColumn& feature, const DataColumn& column,
                 const FeatureReader& reader, Images images) const {
    const std::int64_t count = std::ssize(feature.present);
    const std::int64_t length = reader.encoding == Encoding::list ? column.row_shape.elements() : 1;
    for (std::int64_t i = 0; i < count; ++i) {
      require(feature.present[i], "the record lacks it");
      require(feature.length(i) == length || reader.encoding == Encoding::ids,
              "it has {} values, but the first record has {}; pad all records to one length{}",
              feature.length(i), length, hint_for(feature.values));
    }
    if (reader.encoding == Encoding::ids) {
      return padded_ids(feature, column.row_shape[0]).converted(column.dtype);
    }
    if (reader.encoding == Encoding::list) {
      return convert_numbers(feature.values, column.dtype).reshaped(column.shape(count));
    }
    const std::span strings = feature.values.values<std::string>();
    if (reader.encoding != Encoding::image) return rows_of_bytes(strings, column, reader);
    if (images == Images::encoded) return feature.values;
    return decode_images(column, count, threads_, [&](std::int64_t i) { return strings[i]; });
  }

  NamedTensors read_rows(RowNumbers rows, Images images) const override {
    const std::vector<std::string> records = records_.read(rows);
    const std::vector<FeatureColumn> features = decode(records);
    NamedTensors batch;
    for (std::size_t i = 0; i < readers_.size(); ++i) {
      const DataColumn& column = facts().columns[i];
      const FeatureReader& reader = readers_[i];
      batch[column.input] =
          reader.encoding == Encoding::whole_record
              ? Tensor::from(records, column.shape(std::ssize(rows)))
              : with_context(context(reader, column.input), [&] {
                  return rows_of(features[reader.request], column, reader, images);
                });
    }
    return batch;
  }

  std::string place_of(std::int64_t row) const override { return records_.place_of(row); }

  RecordFiles records_;
  int threads_;
  /// Those of the first record. `requests_` refers to their names.
  FeatureTypes features_;
  std::vector<FeatureRequest> requests_;
  /// For each column.
  std::vector<FeatureReader> readers_;
};

}  // namespace

std::unique_ptr<const RowSource> example_rows(const std::vector<Shard>& shards,
                                              const std::vector<RecordInput>& inputs, int threads) {
  return std::make_unique<ExampleRows>(shards, inputs, threads);
}

}  // namespace troupe
