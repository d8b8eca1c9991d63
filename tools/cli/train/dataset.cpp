#include "train/dataset.hpp"

#include <fmt/core.h>

#include "support/specs.hpp"

namespace troupe::cli {
namespace {

std::vector<DataSource> sources_of(const Bindings& files) {
  std::vector<DataSource> sources;
  for (const Binding& binding : files) sources.push_back({binding.key, binding.file});
  return sources;
}

/// Evaluation reads its rows in order, so it gains little from holding them in memory.
DatasetOptions options_for(const Signature& signature) {
  return is_stateful(signature) ? DatasetOptions() : DatasetOptions{.memory_bytes = 32 << 20U};
}

}  // namespace

Dataset::Dataset(const Bindings& files, const Signature& signature)
    : troupe::Dataset(sources_of(files), signature, options_for(signature)) {}

void Dataset::require_classes_of(const Dataset& other) const {
  const auto [own, others] = std::ranges::mismatch(classes(), other.classes());
  if (own == classes().end() || other.classes().empty()) return;
  throw Error(Code::invalid_argument,
              fmt::format("label {} is '{}' in --eval, but {} in --data; give both folders the "
                          "same subfolders, even if some are empty",
                          own - classes().begin(), *own,
                          others == other.classes().end() ? "no class" : "'" + *others + "'"));
}

}  // namespace troupe::cli
