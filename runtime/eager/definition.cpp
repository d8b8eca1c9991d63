#include "runtime/eager/definition.hpp"

#include "devices/ops/schema/registry.hpp"
#include "runtime/eager/kernel_cache.hpp"

namespace troupe {
namespace {

std::uint64_t next_definition_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

}  // namespace

Definition::Definition(std::string its_name, Graph its_graph, std::vector<SlotPtr> its_captures,
                       std::weak_ptr<KernelCache> cache)
    : name(std::move(its_name)),
      graph(std::move(its_graph)),
      captures(std::move(its_captures)),
      has_side_effects(troupe::has_side_effects(graph)),
      id(next_definition_id()),
      tasks(NamedTasks::in(graph)),
      cache_(std::move(cache)) {}

Definition::~Definition() {
  if (const auto cache = cache_.lock()) cache->drop_function(id);
}

Fingerprint Definition::fingerprint() const {
  Fingerprinter print;
  print.add_graph(graph);
  for (const SlotPtr& capture : captures) {
    print.add<const void*>(capture->storage ? static_cast<void*>(capture->storage.get())
                                            : capture.get());
  }
  return print.finish();
}

}  // namespace troupe
