#include "devices/plan/compile/program_cache.hpp"

#include <algorithm>

namespace troupe {

template <class List>
void ProgramCache::trim(List& entries, std::size_t max_count, List& evicted) {
  while (entries.size() > max_count || (entries.size() > min_entries && *total_ > max_bytes)) {
    *total_ -= entries.back().bytes;
    evicted.splice(evicted.end(), entries, std::prev(entries.end()));
  }
}

ProgramPtr ProgramCache::find(const JitFunction::Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(programs_, [&](const auto& entry) { return entry.key == key; });
  if (found == programs_.end()) return nullptr;
  programs_.splice(programs_.begin(), programs_, found);
  return found->pointer;
}

void ProgramCache::add(JitFunction::Key key, ProgramPtr program) {
  std::size_t bytes = key.size() * sizeof(JitFunction::ArgumentKey);
  for (const Program::Part& part : program->parts) bytes += bytes_of(*part.plan);
  decltype(programs_) evicted;
  const std::scoped_lock lock(mutex_);
  programs_.push_front({std::move(key), std::move(program), bytes});
  *total_ += bytes;
  trim(programs_, max_programs, evicted);
}

std::vector<ProgramCache::TemplatePtr> ProgramCache::templates_for(const Fingerprint& outline) {
  std::vector<TemplatePtr> found;
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : templates_) {
    if (entry.key == outline) found.push_back(entry.pointer);
  }
  return found;
}

void ProgramCache::add(const Fingerprint& outline, const TemplatePtr& added) {
  decltype(programs_) evicted_programs;
  decltype(templates_) evicted;
  const std::scoped_lock lock(mutex_);
  const auto known =
      std::ranges::find_if(templates_, [&](const auto& entry) { return entry.pointer == added; });
  if (known != templates_.end()) return templates_.splice(templates_.begin(), templates_, known);
  templates_.push_front({outline, added, added->bytes()});
  *total_ += added->bytes();
  // A program is far quicker to make again than a template is.
  trim(programs_, max_programs, evicted_programs);
  trim(templates_, max_templates, evicted);
}

void ProgramCache::drop() {
  decltype(programs_) programs;
  decltype(templates_) templates;
  const std::scoped_lock lock(mutex_);
  trim(programs_, 0, programs);
  trim(templates_, 0, templates);
}

}  // namespace troupe
