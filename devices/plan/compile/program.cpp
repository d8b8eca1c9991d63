#include "devices/plan/compile/program.hpp"

#include <algorithm>
#include <functional>
#include <list>

#include "devices/ops/support/cancellation.hpp"
#include "devices/ops/support/rows.hpp"
#include "devices/plan/compile/program_cache.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// Two keys can share a template only if this fingerprint is equal.
Fingerprint template_key_of(const JitFunction::Key& key) {
  Fingerprinter template_key;
  for (const auto& [type, constant_id, shape_constant] : key) {
    template_key.add(constant_id);
    template_key.add(type.dtype);
    template_key.add(
        static_cast<std::int8_t>(shape_constant ? -1 - type.shape.rank() : type.shape.rank()));
    for (const std::int64_t size : type.shape) {
      template_key.add(static_cast<std::int8_t>(std::min<std::int64_t>(size, 2)));
    }
  }
  return template_key.finish();
}

/// Keeps the most recent template, and those that were built for the most similar sizes. A model
/// that pins a size needs a template for each value, and trying them all would take longer than a
/// build.
std::vector<ProgramCache::TemplatePtr> best_candidates(
    std::vector<ProgramCache::TemplatePtr> templates, std::span<const Operand> parameters) {
  constexpr std::size_t max_tries = 4;
  if (templates.size() <= max_tries) return templates;
  std::ranges::stable_sort(templates.begin() + 1, templates.end(), std::greater(),
                           [&](const auto& each) { return each->count_equal_sizes(parameters); });
  templates.resize(max_tries);
  return templates;
}

}  // namespace

JitFunction::JitFunction(std::string name, Graph graph, Placement placement, Nesting nesting)
    : name_(std::move(name)),
      graph_(std::move(graph)),
      placement_(std::move(placement)),
      nesting_(std::move(nesting)),
      cache_(std::make_shared<ProgramCache>(nesting_.cached_bytes)) {}

ProgramPtr JitFunction::find(const Key& key) {
  return cache_->find(key);
}

ProgramPtr JitFunction::find_or_build(Key key, std::span<const Tensor> arguments,
                                      bool collects_graphs) {
  if (ProgramPtr found = find(key)) return found;
  const std::scoped_lock one_at_a_time(building_);
  if (ProgramPtr found = find(key)) return found;
  ProgramPtr program = build(key, arguments, collects_graphs);
  cache_->add(std::move(key), program);
  return program;
}

ProgramPtr JitFunction::build(const Key& key, std::span<const Tensor> arguments,
                              bool collects_graphs) {
  // Passes would mistake a cancellation for an error in the graph, and a template outlives the step
  // that builds it.
  const CancelScope uncancellable(nullptr);
  std::vector<Operand> parameters;
  parameters.reserve(key.size());
  // The program outlasts the call, and the caller may overwrite memory that it has lent.
  std::list<Tensor> shapes;
  for (std::size_t i = 0; i < key.size(); ++i) {
    const Tensor* known = key[i].constant_id != 0 ? &arguments[i] : nullptr;
    if (key[i].shape_constant) {
      known = &shapes.emplace_back(TensorBuilder::copy_of(arguments[i]).tensor);
    }
    parameters.push_back({key[i].type, known});
  }
  const Fingerprint template_key = template_key_of(key);
  // Only a full build can list the graphs.
  if (!collects_graphs) {
    for (const auto& candidate : best_candidates(cache_->templates_for(template_key), parameters)) {
      ProgramPtr program;
      // If the shapes are invalid, the full build below reports why.
      catch_status([&] { program = candidate->resize(parameters); });
      if (!program) continue;
      cache_->add(template_key, candidate);
      return program;
    }
  }
  MemoryBudget::add_cache(cache_);
  const auto built = std::make_shared<ProgramTemplate>(
      ProgramTemplate::Source{name_, graph_, placement_, nesting_}, key, parameters,
      collects_graphs);
  if (built->is_resizable()) cache_->add(template_key, built);
  return built->take_first();
}

}  // namespace troupe
