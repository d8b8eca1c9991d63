#pragma once

#include "troupe/function.hpp"
#include "troupe/model.hpp"

namespace troupe {

/// The library's way into its public classes, which keeps their headers free of lists of friends.
struct Internals {
  template <class Public>
  static const std::shared_ptr<ContextCore>& core(const Public& object) {
    return object.core_;
  }
  template <class Public>
  static const auto& parts(const Public& object) {
    return *object.parts_;
  }
  template <class Public>
  static const auto& replica(const Public& object) {
    return object.replica_;
  }

  static Host& host(const Environment& environment) { return *environment.host_; }
  static const auto& shared(const Rendezvous& rendezvous) { return rendezvous.shared_; }
  static const auto& slot(const TensorHandle& handle) { return handle.slot_; }
  static const auto& definition(const GraphFunction& function) { return function.definition_; }
  static const SavedModel& saved(const Model& model) { return model.saved_; }

  static Environment environment(std::shared_ptr<Host> host) {
    return Environment(std::move(host));
  }

  static TensorHandle handle(std::shared_ptr<ContextCore> core, std::shared_ptr<Slot> slot) {
    TensorHandle made;
    made.core_ = std::move(core);
    made.slot_ = std::move(slot);
    return made;
  }

  static GraphFunction function(std::shared_ptr<ContextCore> core,
                                std::shared_ptr<const Definition> definition) {
    GraphFunction made;
    made.core_ = std::move(core);
    made.definition_ = std::move(definition);
    return made;
  }
};

}  // namespace troupe
