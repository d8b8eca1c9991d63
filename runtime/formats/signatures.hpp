#pragma once

#include "runtime/formats/graph_outline.hpp"
#include "troupe_saved_model.pb.h"

namespace troupe {

/// The signature whose outputs are a model's init ops.
inline constexpr std::string_view init_signature = "__saved_model_init_op";

/// A signature's inputs and outputs, and the graph's tensors behind them in the same order.
struct Wiring {
  Signature signature;
  Subgraph subgraph;
};

/// A SavedModel's own. Each part of a sparse or ragged tensor has a key of its own.
std::vector<Wiring> declared_signatures(const schema::MetaGraph& model,
                                        const GraphOutline& outline);

/// Throws InvalidArgument for a name that is neither a tensor nor a key of the signature.
Wiring signature_between(const Endpoints& endpoints, const schema::MetaGraph& model,
                         const GraphOutline& outline);

}  // namespace troupe
