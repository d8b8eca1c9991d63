#include "runtime/core/function_library.hpp"

#include "actors/eager/function_def.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/function_ops.hpp"
#include "runtime/core/function_sources.hpp"

namespace troupe {
namespace {

void check_function_name(const std::string& name) {
  require(!name.empty(), "a function needs a name");
  require(find_op(name) == nullptr, "'{}' is the name of an op", name);
}

}  // namespace

bool FunctionLibrary::add(const FunctionDefPtr& definition) {
  const std::string& name = definition->name;
  check_function_name(name);
  const Fingerprint body = definition->fingerprint();
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_.try_emplace(name, Entry{definition}).first->second;
  const auto is_imported_as = [&](const auto& each) { return each.value.function == definition; };
  require(entry.source ? std::ranges::any_of(derived_.entries(), is_imported_as)
                       : entry.definition == definition || entry.definition->fingerprint() == body,
          "function '{}' exists with another body", name);
  return ++entry.references == 1;
}

void FunctionLibrary::add(std::span<const Source> sources) {
  const std::scoped_lock lock(mutex_);
  Entries added;
  for (const Source& source : sources) {
    const std::string& name = source->signature().name();
    check_function_name(name);
    const auto found = entries_.find(name);
    const Source& first =
        (found != entries_.end() ? found : added.try_emplace(name, Entry{{}, source}).first)
            ->second.source;
    require(first == source || (first && is_same_function(*first, *source)),
            "function '{}' exists with another body", name);
  }
  entries_.merge(added);
  for (const Source& source : sources) ++entries_.at(source->signature().name()).references;
}

void FunctionLibrary::add(schema::Function source) {
  add(std::array{std::make_shared<const schema::Function>(std::move(source))});
}

void FunctionLibrary::remove(std::string_view name) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(name);
  require(found != entries_.end(), "there is no function '{}'", name);
  if (--found->second.references > 0) return;
  ++removals_;
  const auto stale =
      derived_.erase_if([&](const auto& each) { return each.value.uses.contains(name); });
  const auto removed = entries_.extract(found);
  lock.unlock();
  for (const auto& each : stale) each.value.function->drop_caches();
  if (removed.mapped().definition) removed.mapped().definition->drop_caches();
}

bool FunctionLibrary::contains(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  return entries_.contains(name);
}

void FunctionLibrary::forget_imports() {
  std::unique_lock lock(mutex_);
  ++removals_;
  const auto stale = derived_.erase_if([](const auto&) { return true; });
  lock.unlock();
}

std::optional<FunctionLibrary::Entry> FunctionLibrary::entry(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

FunctionLibrary::Source FunctionLibrary::source(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : found->second.source;
}

std::vector<std::string> FunctionLibrary::names() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> all;
  for (const auto& [name, entry] : entries_) all.push_back(name);
  return all;
}

FunctionDefPtr FunctionLibrary::find(std::string_view name, const Attributes& attributes) {
  return find(name, attributes, nullptr);
}

FunctionDefPtr FunctionLibrary::find(std::string_view name, const Attributes& attributes,
                                     Names* uses) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end()) return nullptr;
  if (uses != nullptr) uses->emplace(name);
  if (!found->second.source) {
    require(attributes.entries().empty(), "function '{}' takes no attributes", name);
    return found->second.definition;
  }
  // As in TensorFlow, a call may have attributes that mean nothing to the function.
  const bool has_attributes = found->second.source->signature().attributes_size() > 0;
  lock.unlock();
  Fingerprinter key;
  key.add_text(name);
  if (has_attributes) key.add_attributes(attributes);
  return derive(key.finish(), uses, [&](Names& imported) {
    ImportedFunction made = import_from(*this, std::string(name), attributes, imported);
    with_context(fmt::format("function '{}'", name), [&] {
      if (!prepare_) return require_supported(made.graph);
      made.graph = prepare_(std::move(made.graph));
    });
    return std::make_shared<const FunctionDef>(std::string(name), std::move(made.graph),
                                               std::vector<HandleDataPtr>(), kernels_,
                                               std::move(made.input_dtypes));
  });
}

FunctionDefPtr FunctionLibrary::function_for(const OpDefinition& op, const Attributes& attributes,
                                             std::size_t inputs) {
  Fingerprinter key;
  key.add_text(op.name);
  key.add(inputs);
  key.add_attributes(attributes);
  return derive(key.finish(), nullptr, [&](Names& uses) {
    return function_of_op(op, attributes, inputs, kernels_, [&](const std::string& name) {
      FunctionDefPtr callee = find(name, {}, &uses);
      if (!callee) fail(Code::not_found, "there is no function '{}'", name);
      return callee;
    });
  });
}

FunctionDefPtr FunctionLibrary::derive(const Fingerprint& key, Names* uses,
                                       FunctionRef<FunctionDefPtr(Names&)> make) {
  const auto use = [&](const Derived& derived) {
    if (uses != nullptr) uses->insert(derived.uses.begin(), derived.uses.end());
    return derived.function;
  };
  // These two are destroyed after the lock has been released.
  Derived made;
  decltype(derived_)::Entries evicted;
  std::unique_lock lock(mutex_);
  if (const Derived* cached = derived_.find(key)) return use(*cached);
  const std::uint64_t removals = removals_;
  lock.unlock();
  made.function = make(made.uses);
  lock.lock();
  // What was made of a function that has been removed meanwhile serves this call only.
  if (removals != removals_) return use(made);
  if (const Derived* cached = derived_.find(key)) return use(*cached);
  evicted = derived_.insert(key, made);
  return use(made);
}

}  // namespace troupe
