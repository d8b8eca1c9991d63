#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "messages/graph/fingerprint.hpp"
#include "messages/support/function_ref.hpp"
#include "messages/support/lru_cache.hpp"

namespace troupe {

namespace schema {
class Function;
}

class KernelCache;
struct FunctionDef;
struct OpDefinition;
using FunctionDefPtr = std::shared_ptr<const FunctionDef>;

/// A context's functions by name, each with a count of references. Any thread may use it.
class FunctionLibrary {
 public:
  /// A function in TensorFlow's format. It is imported when it is first called, so the functions
  /// that it calls may be added after it.
  using Source = std::shared_ptr<const schema::Function>;

  /// It has either a definition or a source.
  struct Entry {
    FunctionDefPtr definition;
    Source source;
    std::size_t references = 0;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;
  using Names = std::set<std::string, std::less<>>;

  /// The kernels of the functions that it imports go to `kernels`.
  void set_kernel_cache(std::weak_ptr<KernelCache> kernels) { kernels_ = std::move(kernels); }
  /// `prepare` gets each imported graph, with its calls inlined, in place of `require_supported`,
  /// and returns the graph to run. Set it before the first function is added.
  void set_preparation(std::function<Graph(Graph)> prepare) { prepare_ = std::move(prepare); }

  /// Returns whether this is its first reference.
  bool add(const FunctionDefPtr& definition);
  /// Adds a reference to each of them, or throws InvalidArgument and adds none.
  void add(std::span<const Source> sources);
  void add(schema::Function source);
  /// Drops one reference. With the last goes all that was compiled for it, or for its callers.
  void remove(std::string_view name);
  /// Makes later calls import their functions again, for when the preparation's result may differ.
  void forget_imports();

  bool contains(std::string_view name) const;
  std::optional<Entry> entry(std::string_view name) const;
  /// Null unless it was added in TensorFlow's format.
  Source source(std::string_view name) const;
  std::vector<std::string> names() const;

  /// Null for an unknown name. It imports a source, whose placeholders take their values from
  /// `attributes`, and throws if that fails.
  FunctionDefPtr find(std::string_view name, const Attributes& attributes = {});
  /// The function that does what `op` does on that many inputs, where `attributes` name functions
  /// of this library, as those of PartitionedCall and While do.
  FunctionDefPtr function_for(const OpDefinition& op, const Attributes& attributes,
                              std::size_t inputs);

 private:
  /// A function that was made from the entries that it uses.
  struct Derived {
    FunctionDefPtr function;
    Names uses;
  };

  /// Adds the names of the entries that it is made of to `uses`, unless that is null.
  FunctionDefPtr find(std::string_view name, const Attributes& attributes, Names* uses);
  FunctionDefPtr derive(const Fingerprint& key, Names* uses,
                        FunctionRef<FunctionDefPtr(Names&)> make);

  std::weak_ptr<KernelCache> kernels_;
  std::function<Graph(Graph)> prepare_;

  mutable std::mutex mutex_;
  Entries entries_;
  LruCache<Fingerprint, Derived, Fingerprint::Hash> derived_{1024};
  std::uint64_t removals_ = 0;
};

}  // namespace troupe
