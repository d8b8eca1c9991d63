#pragma once

#include <filesystem>
#include <string_view>

// What people give in the place of a model. Each throws InvalidArgument, saying what it is and how
// to get a model from it, or returns if it does not recognise it.
namespace troupe {

/// For the contents of a file that did not load.
void refuse_foreign_file(std::string_view bytes);
/// For a folder without saved_model.pb, or a path at which there is nothing.
void refuse_foreign_folder(const std::filesystem::path& folder);

}  // namespace troupe
