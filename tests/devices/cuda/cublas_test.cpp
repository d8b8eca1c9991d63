#include <random>

#include "tests/devices/cuda/compare_with_cpu.hpp"

namespace troupe::test {
namespace {

TEST_CASE_FIXTURE(CompareWithCpu, "cuBLASLt takes TensorFlow's matmul cases") {
  CHECK(check_op_cases({"MatMul", "BatchMatMul", "BatchMatMulV2"}) == Names());
}

TEST_CASE_FIXTURE(CompareWithCpu, "the GPU's batched matmuls broadcast and transpose") {
  const std::vector<std::pair<Shape, Shape>> batches{
      {{}, {}},      {{6}, {6}}, {{2, 3}, {2, 1}}, {{2, 1}, {3}},
      {{2, 3}, {3}}, {{5}, {}},  {{}, {5}},        {{17, 1, 2}, {18, 2}}};
  const auto matrices = [&](Shape batch, int rows, int columns, bool adjoint) {
    batch.push_back(adjoint ? columns : rows);
    batch.push_back(adjoint ? rows : columns);
    return fed(batch);
  };
  for (const DType each : float_dtypes) {
    for (const auto& [x, y] : batches) {
      for (int turns = 0; turns < 4; ++turns) {
        INFO(to_string(each), " ", to_string(x), " by ", to_string(y), ", turns ", turns);
        restart(each);
        const bool adj_x = turns % 2 == 1;
        const bool adj_y = turns / 2 == 1;
        check(op("BatchMatMulV2", {matrices(x, 7, 24, adj_x), matrices(y, 24, 5, adj_y)},
                 {{"adj_x", adj_x}, {"adj_y", adj_y}}),
              {"BatchMatMulV2"});
      }
    }
  }
}

TEST_CASE_FIXTURE(CompareWithCpu, "the GPU takes any Einsum that is a matmul") {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    // A label belongs to all three arrays, or to all but one.
    std::array<std::string, 3> labels;
    std::map<char, std::int64_t> extents;
    for (const char label : std::string_view("abcdef").substr(random() % 5)) {
      const std::size_t lacking = random() % 4;
      for (std::size_t i = 0; i < 3; ++i) labels.at(i).append(i == lacking ? 0 : 1, label);
      extents[label] = static_cast<std::int64_t>(1 + (random() % 5));
    }
    for (std::string& each : labels) std::ranges::shuffle(each, random);
    const std::string equation = fmt::format("{},{}->{}", labels[0], labels[1], labels[2]);
    INFO(equation, " with ", fmt::format("{}", extents));
    restart(float_dtypes.at(round % 3));
    std::array<Shape, 2> shapes;
    for (std::size_t i = 0; i < 2; ++i) {
      for (const char label : labels.at(i)) shapes.at(i).push_back(extents[label]);
    }
    const Value x = fed(shapes[0]);
    const Value y = round % 2 == 0 ? fed(shapes[1]) : weights(shapes[1]);
    const auto& [left, right, out] = labels;
    // A dense layer replaces the last label of its input by the other one of its weights.
    const bool is_dense = left.size() > 1 && right.size() == 2 && out.size() == left.size() &&
                          out.starts_with(left.substr(0, left.size() - 1)) && out != left &&
                          std::ranges::is_permutation(right, std::array{left.back(), out.back()});
    check(op("Einsum", {x, y}, {{"equation", equation}}), {is_dense ? "BatchMatMulV2" : "Einsum"});
  }
}

TEST_CASE_FIXTURE(CompareWithCpu, "a diagonal, or a sum over one operand, is left to the host") {
  for (const std::string equation : {"ii,ij->j", "ij,jk->k", "ij,jk->iik"}) {
    restart(DType::float32);
    check(op("Einsum", {fed({3, 3}), fed({3, 3})}, {{"equation", equation}}),
          {"Einsum on the host"});
  }
}

TEST_CASE_FIXTURE(CompareWithCpu, "a matmul fuses a bias, a residual and an activation") {
  for (const DType each : float_dtypes) {
    for (const std::int64_t columns : {1, 7, 16}) {
      for (int parts = 0; parts < 12; ++parts) {
        INFO(to_string(each), ", ", columns, " columns, parts ", parts);
        restart(each);
        Value y = op("BatchMatMulV2", {fed({2, 5, 24}), fed({24, columns}, 0.25)});
        if (parts % 2 == 1) y = op("BiasAdd", {y, fed({columns})});
        if (parts / 2 % 2 == 1) y = op("AddV2", {fed({2, 5, columns}, 8), y});
        if (parts >= 4) y = op(parts < 8 ? "Relu" : "Relu6", {y});
        check(y, {"BatchMatMulV2"}, 4);
      }
    }
  }
}

TEST_CASE_FIXTURE(CompareWithCpu, "TROUPE_FUSION=off keeps the GPU's ops apart") {
  const ScopedEnv setting("TROUPE_FUSION", "off");
  check(op("Relu", {op("MatMul", {fed({3, 4}), fed({4, 5})})}), {"MatMul", "Relu"});
}

TEST_CASE_FIXTURE(CompareWithCpu, "a matmul rounds to TF32 only if it is asked to") {
  check_tf32_is_a_choice(op("MatMul", {fed({128, 256}), fed({256, 128})}));
}

}  // namespace
}  // namespace troupe::test
