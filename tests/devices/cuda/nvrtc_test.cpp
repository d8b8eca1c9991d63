// The real NVRTC, which needs no GPU.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "devices/cuda/codegen/nvrtc.hpp"

#include "devices/cuda/codegen/chain_source.hpp"
#include "devices/ops/math/elementwise_table.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/core/dtypes.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

using cuda::Chain;
using enum DType;

constexpr std::array dtypes{float32, float16, bfloat16, float64, boolean, int8,  int16,
                            int32,   int64,   uint8,    uint16,  uint32,  uint64};

bool has_formula_for(const ElementwiseOp& entry, DType dtype) {
  const OpSchema::AttributeSpec* type = definition_of(entry.op).find_attribute("T");
  if (type == nullptr) return dtype == boolean;
  // The schemas allow integers here, as TensorFlow's do, but there is no kernel.
  if (entry.formula == Formula::reciprocal && !is_floating(dtype)) return false;
  return std::ranges::count(type->allowed_dtypes, dtype) > 0 && !is_special(entry.formula);
}

/// Every formula that takes `dtype`, a cast to every other, and a select.
Chain everything_for(DType dtype, const Shape& shape) {
  Chain chain{{{dtype, whole(shape)}, {dtype, broadcast({shape[0], 1}, shape)}}};
  const auto add = [&](const Chain::Step& step) {
    chain.results.push_back(chain.registers());
    chain.steps.push_back(step);
  };
  for (const DType to : dtypes) add({Chain::Kind::cast, to});
  add({Chain::Kind::select, dtype, {chain.results[4], 0, 1}});
  add({Chain::Kind::formula, dtype, {0, 1}, Formula::at_least});
  for (const ElementwiseOp& entry : elementwise_table()) {
    if (!has_formula_for(entry, dtype)) continue;
    add({Chain::Kind::formula,
         gives_bool(entry.formula) ? boolean : dtype,
         {0, 1},
         entry.formula,
         0.5F});
  }
  return chain;
}

bool compiles(const Chain& chain, const Shape& shape, int architecture) {
  const std::string source = cuda::ChainSource::of(chain, shape.elements()).text;
  return cuda::compile_source(source, architecture).starts_with("\177ELF");
}

TEST_CASE("every formula and cast compiles for an H100, in every dtype") {
  for (const DType dtype : dtypes) {
    INFO(to_string(dtype));
    CHECK(compiles(everything_for(dtype, {3, 5}), {3, 5}, 90));
  }
}

TEST_CASE("chains whose threads take several elements compile, for old GPUs too") {
  const Shape shape{512, 128};
  for (const DType dtype : {float32, float16, bfloat16, boolean}) {
    Chain chain = everything_for(dtype, shape);
    chain.results = {chain.results[1], chain.results[2], chain.results[dtypes.size()]};
    CHECK(cuda::ChainSource::of(chain, shape.elements()).width == (dtype == float32 ? 4 : 8));
    CHECK(compiles(chain, shape, dtype == float16 ? 75 : 90));
  }
}

TEST_CASE("a failure quotes the compiler") {
  CHECK_ERROR(cuda::compile_source("int x = missing;", 90), internal, "\"missing\" is undefined");
}

}  // namespace
}  // namespace troupe::test
