#pragma once

#include <mutex>

#include "devices/plan/compile/program_template.hpp"
#include "messages/core/memory_budget.hpp"
#include "messages/support/lru_cache.hpp"

namespace troupe {

/// One graph's latest programs, and the templates that they came from. Any thread may use it.
class ProgramCache final : public MemoryBudget::Cache {
 public:
  using TemplatePtr = std::shared_ptr<ProgramTemplate>;

  /// For a function and all its bodies together.
  static constexpr std::size_t max_bytes = std::size_t{16} << 20;
  static constexpr std::size_t max_programs = 64;
  static constexpr std::size_t max_templates = 64;
  /// So many of each kind stay, however large they are.
  static constexpr std::size_t min_entries = 4;

  /// `total` counts the bytes of all caches that share the limit.
  explicit ProgramCache(std::shared_ptr<std::atomic<std::size_t>> total)
      : total_(std::move(total)) {}
  ProgramCache(const ProgramCache&) = delete;
  ProgramCache& operator=(const ProgramCache&) = delete;
  ~ProgramCache() override { drop(); }

  /// Null if it has none.
  ProgramPtr find(const JitFunction::Key& key);
  void add(JitFunction::Key key, ProgramPtr program);

  /// The most recently used first.
  std::vector<TemplatePtr> templates_for(const Fingerprint& outline);
  /// One that it has already counts as used.
  void add(const Fingerprint& outline, const TemplatePtr& added);

  void drop() override;

 private:
  struct KeyHash {
    std::size_t operator()(const JitFunction::Key& key) const;
  };
  /// An entry's cost is its size in bytes.
  using Programs = LruCache<JitFunction::Key, ProgramPtr, KeyHash>;
  using Templates = LruCache<TemplatePtr, Fingerprint>;

  /// Moves surplus entries to `evicted`, which the caller frees after it has released the lock.
  template <class Lru>
  void trim(Lru& cache, std::size_t max_count, typename Lru::Entries& evicted);

  std::shared_ptr<std::atomic<std::size_t>> total_;
  std::mutex mutex_;
  Programs programs_;
  Templates templates_;
};

}  // namespace troupe
