#pragma once

#include "train/dataset.hpp"
#include "train/metrics.hpp"

namespace troupe::cli {

inline constexpr std::string_view evaluation_signature = "evaluate";

/// Runs the signature over all of `data`, on the first of `members` that lives to the end. The
/// empty address is this process.
Metrics evaluate(const TrainFlags& flags, const SavedModel& trained, const Dataset& data,
                 const std::vector<std::string>& members, const std::stop_token& stop);

}  // namespace troupe::cli
