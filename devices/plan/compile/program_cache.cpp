#include "devices/plan/compile/program_cache.hpp"

namespace troupe {

std::size_t ProgramCache::KeyHash::operator()(const JitFunction::Key& key) const {
  Fingerprinter print;
  for (const JitFunction::ArgumentKey& argument : key) {
    print.add_type(argument.type.dtype, argument.type.shape);
  }
  return print.finish().low;
}

template <class Lru>
void ProgramCache::trim(Lru& cache, std::size_t max_count, typename Lru::Entries& evicted) {
  while (cache.size() > max_count || (cache.size() > min_entries && *total_ > max_bytes)) {
    evicted.splice(evicted.end(), cache.evict());
    *total_ -= evicted.back().cost;
  }
}

ProgramPtr ProgramCache::find(const JitFunction::Key& key) {
  const std::scoped_lock lock(mutex_);
  const ProgramPtr* found = programs_.find(key);
  return found != nullptr ? *found : nullptr;
}

void ProgramCache::add(JitFunction::Key key, ProgramPtr program) {
  std::size_t bytes = key.size() * sizeof(JitFunction::ArgumentKey);
  for (const Program::Part& part : program->parts) bytes += bytes_of(*part.plan);
  Programs::Entries evicted;
  const std::scoped_lock lock(mutex_);
  if (programs_.find(key) != nullptr) return;
  programs_.insert(std::move(key), std::move(program), bytes);
  *total_ += bytes;
  trim(programs_, max_programs, evicted);
}

std::vector<ProgramCache::TemplatePtr> ProgramCache::templates_for(const Fingerprint& outline) {
  std::vector<TemplatePtr> found;
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : templates_.entries()) {
    if (entry.value == outline) found.push_back(entry.key);
  }
  return found;
}

void ProgramCache::add(const Fingerprint& outline, const TemplatePtr& added) {
  Programs::Entries evicted_programs;
  Templates::Entries evicted;
  const std::scoped_lock lock(mutex_);
  if (templates_.find(added) != nullptr) return;
  templates_.insert(added, outline, added->bytes());
  *total_ += added->bytes();
  // A program is far quicker to make again than a template is.
  trim(programs_, max_programs, evicted_programs);
  trim(templates_, max_templates, evicted);
}

void ProgramCache::drop() {
  Programs::Entries programs;
  Templates::Entries templates;
  const std::scoped_lock lock(mutex_);
  trim(programs_, 0, programs);
  trim(templates_, 0, templates);
}

}  // namespace troupe
