#include "runtime/formats/meta_graph.hpp"

#include <fmt/format.h>

#include <set>

#include "messages/fail.hpp"
#include "messages/schema_codec.hpp"
#include "runtime/formats/input_file.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view file_name = "saved_model.pb";

void require_saved_model(const fs::path& folder) {
  std::error_code unreadable;
  if (fs::is_regular_file(folder, unreadable)) {
    require(folder.filename() != file_name, "give the folder that holds this file");
    require(folder.extension() != ".keras" && folder.extension() != ".h5",
            "it is a Keras file; write a SavedModel with model.export(FOLDER)");
    fail(Code::unimplemented, "it is a file, and only SavedModel folders are supported");
  }
  if (!fs::exists(folder / file_name, unreadable) &&
      fs::exists(folder / "saved_model.pbtxt", unreadable)) {
    fail(Code::unimplemented, "SavedModels in text format are not supported");
  }
}

}  // namespace

schema::MetaGraph read_meta_graph(const fs::path& folder, const std::vector<std::string>& tags) {
  at(folder.string(), [&] { require_saved_model(folder); });
  return at((folder / file_name).string(), [&] {
    schema::SavedModel model;
    parse_message(read_whole(folder / file_name), model, "it");
    if (model.meta_graphs().empty()) fail(Code::data_loss, "it holds no graph");
    std::vector<std::string> offered;
    for (schema::MetaGraph& graph : *model.mutable_meta_graphs()) {
      const std::set its_tags(graph.info().tags().begin(), graph.info().tags().end());
      if (its_tags == std::set(tags.begin(), tags.end())) return std::move(graph);
      offered.push_back(fmt::format("[{}]", fmt::join(its_tags, ",")));
    }
    fail(Code::not_found, "no graph has the tags [{}]; there are: {}",
         fmt::format("{}", fmt::join(tags, ",")), fmt::format("{}", fmt::join(offered, ", ")));
  });
}

}  // namespace troupe
