#include <fstream>
#include <future>
#include <troupe/dataset.hpp>
#include <troupe/files.hpp>

#include "runtime/data/record_files.hpp"
#include "tests/support/check.hpp"
#include "tests/support/records.hpp"

namespace troupe::test {
namespace {

Dataset dataset_of(const std::string& path, DType dtype, std::int64_t memory_bytes) {
  return {{{"x", path}}, {.name = "train", .inputs = {{"x", dtype}}}, {memory_bytes}};
}

TEST_CASE("shards of any dtype give the same rows from disk as from memory, on any thread") {
  const Scratch scratch;
  const Tensor all = noise({30, 2, 3});
  save_tensor(scratch / "1.npy", all.rows(0, 9));
  save_tensor(scratch / "2.npy", all.rows(9, 1).converted(DType::float64));
  save_tensors(scratch / "3.npz", {{"x", all.rows(10, 20)}, {"y", all}});
  const Dataset loaded = dataset_of(scratch / "", DType::float32, 1000);
  const Dataset streamed = dataset_of(scratch / "", DType::float32, 0);
  CHECK_SAME(streamed.slice(0, 30).at("x"), all);
  CHECK(streamed.digests() == loaded.digests());
  const std::vector rows = RowOrder(30, 1).rows_at(0, 100);
  auto other = std::async(std::launch::async, [&] { return streamed.gather(rows); });
  CHECK_SAME(streamed.gather(rows).at("x"), loaded.gather(rows).at("x"));
  CHECK_SAME(other.get().at("x"), loaded.gather(rows).at("x"));
  CHECK(streamed.gather({}).at("x").shape() == Shape{0, 2, 3});
  CHECK_ERROR(streamed.slice(29, 2), invalid_argument, "not within the 30 rows");
}

TEST_CASE("shards of strings may have different widths") {
  const Scratch scratch;
  const Tensor all = Tensor::from(std::vector<std::string>{"a", "", "longer", "bc"});
  save_tensor(scratch / "1.npy", all.rows(0, 2));
  save_tensor(scratch / "2.npy", all.rows(2, 2));
  CHECK_SAME(dataset_of(scratch / "*", DType::string, 0).slice(1, 3).at("x"), all.rows(1, 3));
}

TEST_CASE("a streamed array names the row that does not fit, and is checked for its size") {
  const Scratch scratch;
  save_tensor(scratch / "a.npy", ints({1, 2, 300, 4}));
  CHECK_ERROR(dataset_of(scratch / "a.npy", DType::uint8, 0).slice(0, 4), invalid_argument,
              "a.npy: row 2: the value 300 does not fit uint8");
  std::filesystem::resize_file(scratch / "a.npy", file_size(scratch / "a.npy") - 1);
  CHECK_ERROR(dataset_of(scratch / "a.npy", DType::int32, 0), data_loss, "a.npy: it is cut short");
}

TEST_CASE("records of any size are found through an index of any density") {
  const Scratch scratch;
  // The first length starts as a gzip file does. Others exceed the blocks that are scanned.
  std::vector<std::string> records{std::string(0x8b1f, 'a'), "", std::string(300'000, 'b')};
  for (int i = 0; i < 200; ++i) records.emplace_back(i % 50 == 0 ? 70'000 : i * 31, i);
  std::string bytes;
  for (const std::string& record : records) bytes += framed_record(record);
  const std::size_t offset = bytes.size();
  bytes += framed_record(std::string(300'000, 'c'));
  bytes[offset + 20] = 'd';
  std::ofstream(scratch / "a", std::ios::binary) << bytes;

  for (const std::int64_t max_offsets : {0, 20, 1000}) {
    const RecordFiles files({Shard::open(scratch / "a")}, max_offsets);
    REQUIRE(files.count() == 204);
    const std::vector rows = RowOrder(203, 1).rows_at(0, 203);
    const std::vector read = files.read(rows);
    CHECK(std::ranges::equal(read, rows, {}, {}, [&](std::int64_t row) { return records[row]; }));
    CHECK(files.place_of(203).ends_with("a: record 203 at offset " + std::to_string(offset)));
  }
  const Dataset whole = dataset_of(scratch / "a", DType::string, 0);
  CHECK_SAME(whole.slice(0, 203).at("x"), Tensor::from(records));
  CHECK_ERROR(whole.slice(200, 4), data_loss, "record 203 at offset " + std::to_string(offset));
}

TEST_CASE("a file whose records seem to have one size is scanned only if a read fails") {
  const Scratch scratch;
  std::vector<std::string> records;
  for (int i = 0; i < 1000; ++i) records.push_back(std::to_string(1000 + i) + std::string(20, ' '));
  const auto sampled = [&](std::optional<std::size_t> damaged = {}) {
    std::string bytes;
    for (const std::string& record : records) bytes += framed_record(record);
    if (damaged) ++bytes[*damaged];
    std::ofstream(scratch / "a", std::ios::binary) << bytes;
    return RecordFiles({Shard::open(scratch / "a")}, 100, 0);
  };
  const std::vector all = row_range(0, 1000);
  CHECK(sampled().read(all) == records);

  const RecordFiles damaged = sampled(5 * 40);
  CHECK(damaged.read(row_range(6, 1))[0] == records[6]);
  CHECK_ERROR(damaged.read(all), data_loss, "its length fails its checksum");
  CHECK(damaged.place_of(5).ends_with("a: record 5 at offset 200"));

  // No sample is between these two, whose sizes cancel out.
  records[3] += 'x';
  records[7].pop_back();
  CHECK(sampled().read(all) == records);

  records[7] += std::string(40, 'y');
  CHECK_ERROR(sampled().read(all), data_loss, "seemed to have 1001 records of one size");

  // This shifts the later records off the samples.
  records[3] += std::string(20, 'x');
  records[900] += std::string(20, 'x');
  CHECK(sampled().read(all) == records);
}

TEST_CASE("sequences of ids are padded to their input's length, and never cut") {
  const Scratch scratch;
  std::ofstream file(scratch / "a", std::ios::binary);
  for (const char* ids : {"\7", "", "\1\2\3"}) file << framed_record(example_with(3, ids));
  file.close();
  const auto rows = [&](DType dtype, std::int64_t length) {
    const TensorSpec input{"x", dtype, PartialShape{std::vector<std::int64_t>{-1, length}}};
    return Dataset({{"x", scratch / "a"}}, {.inputs = {input}}).slice(0, 3).at("x");
  };
  CHECK_SAME(rows(DType::int32, 3), ints({7, 0, 0, 0, 0, 0, 1, 2, 3}).reshaped({3, 3}));
  CHECK_ERROR(rows(DType::int64, 2), invalid_argument, "3 values, but the input takes 2 at most");
  CHECK_ERROR(rows(DType::int32, -1), invalid_argument, "ids are padded for an input such as");
  CHECK_ERROR(rows(DType::float32, 3), invalid_argument, "ids are padded for an input such as");
}

TEST_CASE("arrays of integers and bools feed inputs of other kinds") {
  const Scratch scratch;
  const Tensor numbers = ints({0, 1, 1});
  const Tensor floats = Tensor::from(std::vector<float>{0, 1, 1});
  save_tensor(scratch / "a.npy", numbers);
  for (const std::int64_t memory : {0, 1000}) {
    CHECK_SAME(dataset_of(scratch / "a.npy", DType::float32, memory).slice(0, 3).at("x"), floats);
    save_tensor(scratch / "b.npy",
                dataset_of(scratch / "a.npy", DType::boolean, memory).slice(0, 3).at("x"));
    CHECK_SAME(dataset_of(scratch / "b.npy", DType::int32, memory).slice(0, 3).at("x"), numbers);
  }
}

}  // namespace
}  // namespace troupe::test
