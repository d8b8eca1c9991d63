#include <limits>

#include "devices/common/buffer_pool.hpp"
#include "tests/support/check.hpp"
#include "tests/support/large_kernels.hpp"

namespace troupe::test {
namespace {

TEST_CASE("the CPU's kernels are right on large tensors, with any number of threads") {
  for (const int threads : {1, 3}) {
    GraphRunner runner(threads);
    check_large_elementwise(runner);
    check_large_reductions(runner);
    check_large_rearrangements(runner);
    check_large_product(runner);
  }
}

TEST_CASE("a sum's rounding does not depend on the number of threads") {
  const std::vector inputs{noise({1'000'003}), Tensor::scalar(0)};
  CHECK_SAME(GraphRunner(1).op("Sum", inputs), GraphRunner(3).op("Sum", inputs));
}

TEST_CASE("an error on any of a kernel's threads is the call's error") {
  std::vector<std::int64_t> picks(100'000);
  picks.back() = 9;
  const std::vector inputs{noise({9, 16}), Tensor::from(picks, {100'000}), Tensor::scalar(0)};
  CHECK_ERROR(GraphRunner(3).op("GatherV2", inputs), invalid_argument, "index 9 is not in [0, 9)");
}

#ifdef __x86_64__
TEST_CASE("kernels flush subnormals, and leave their caller's thread as it was") {
  const volatile float tiny = std::numeric_limits<float>::min();
  CHECK_SAME(GraphRunner().op("Mul", {floats({tiny}), floats({0.5})}), floats({0}));
  CHECK(tiny / 2 > 0);
}
#endif

TEST_CASE("the buffer pool reuses a large buffer, but only once it is free") {
  const auto pool = std::make_shared<BufferPool>();
  auto first = pool->allocate(1 << 20);
  const void* memory = first->data();
  const auto second = pool->allocate(1 << 20);
  CHECK(second->data() != memory);
  first.reset();
  CHECK(pool->allocate(1 << 20)->data() == memory);
}

}  // namespace
}  // namespace troupe::test
