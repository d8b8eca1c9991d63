// TFRecord files, and the rows that their examples become.

#include <fstream>

#include "messages/codecs/tensor_codec.hpp"
#include "runtime/data/example_rows.hpp"
#include "runtime/data/record_files.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/check.hpp"
#include "tests/support/records.hpp"

namespace troupe::test {
namespace {

Shard shard_with(std::string_view bytes) {
  static const Scratch scratch;
  const std::filesystem::path file = scratch / "a.tfrecord";
  std::filesystem::remove(file);
  std::ofstream(file, std::ios::binary) << bytes;
  return {DataFile::at(file), DataFormat::records};
}

/// The selector chooses the density of the index, and whether the file may be only sampled.
void decode_tfrecord(std::string_view input) {
  const std::size_t selector = take_selector(input);
  const RecordFiles files({shard_with(input)}, selector / 2, selector % 2 == 0 ? INT64_MAX : 0);
  std::string written;
  for (const std::string& record : files.read(row_range(0, files.count()))) {
    written += framed_record(record);
  }
  ensure(written == input, "the records that were read are not those of the file");
}

Corpus sample_tfrecords() {
  const std::string even = framed_record("ab") + framed_record("cd") + framed_record("ef");
  const std::string uneven = even + framed_record("") + framed_record("a longer one");
  return {'\0' + uneven, '\1' + even, '\x21' + uneven};
}

/// For each encoding, an input and an example that feeds it.
const std::vector<std::pair<TensorSpec, std::string>>& sample_features() {
  const auto input = [](DType dtype, std::vector<std::int64_t> dims) {
    return TensorSpec{"x", dtype, PartialShape{std::move(dims)}};
  };
  const auto image = [] {
    const std::vector targets = image_targets();
    return std::ranges::find(targets, "bmp", &FuzzTarget::name)->seeds()[0].substr(1);
  };
  static const std::vector<std::pair<TensorSpec, std::string>> features{
      {input(DType::string, {-1}), example_with(1, "some text")},
      {input(DType::float16, {-1, -1, 2}), example_with(2, std::string(32, '\1'))},
      {input(DType::int32, {-1, 12}), example_with(3, "\x81\x7f\5\6\7\1\2\3\4")},
      {input(DType::boolean, {-1, 4}), example_with(3, std::string(4, '\1'))},
      {input(DType::float32, {-1, -1}), example_with(1, std::string(32, 'r'))},
      {input(DType::float32, {-1, 6}),
       example_with(1, serialize_tensor(noise({2, 3}), StringEncoding::listed))},
      {input(DType::uint8, {-1, 4, 5, 3}), example_with(1, image())}};
  return features;
}

/// The input gets valid checksums, which a mutation of a file never has. It is the first record,
/// which decides the encoding, or comes after a valid one.
void decode_example_rows(std::string_view input) {
  const std::size_t selector = take_selector(input);
  const auto& [spec, valid] = sample_features()[selector / 2 % sample_features().size()];
  const Shard shard =
      shard_with(framed_record(selector % 2 == 0 ? input : valid) + framed_record(input));
  const auto source = example_rows({shard}, {{spec}}, 1);
  const Tensor rows = source->read(row_range(0, 2), Images::decoded).at("x");
  ensure(rows.dtype() == spec.dtype && spec.shape.admits(rows.shape()) && rows.shape()[0] == 2,
         "the rows do not fit their input");
}

Corpus sample_example_rows() {
  Corpus corpus;
  for (std::size_t i = 0; i < 2 * sample_features().size(); ++i) {
    corpus.push_back(static_cast<char>(i) + sample_features()[i / 2].second);
  }
  return corpus;
}

}  // namespace

std::vector<FuzzTarget> data_targets() {
  // Checksums reject nearly all damage to a file.
  return {{"tfrecord", decode_tfrecord, sample_tfrecords, 400, 100},
          {"example_rows", decode_example_rows, sample_example_rows, 1000}};
}

}  // namespace troupe::test
