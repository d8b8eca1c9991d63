#include "runtime/formats/saved_model/meta_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/graphdef/text_format.hpp"
#include "runtime/formats/io/input_file.hpp"
#include "runtime/formats/saved_model/other_formats.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

// Almost any bytes parse as any message, so a graph is known by its first node.
bool has_nodes(const schema::Graph& graph) {
  return !graph.node().empty() && !graph.node(0).name().empty() && !graph.node(0).op().empty() &&
         is_text(graph.node(0).op());
}

bool has_nodes(const schema::MetaGraph& meta_graph) {
  return has_nodes(meta_graph.graph());
}

bool has_nodes(const schema::SavedModel& model) {
  return std::ranges::any_of(model.meta_graphs(), [](const auto& one) { return has_nodes(one); });
}

template <class Message>
Status try_parse(std::string_view bytes, Message& message) {
  return catch_status([&] {
    if (is_text(bytes)) {
      parse_text(bytes, message);
    } else {
      parse_message(bytes, message, "it");
    }
    if (!has_nodes(message)) fail(Code::data_loss, "it holds no graph");
  });
}

template <class Message>
bool parses_as(std::string_view bytes) {
  Message message;
  return try_parse(bytes, message).ok();
}

/// Returns the size of the file.
template <class Message>
std::size_t read_into(const fs::path& file, Message& message) {
  const std::string bytes = read_whole(file);
  const Status status = try_parse(bytes, message);
  if (status.ok()) return bytes.size();
  reject_other_file_format(bytes);
  require(!parses_as<schema::SavedModel>(bytes),
          "it is part of a SavedModel; give the folder that holds it as saved_model.pb or .pbtxt");
  require(!parses_as<schema::Graph>(bytes),
          "it is a GraphDef and not a SavedModel; give this file instead of its folder");
  require(!parses_as<schema::MetaGraph>(bytes),
          "it is the .meta file of a checkpoint; restore that, and export it with "
          "tf.compat.v1.saved_model.simple_save");
  throw Error(status);
}

schema::MetaGraph& tagged(schema::SavedModel& model, const std::vector<std::string>& tags) {
  std::set wanted(tags.begin(), tags.end());
  wanted.erase("");
  std::vector<std::string> offered;
  for (schema::MetaGraph& graph : *model.mutable_meta_graphs()) {
    const std::set its_tags(graph.info().tags().begin(), graph.info().tags().end());
    if (its_tags == wanted) return graph;
    offered.push_back(fmt::format("[{}]", fmt::join(its_tags, ",")));
  }
  fail(Code::not_found, "no graph has the tags [{}]; there are: {}",
       fmt::format("{}", fmt::join(tags, ",")), fmt::format("{}", fmt::join(offered, ", ")));
}

}  // namespace

fs::path graph_file_in(const fs::path& folder) {
  const fs::path binary = folder / "saved_model.pb";
  const fs::path text = folder / "saved_model.pbtxt";
  std::error_code unreadable;
  return !fs::exists(binary, unreadable) && fs::exists(text, unreadable) ? text : binary;
}

ModelFile read_model_file(const fs::path& path, const std::vector<std::string>& tags) {
  std::error_code unreadable;
  const bool is_folder = fs::is_directory(path, unreadable);
  ModelFile file{.path = is_folder ? graph_file_in(path) : path, .is_graph_def = !is_folder};
  if (!fs::exists(file.path, unreadable))
    with_context(path.string(), [&] { reject_other_folder_format(path); });
  with_context(file.path.string(), [&] {
    if (is_folder) {
      schema::SavedModel model;
      file.bytes = read_into(file.path, model);
      file.meta_graph = std::move(tagged(model, tags));
    } else {
      file.bytes = read_into(file.path, *file.meta_graph.mutable_graph());
    }
  });
  return file;
}

}  // namespace troupe
