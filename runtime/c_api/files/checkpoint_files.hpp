#pragma once

#include <span>

#include "runtime/formats/checkpoint/checkpoint_writer.hpp"

// Puts a checkpoint in the place of another. Whenever the process or the machine stops, the prefix
// has one of the two, whole, and TensorFlow can read it.
namespace troupe::c_api {

void save_checkpoint(const CheckpointWriter& writer, const std::filesystem::path& prefix);

/// Moves the shards of `parts` to `prefix`, gives them one index, and removes the parts' own.
void merge_checkpoints(std::span<const std::filesystem::path> parts,
                       const std::filesystem::path& prefix);

}  // namespace troupe::c_api
