#pragma once

#include <filesystem>

#include "support/model_call.hpp"

namespace troupe::cli {

/// The .npz files of a folder, in the order of their numbers. Throws if it has none.
std::vector<std::filesystem::path> list_requests(const std::filesystem::path& folder);

/// The call's own inputs, and the others from `file`.
NamedTensors read_request(const ModelCall& call, const std::filesystem::path& file);

}  // namespace troupe::cli
