#pragma once

#include <filesystem>
#include <string_view>

// Recognises what people give in the place of a model. Each function throws InvalidArgument, saying
// what the path holds and how to get a model from it, or returns if it does not recognise it.
namespace troupe {

/// Checks the contents of a file that did not load.
void reject_other_file_format(std::string_view bytes);
/// Checks a folder without saved_model.pb, or a path at which there is nothing.
void reject_other_folder_format(const std::filesystem::path& folder);

}  // namespace troupe
