#pragma once

#include "troupe/function.hpp"
#include "troupe/model.hpp"

namespace troupe {

/// Gives the library access to the private members of its public classes, which keeps their headers
/// free of lists of friends.
struct Access {
  template <class Public>
  static const std::shared_ptr<ContextImpl>& context(const Public& object) {
    return object.context_;
  }

  template <class Public>
  static const auto& impl(const Public& object) {
    return *object.impl_;
  }

  static LocalNode& node(const Environment& environment) { return *environment.node_; }
  static const auto& shared(const Rendezvous& rendezvous) { return rendezvous.shared_; }
  static const auto& data(const TensorHandle& handle) { return handle.data_; }
  static const auto& definition(const GraphFunction& function) { return function.definition_; }
  static const auto& instance(const Model& model) { return model.instance_; }
  static const SavedModel& saved(const Model& model) { return model.saved_; }

  /// Calls a private constructor.
  template <class Public, class... Args>
  static Public make(Args&&... args) {
    return Public(std::forward<Args>(args)...);
  }

  static TensorHandle handle(std::shared_ptr<ContextImpl> context,
                             std::shared_ptr<HandleData> data) {
    TensorHandle made;
    made.context_ = std::move(context);
    made.data_ = std::move(data);
    return made;
  }

  static GraphFunction function(std::shared_ptr<ContextImpl> context,
                                std::shared_ptr<const FunctionDef> definition) {
    GraphFunction made;
    made.context_ = std::move(context);
    made.definition_ = std::move(definition);
    return made;
  }
};

}  // namespace troupe
