// Array files, checkpoints and models.

#include <leveldb/env.h>
#include <leveldb/table_builder.h>

#include <fstream>

#include "runtime/formats/checkpoint/checkpoint.hpp"
#include "runtime/formats/checkpoint/checkpoint_index.hpp"
#include "runtime/formats/graphdef/text_format.hpp"
#include "runtime/formats/io/input_file.hpp"
#include "runtime/formats/saved_model/loader.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/check.hpp"
#include "troupe/files.hpp"
#include "troupe_graph.pb.h"

namespace troupe::test {
namespace {

namespace fs = std::filesystem;

/// A path within this process's copy of the fixtures in formats/.
fs::path in_copy(const std::string& name) {
  static const Scratch scratch;
  if (!exists(scratch / "copy")) {
    fs::copy(fixture("formats"), scratch / "copy", fs::copy_options::recursive);
  }
  return scratch / "copy" / name;
}

void overwrite(const fs::path& file, std::string_view bytes) {
  // Some file systems flush a file that is truncated and written again.
  fs::remove(file);
  std::ofstream(file, std::ios::binary) << bytes;
}

std::string original(const std::string& name) {
  return read_whole(fixture("formats") / name);
}

void decode_array(std::string_view input) {
  overwrite(in_copy("array"), input);
  load_tensor(in_copy("array"), "x");
}

template <bool AsArchive>
Corpus sample_arrays() {
  Corpus corpus;
  const fs::path file = in_copy("array");
  for (const Tensor& tensor :
       {noise({2, 3}), Tensor::scalar(true), Tensor::from(std::vector<std::string>{"a", "bcd"})}) {
    fs::remove(file);
    AsArchive ? save_tensors(file, {{"x", tensor}, {"y", tensor}}) : save_tensor(file, tensor);
    corpus.push_back(read_whole(file));
  }
  return corpus;
}

/// Troupe writes no Fortran order and no Unicode, so those two are edits of what it does write.
Corpus sample_npys() {
  Corpus corpus = sample_arrays<false>();
  std::string edited = corpus[0];
  corpus.push_back(edited.replace(edited.find("False"), 5, "True "));
  save_tensor(in_copy("array"), ints({0x61, 0x20ac}));
  edited = read_whole(in_copy("array"));
  corpus.push_back(edited.replace(edited.find("<i4"), 3, "<U1"));
  return corpus;
}

Corpus sample_idxs() {
  using namespace std::string_literals;
  // Two rows of three bytes, and one int16.
  return {"\0\0\x08\2\0\0\0\2\0\0\0\3ghijkl"s, "\0\0\x0b\1\0\0\0\1gh"s};
}

void load(const fs::path& model) {
  for (const Signature& signature : load_model(model, {"serve"}, nullptr).signatures) {
    if (is_bug(signature.status)) throw Error(signature.status);
  }
}

void read_variables(const fs::path& prefix) {
  const Checkpoint checkpoint(prefix);
  for (const auto& [key, entry] : checkpoint.entries()) {
    // The header's key is empty, and a slice's starts with a zero byte.
    if (key[0] != '\0') checkpoint.read(key);
  }
}

/// Loads the model that `name` is a part of, after `change` has written that file.
void load_changed(const std::string& name, const std::function<void(const fs::path&)>& change) {
  const Status status = catch_status([&] {
    change(in_copy(name));
    // This rejects most damage to a checkpoint far sooner than a load does.
    if (in_copy(name).stem() == "variables") read_variables(in_copy(name).replace_extension());
    load(in_copy(name.substr(0, name.find('/'))));
  });
  overwrite(in_copy(name), original(name));
  if (!status.ok()) throw Error(status);
}

constexpr std::array graph_def_files{"frozen.pb", "frozen.pbtxt", "stripped.pb"};
constexpr std::array saved_model_files{
    "sessions/saved_model.pb",   "sessions_text/saved_model.pbtxt", "sliced/saved_model.pb",
    "tables/saved_model.pb",     "unsupported/saved_model.pb",      "sparse/saved_model.pb",
    "keras_saved/saved_model.pb"};
constexpr std::array index_files{"sliced/variables/variables.index",
                                 "dtypes/variables/variables.index"};
constexpr std::array checkpoint_files{index_files[0], index_files[1],
                                      "dtypes/variables/variables.data-00000-of-00001"};

/// The selector chooses one of `Files`, and the rest of the input replaces it.
template <const auto& Files>
void decode_model_file(std::string_view input) {
  const char* name = Files.at(take_selector(input) % Files.size());
  load_changed(name, [&](const fs::path& file) { overwrite(file, input); });
}

template <const auto& Files>
Corpus sample_model_files() {
  Corpus corpus;
  for (const char* name : Files)
    corpus.push_back(static_cast<char>(corpus.size()) + original(name));
  return corpus;
}

/// Replaces one entry of an index, and gives the index valid checksums, which a mutation of its
/// bytes never has. Two selectors choose the index and the entry.
void decode_checkpoint_entry(std::string_view input) {
  const char* name = index_files.at(take_selector(input) % index_files.size());
  auto entries = parse_checkpoint_index(original(name));
  const auto position = static_cast<int>(take_selector(input) % entries.size());
  std::next(entries.begin(), position)->second = input;
  load_changed(name, [&](const fs::path& index) {
    leveldb::WritableFile* opened = nullptr;
    ensure(leveldb::Env::Default()->NewWritableFile(index, &opened).ok(), "cannot open the index");
    const std::unique_ptr<leveldb::WritableFile> file(opened);
    leveldb::TableBuilder builder({}, opened);
    for (const auto& [key, value] : entries) builder.Add(key, value);
    ensure(builder.Finish().ok(), "cannot write the index");
  });
}

Corpus sample_checkpoint_entries() {
  Corpus corpus;
  for (std::size_t index = 0; index < index_files.size(); ++index) {
    char position = 0;
    for (const auto& [key, value] : parse_checkpoint_index(original(index_files.at(index)))) {
      corpus.push_back(std::string{static_cast<char>(index), position++} + value);
    }
  }
  return corpus;
}

void decode_text_format(std::string_view input) {
  schema::Graph graph;
  parse_text(input, graph);
}

}  // namespace

std::vector<FuzzTarget> file_targets() {
  return {
      {"npy", decode_array, sample_npys, 1000},
      {"npz", decode_array, sample_arrays<true>, 600},
      {"idx", decode_array, sample_idxs, 400},
      {"text_format", decode_text_format, [] { return Corpus{original("frozen.pbtxt")}; }, 200, 95},
      {"graphdef", decode_model_file<graph_def_files>, sample_model_files<graph_def_files>, 600},
      {"saved_model", decode_model_file<saved_model_files>, sample_model_files<saved_model_files>,
       1600},
      {"checkpoint", decode_model_file<checkpoint_files>, sample_model_files<checkpoint_files>, 600,
       95},
      {"checkpoint_entry", decode_checkpoint_entry, sample_checkpoint_entries, 400, 95}};
}

}  // namespace troupe::test
