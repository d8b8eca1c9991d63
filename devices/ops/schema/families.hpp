#pragma once

#include "devices/ops/schema/registry.hpp"

// One function for each file of ops. Only the registry includes this, so that a new family
// rebuilds nothing else.
namespace troupe {

OpDefinitions audio_ops();
OpDefinitions bincount_ops();
OpDefinitions cast_ops();
OpDefinitions checks_ops();
OpDefinitions collective_ops();
OpDefinitions control_ops();
OpDefinitions convolution_ops();
OpDefinitions diagonal_ops();
OpDefinitions einsum_ops();
OpDefinitions elementwise_ops();
OpDefinitions feature_cross_ops();
OpDefinitions fourier_ops();
OpDefinitions fused_ops();
OpDefinitions identity_ops();
OpDefinitions images_ops();
OpDefinitions indexing_ops();
OpDefinitions literal_ops();
OpDefinitions matmul_ops();
OpDefinitions movement_ops();
OpDefinitions normalisation_ops();
OpDefinitions optimizer_ops();
OpDefinitions optional_ops();
OpDefinitions padding_ops();
OpDefinitions parse_example_ops();
OpDefinitions pooling_ops();
OpDefinitions quantization_ops();
OpDefinitions ragged_ops();
OpDefinitions random_ops();
OpDefinitions range_ops();
OpDefinitions reduction_ops();
OpDefinitions regex_ops();
OpDefinitions scatter_ops();
OpDefinitions segment_ops();
OpDefinitions set_ops();
OpDefinitions shape_ops();
OpDefinitions slicing_ops();
OpDefinitions softmax_ops();
OpDefinitions space_to_batch_ops();
OpDefinitions sparse_ops();
OpDefinitions stateful_ops();
OpDefinitions string_conversion_ops();
OpDefinitions string_ops();
OpDefinitions suppression_ops();
OpDefinitions table_ops();
OpDefinitions table_text_ops();
OpDefinitions tensor_array_ops();
OpDefinitions tensor_list_ops();
OpDefinitions token_ops();
OpDefinitions top_k_ops();
OpDefinitions transfer_ops();
OpDefinitions unicode_ops();
OpDefinitions variable_ops();

// clang-format off
inline constexpr std::array families{
    audio_ops,
    bincount_ops,
    cast_ops,
    checks_ops,
    collective_ops,
    control_ops,
    convolution_ops,
    diagonal_ops,
    einsum_ops,
    elementwise_ops,
    feature_cross_ops,
    fourier_ops,
    fused_ops,
    identity_ops,
    images_ops,
    indexing_ops,
    literal_ops,
    matmul_ops,
    movement_ops,
    normalisation_ops,
    optimizer_ops,
    optional_ops,
    padding_ops,
    parse_example_ops,
    pooling_ops,
    quantization_ops,
    ragged_ops,
    random_ops,
    range_ops,
    reduction_ops,
    regex_ops,
    scatter_ops,
    segment_ops,
    set_ops,
    shape_ops,
    slicing_ops,
    softmax_ops,
    space_to_batch_ops,
    sparse_ops,
    stateful_ops,
    string_conversion_ops,
    string_ops,
    suppression_ops,
    table_ops,
    table_text_ops,
    tensor_array_ops,
    tensor_list_ops,
    token_ops,
    top_k_ops,
    transfer_ops,
    unicode_ops,
    variable_ops,
};
// clang-format on

}  // namespace troupe
