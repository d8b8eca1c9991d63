#pragma once

#include "devices/ops/schema/registry.hpp"
#include "runtime/eager/definition.hpp"
#include "runtime/eager/instance.hpp"

namespace troupe {

class Dispatcher;

/// One eager op or function call. It borrows everything.
struct Request {
  std::string_view name() const { return op != nullptr ? op->name : function->name; }
  /// The input whose dtype the literals take, if they take any's.
  std::optional<std::size_t> typed_input() const;
  /// The op as a node without inputs. Throws InvalidArgument for a wrong count of inputs or an
  /// unknown attribute.
  GraphNode node() const;
  bool has_side_effects() const;
  /// Apart from that of `device`.
  NamedTasks named_tasks() const;

  /// Either an op with its attributes, or a function, whose captures are its last inputs.
  const OpDefinition* op = nullptr;
  const Attributes* attributes = nullptr;
  const Definition* function = nullptr;
  std::span<const SlotPtr> inputs;
  int outputs = 0;
  std::string_view device;
  PlacementPolicy policy = PlacementPolicy::silent;
  bool collects_metadata = false;
  /// It is compiled but not run. Its outputs get their devices and dtypes, and no elements.
  bool is_rehearsal = false;
  /// If it is set, the inputs must fit this instead of being looked up.
  InstancePtr instance;
};

/// A request that outlasts its caller's frame.
class OwnedRequest {
 public:
  /// `function` is the request's, if it has one.
  OwnedRequest(const Request& request, std::shared_ptr<const Definition> function);
  OwnedRequest(const OwnedRequest&) = delete;
  OwnedRequest& operator=(const OwnedRequest&) = delete;

  const Request& operator*() const { return request_; }
  const Request* operator->() const { return &request_; }
  Slots take_inputs();

 private:
  std::shared_ptr<const Definition> function_;
  Attributes attributes_;
  std::string device_;
  Slots inputs_;
  Request request_;
};

/// The values of a request's inputs, which must be ready: literals with their dtypes. Of variables
/// it has only the types. Throws if an input has failed.
class Arguments {
 public:
  explicit Arguments(const Request& request);

  std::span<const Tensor* const> values() const { return {values_.data(), values_.size()}; }
  const Tensor& operator[](std::size_t input) const { return *values_[input]; }

 private:
  void resolve(const Request& request, std::size_t input);

  boost::container::small_vector<const Tensor*, 4> values_;
  /// Its room is reserved before the first is added, so that they stay in place.
  std::vector<Tensor> made_;
};

}  // namespace troupe
