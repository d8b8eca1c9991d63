#include <cmath>

#include "messages/core/buffer.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

TEST_CASE("a tensor's buffer is aligned, and its views share it") {
  const Tensor matrix = floats({1, 2, 3, 4, 5, 6}, {3, 2});
  CHECK(reinterpret_cast<std::uintptr_t>(matrix.data()) % 64 == 0);
  CHECK(matrix.reshaped({6}).data() == matrix.data());
  CHECK(matrix.rows(1, 2).values<float>().data() == &matrix.values<float>()[2]);
  CHECK_SAME(matrix.rows(1, 2), floats({3, 4, 5, 6}, {2, 2}));
  CHECK_SAME(matrix.rows(3, 0), floats({}, {0, 2}));
}

TEST_CASE("a tensor refuses what does not fit it") {
  const Tensor vector = floats({1, 2, 3});
  CHECK_ERROR(vector.values<int>(), invalid_argument, "holds float32, not int32");
  CHECK_ERROR(vector.reshaped({2, 2}), invalid_argument, "3 elements do not fit shape [2,2]");
  CHECK_ERROR(vector.rows(2, 2), invalid_argument, "has no 2 rows");
  CHECK_ERROR(floats({1}, {2}), invalid_argument, "do not fit");
}

TEST_CASE("floats convert to floats, and integers to integers that can hold them") {
  CHECK_SAME(Tensor::scalar(0.1).converted(DType::float32), Tensor::scalar(0.1F));
  CHECK_SAME(Tensor::scalar(std::int64_t{-7}).converted(DType::int32), Tensor::scalar(-7));
  CHECK_ERROR(Tensor::scalar(256).converted(DType::uint8), invalid_argument, "256 does not fit");
  CHECK_ERROR(Tensor::scalar(-1).converted(DType::uint64), invalid_argument, "-1 does not fit");
  CHECK_ERROR(floats({1}).converted(DType::int32), invalid_argument, "expected int32, got float32");
}

TEST_CASE("a finite float does not convert to an infinite one") {
  CHECK_ERROR((Tensor{1.0, 1e300}.converted(DType::float32)), invalid_argument, "1e+300 does not");
  CHECK_ERROR(floats({-7e4}).converted(DType::float16), invalid_argument, "does not fit float16");
  CHECK_ERROR(floats({7e4}).converted(DType::bfloat16).converted(DType::float16), invalid_argument,
              "does not fit float16");
  const Tensor parts{0.0, 1e39};
  CHECK_ERROR(Tensor::borrow(parts.data(), DType::complex128, {}, {}).converted(DType::complex64),
              invalid_argument, "does not fit complex64");
  CHECK_SAME((Tensor{double{INFINITY}, double{NAN}, 1e-300}.converted(DType::float32)),
             floats({INFINITY, NAN, 0}));
}

TEST_CASE("a tensor prints in nested brackets, without the middle of long axes") {
  CHECK(to_string(floats({1, 2.5, 3, 4}, {2, 2})) == "[[1 2.5]\n [3 4]]");
  CHECK(to_string(Tensor::scalar(std::string("a\n"))) == "\"a\\n\"");
  CHECK(to_string(ints(std::vector(1001, 7))) == "[7 7 7 ... 7 7 7]");
  CHECK(to_string(floats({}, {2, 0})) == "[]");
}

TEST_CASE("a shape refuses sizes that would overflow") {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  CHECK_ERROR(Shape({2, -1}), invalid_argument, "cannot be -1");
  CHECK_ERROR(Shape({huge, huge}), invalid_argument, "too many elements");
  CHECK_ERROR(Shape({huge, 0, huge}), invalid_argument, "too many elements");
  CHECK_ERROR(Shape(std::vector<std::int64_t>(13, 1)), unimplemented, "at most 12 dimensions");
}

TEST_CASE("a partial shape admits any size where it is open") {
  const PartialShape rows{std::vector<std::int64_t>{-1, 3}};
  CHECK(to_string(rows) == "[?,3]");
  CHECK(rows.admits({0, 3}));
  CHECK_FALSE(rows.admits({2, 4}));
  CHECK_FALSE(rows.admits({3}));
  CHECK(PartialShape().admits({1, 2}));
}

}  // namespace
}  // namespace troupe::test
