// The requests that load models, and read their variables.
#include "actors/worker/request_handler.hpp"
#include "actors/worker/weight_cache.hpp"
#include "messages/codecs/wire_codec.hpp"

namespace troupe {
namespace {

/// The blobs of a model, from the cache or from `sent`. One that is in neither has no dtype.
std::vector<Tensor> assemble_blobs(const schema::Request::LoadModel& load, std::vector<Tensor> sent,
                                   WeightCache& cache) {
  require(load.blobs_size() == std::ssize(sent), "{} blobs are announced, but {} came",
          load.blobs_size(), sent.size());
  std::vector<Tensor> blobs;
  // The cached blobs are looked up first, because adding the others may evict them.
  for (const std::string& digest : load.digests()) {
    blobs.push_back(cache.find(digest).value_or(Tensor()));
  }
  for (int i = 0; i < load.blobs_size(); ++i) {
    const std::uint32_t blob = load.blobs(i);
    require(blob < blobs.size(), "the model has no blob {}", blob);
    blobs[blob] = cache.add(load.digests(static_cast<int>(blob)), std::exchange(sent[i], {}));
  }
  return blobs;
}

}  // namespace

void RequestHandler::load_model(Request& request) {
  const schema::Request::LoadModel& load = request.message.load_model();
  const WorkerEnv& env = *session_->env;
  Placement placement = env.placement(DeviceName::parse(load.device()));
  const std::vector<Tensor> blobs = assemble_blobs(load, std::move(request.tensors), *env.weights);
  schema::Response response = response_to(request.message.id());
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < blobs.size(); ++i) {
    if (blobs[i].dtype() == DType::invalid) response.add_missing(i);
    bytes += footprint(blobs[i]);
  }
  if (response.missing().empty()) {
    MemoryBudget::Charge charge(budget_, bytes);
    const Module module = decode_module(blobs);
    for (const auto& [name, graph] : module.functions) require_public(graph);
    objects_.put({request.message.id(), 0},
                 std::make_shared<StoredModel>(module, std::move(placement), std::move(charge)));
  }
  respond({std::move(response)});
}

void RequestHandler::read_variables(const Request& request) {
  Response response{response_to(request.message.id())};
  for (auto& [name, value] : model(request.message.read_variables().model()).loaded.values()) {
    response.message.add_variables(name);
    response.tensors.push_back(std::move(value));
  }
  respond(std::move(response));
}

void RequestHandler::find_variable(const Request& request) {
  const schema::Request::FindVariable& find = request.message.find_variable();
  const StoredModel& stored = model(find.model());
  respond_with_handle(
      request.message.id(),
      HandleData::of_variable(stored.loaded.variable(find.name()), stored.placement.target.get()));
}

StoredModel& RequestHandler::model(std::uint64_t id) const {
  return *objects_.get<StoredModel>({id, 0}, "model");
}

}  // namespace troupe
