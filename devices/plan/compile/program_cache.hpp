#pragma once

#include <list>
#include <mutex>

#include "devices/plan/compile/program_template.hpp"
#include "messages/memory_budget.hpp"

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
  template <class Key, class Pointer>
  struct Entry {
    Key key;
    Pointer pointer;
    std::size_t bytes;
  };

  /// Moves the entries that are too many to `evicted`, which is freed after the lock is released.
  template <class List>
  void trim(List& entries, std::size_t max_count, List& evicted);

  std::shared_ptr<std::atomic<std::size_t>> total_;
  std::mutex mutex_;
  /// The most recently used first.
  std::list<Entry<JitFunction::Key, ProgramPtr>> programs_;
  std::list<Entry<Fingerprint, TemplatePtr>> templates_;
};

}  // namespace troupe
