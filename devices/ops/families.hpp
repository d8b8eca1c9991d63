#pragma once

#include "devices/ops/registry.hpp"

// One function for each file of ops. Only the registry includes this, so that a new family
// rebuilds nothing else.
namespace troupe {

OpDefinitions arrangement_ops();
OpDefinitions audio_ops();
OpDefinitions checks_ops();
OpDefinitions collective_ops();
OpDefinitions control_ops();
OpDefinitions conversion_ops();
OpDefinitions convolution_ops();
OpDefinitions counting_ops();
OpDefinitions diagonal_ops();
OpDefinitions einsum_ops();
OpDefinitions elementwise_ops();
OpDefinitions example_ops();
OpDefinitions feature_cross_ops();
OpDefinitions fourier_ops();
OpDefinitions fused_ops();
OpDefinitions images_ops();
OpDefinitions indexing_ops();
OpDefinitions linear_ops();
OpDefinitions literal_ops();
OpDefinitions margin_ops();
OpDefinitions metadata_ops();
OpDefinitions normalisation_ops();
OpDefinitions optimizer_ops();
OpDefinitions optional_ops();
OpDefinitions pooling_ops();
OpDefinitions progression_ops();
OpDefinitions quantization_ops();
OpDefinitions ragged_ops();
OpDefinitions random_ops();
OpDefinitions ranking_ops();
OpDefinitions reduction_ops();
OpDefinitions regex_ops();
OpDefinitions scatter_ops();
OpDefinitions segment_ops();
OpDefinitions set_ops();
OpDefinitions slicing_ops();
OpDefinitions softmax_ops();
OpDefinitions space_block_ops();
OpDefinitions sparse_ops();
OpDefinitions stateful_ops();
OpDefinitions string_conversion_ops();
OpDefinitions string_ops();
OpDefinitions structure_ops();
OpDefinitions suppression_ops();
OpDefinitions table_ops();
OpDefinitions table_text_ops();
OpDefinitions tensor_array_ops();
OpDefinitions tensor_list_ops();
OpDefinitions token_ops();
OpDefinitions transfer_ops();
OpDefinitions unicode_ops();
OpDefinitions variable_ops();

// clang-format off
inline constexpr std::array families{
    arrangement_ops,
    audio_ops,
    checks_ops,
    collective_ops,
    control_ops,
    conversion_ops,
    convolution_ops,
    counting_ops,
    diagonal_ops,
    einsum_ops,
    elementwise_ops,
    example_ops,
    feature_cross_ops,
    fourier_ops,
    fused_ops,
    images_ops,
    indexing_ops,
    linear_ops,
    literal_ops,
    margin_ops,
    metadata_ops,
    normalisation_ops,
    optimizer_ops,
    optional_ops,
    pooling_ops,
    progression_ops,
    quantization_ops,
    ragged_ops,
    random_ops,
    ranking_ops,
    reduction_ops,
    regex_ops,
    scatter_ops,
    segment_ops,
    set_ops,
    slicing_ops,
    softmax_ops,
    space_block_ops,
    sparse_ops,
    stateful_ops,
    string_conversion_ops,
    string_ops,
    structure_ops,
    suppression_ops,
    table_ops,
    table_text_ops,
    tensor_array_ops,
    tensor_list_ops,
    token_ops,
    transfer_ops,
    unicode_ops,
    variable_ops,
};
// clang-format on

}  // namespace troupe
