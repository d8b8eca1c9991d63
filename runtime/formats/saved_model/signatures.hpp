#pragma once

#include "runtime/formats/graphdef/graphdef_index.hpp"
#include "troupe_saved_model.pb.h"

namespace troupe {

/// The signature whose outputs are a model's init ops.
inline constexpr std::string_view init_signature = "__saved_model_init_op";

/// A signature's inputs and outputs, and the graph's tensors behind them in the same order.
struct SignatureTensors {
  Signature signature;
  Subgraph subgraph;
};

/// The signatures that a SavedModel declares. Each part of a sparse or ragged tensor has a key of
/// its own.
std::vector<SignatureTensors> declared_signatures(const schema::MetaGraph& model,
                                                  const GraphDefIndex& index);

/// Throws InvalidArgument for a name that is neither a tensor nor a key of the signature.
SignatureTensors signature_between(const Endpoints& endpoints, const schema::MetaGraph& model,
                                   const GraphDefIndex& index);

}  // namespace troupe
