#include "actors/eager/function_def.hpp"

#include "actors/eager/kernel_cache.hpp"
#include "actors/eager/resources.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

FunctionDef::FunctionDef(std::string its_name, Graph its_graph,
                         std::vector<HandleDataPtr> its_captures, std::weak_ptr<KernelCache> cache,
                         std::vector<DType> its_input_dtypes)
    : name(std::move(its_name)),
      graph(std::move(its_graph)),
      captures(std::move(its_captures)),
      has_side_effects(troupe::has_side_effects(graph)),
      tasks(NamedTasks::in(graph)),
      input_dtypes(std::move(its_input_dtypes)),
      declares_resources(troupe::declares_resources(graph)),
      cache_(std::move(cache)) {}

FunctionDef::FunctionDef(std::shared_ptr<BoundFunction> function)
    : name(function->name()),
      has_side_effects(function->has_side_effects()),
      bound(std::move(function)) {}

FunctionDef::FunctionDef(std::string its_name, bool is_stateful, RemoteRefPtr model)
    : name(std::move(its_name)), has_side_effects(is_stateful), remote_model(std::move(model)) {}

void FunctionDef::drop_caches() const {
  if (const auto cache = cache_.lock()) cache->drop_function(id);
  mirrors.clear();
  const std::scoped_lock lock(partitions_mutex);
  partitions.clear();
}

FunctionDef::~FunctionDef() {
  if (const auto cache = cache_.lock()) cache->drop_function(id);
}

void FunctionDef::check_dtypes(std::span<const HandleDataPtr> handles) const {
  for (std::size_t i = 0; i < input_dtypes.size() && i < handles.size(); ++i) {
    const HandleData& input = *handles[i];
    if (input_dtypes[i] == DType::invalid || !input.is_ready() || input.producer.has_failed() ||
        input.kind == HandleData::Kind::symbol) {
      continue;
    }
    const DType dtype = input.is_variable() ? DType::resource : input.type().dtype;
    require(dtype == input_dtypes[i], "input {} of '{}' must be {}, got {}", i, name,
            input_dtypes[i], dtype);
  }
}

Fingerprint FunctionDef::fingerprint() const {
  Fingerprinter hasher;
  hasher.add_graph(graph);
  for (const HandleDataPtr& capture : captures) {
    hasher.add<const void*>(capture->storage ? static_cast<void*>(capture->storage.get())
                                             : capture.get());
  }
  return hasher.finish();
}

}  // namespace troupe
