#include "tests/fuzz/targets.hpp"

#include "messages/core/memory_budget.hpp"

namespace troupe::test {

const std::vector<FuzzTarget>& fuzz_targets() {
  static const std::vector<FuzzTarget> all = [] {
    std::vector<FuzzTarget> targets;
    for (const auto& more :
         {link_targets(), codec_targets(), file_targets(), image_targets(), data_targets()}) {
      targets.insert(targets.end(), more.begin(), more.end());
    }
    return targets;
  }();
  return all;
}

Status run_target(const FuzzTarget& target, std::string_view input) {
  // A few valid bytes can declare a tensor of gigabytes, which would only slow the search.
  const auto budget = std::make_shared<MemoryBudget>(std::size_t{4} << 20);
  const MemoryBudget::Scope charged(budget);
  Status status = catch_status([&] { target.decode(input); });
  if (budget->used() != 0) return {Code::internal, "a tensor has outlived its decoder"};
  return status;
}

}  // namespace troupe::test
