#include <dlpack/dlpack.h>

#include <cstring>

#include "tests/support/test_ops.hpp"

namespace troupe::test {
namespace {

TEST_CASE("a caller's buffer is used in place, and released once") {
  alignas(64) const std::array<float, 7> data{0, 1, 1, 1, 0, 1, -1};
  int releases = 0;
  const Context context;
  const Function scale = Model(context, SavedModel(fixture("models/basics"))).signature("scale");
  {
    // One element past a cache line.
    const Tensor x = Tensor::borrow(&data[1], DType::float32, {2, 3}, [&] { ++releases; });
    const NamedTensors first = scale({{"x", x}, {"offset", Tensor::scalar(0.0F)}});
    CHECK(first.at("x").data() == &data[1]);
    CHECK_SAME(first.at("y"), floats({2, 4, 6, 0, 4, -6}, {2, 3}));
    const NamedTensors second = scale({{"x", first.at("y")}, {"offset", Tensor::scalar(0.0F)}});
    CHECK(second.at("x").data() == first.at("y").data());
    CHECK(reshape(context.tensor(x, "CPU"), {6}, "CPU").get().data() == &data[1]);
    CHECK(releases == 0);
  }
  CHECK(releases == 1);
}

TEST_CASE("a misaligned buffer is copied, and a bad one refused, and both are released") {
  alignas(8) std::array<char, 9> bytes{};
  const double value = 2.5;
  std::memcpy(&bytes[1], &value, sizeof value);
  int releases = 0;
  const auto release = [&] { ++releases; };
  const Tensor copy = Tensor::borrow(&bytes[1], DType::float64, {}, release);
  CHECK(releases == 1);
  CHECK_SAME(copy, Tensor::scalar(2.5));
  CHECK_ERROR(Tensor::borrow(nullptr, DType::float64, {1}, release), invalid_argument, "null");
  CHECK_ERROR(Tensor::borrow(&value, DType::string, {}, release), invalid_argument, "string");
  CHECK(releases == 3);
}

TEST_CASE("any bytes pass through eager ops, variables and functions as strings") {
  const Tensor texts = Tensor::from(std::vector<std::string>{"", std::string("a\0b", 3), "\xff"});
  const Context context;
  const Variable v = context.variable(texts, "CPU");
  const GraphFunction f = context.trace("f", [&] { return reshape(v, {1, 3}); });
  CHECK_SAME(reshape(f({}, {.device = "CPU"})[0], {3}).get(), texts);
}

TEST_CASE("a tensor goes out through DLPack and comes back without a copy") {
  for (const Tensor& tensor : {noise({2, 3}), Tensor{true, false}, Tensor::scalar(7L), ints({})}) {
    DLManagedTensor* managed = to_dlpack(tensor);
    CHECK(managed->dl_tensor.ndim == tensor.shape().rank());
    CHECK(managed->dl_tensor.dtype.bits == size_of(tensor.dtype()) * 8);
    REQUIRE(managed->dl_tensor.strides != nullptr);
    if (tensor.shape().rank() == 2) {
      CHECK(Ints(managed->dl_tensor.strides, managed->dl_tensor.strides + 2) == Ints{3, 1});
    }
    const Tensor back = from_dlpack(managed);
    CHECK(back.data() == tensor.data());
    CHECK_SAME(back, tensor);
  }
  CHECK_ERROR(to_dlpack(Tensor::scalar(std::string())), invalid_argument, "string");
}

TEST_CASE("another library's DLPack tensor is read by its strides, and deleted once") {
  std::array<std::int32_t, 7> data{9, 1, 2, 3, 4, 5, 6};
  std::array<std::int64_t, 2> shape{3, 2};
  std::array<std::int64_t, 2> strides{1, 3};
  int deletions = 0;
  DLManagedTensor managed{
      {data.data(), {kDLCPU, 0}, 2, {kDLInt, 32, 1}, shape.data(), strides.data(), 4},
      &deletions,
      [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  CHECK_SAME(from_dlpack(&managed), ints({1, 4, 2, 5, 3, 6}, {3, 2}));
  strides = {2, 1};
  CHECK(from_dlpack(&managed).data() == &data[1]);
  managed.dl_tensor.dtype.lanes = 4;
  CHECK_ERROR(from_dlpack(&managed), unimplemented, "4 lanes");
  managed.dl_tensor.dtype.lanes = 1;
  managed.dl_tensor.device.device_type = kDLCUDA;
  CHECK_ERROR(from_dlpack(&managed), unimplemented, "not host memory");
  CHECK(deletions == 4);
}

}  // namespace
}  // namespace troupe::test
