#pragma once

#include "devices/ops/registry.hpp"
#include "runtime/eager/definition.hpp"
#include "runtime/eager/instance.hpp"

namespace troupe {

/// One eager op or function call. It borrows everything.
struct Request {
  std::string_view name() const { return op != nullptr ? op->name : function->name; }
  /// The input whose dtype the literals take, if they take any's.
  std::optional<std::size_t> typed_input() const;
  /// The op as a node without inputs. Throws InvalidArgument for a wrong count of inputs or an
  /// unknown attribute.
  GraphNode node() const;

  /// Either an op with its attributes, or a function, whose captures are its last inputs.
  const OpDefinition* op = nullptr;
  const Attributes* attributes = nullptr;
  const Definition* function = nullptr;
  std::span<const SlotPtr> inputs;
  int outputs = 0;
  std::string_view device;
  PlacementPolicy policy = PlacementPolicy::silent;
  bool collects_metadata = false;
  /// If it is set, the inputs must fit this instead of being looked up.
  InstancePtr instance;
};

/// The values of a request's inputs, which must be ready: literals with their dtypes, and variables
/// as they are now. Throws if an input has failed.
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
