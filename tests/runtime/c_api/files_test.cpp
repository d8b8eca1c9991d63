#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <fstream>
#include <map>
#include <set>
#include <thread>

#include "tests/runtime/c_api/client.hpp"
#include "tests/support/fixture.hpp"

namespace {

/// The rename that finds 0 here fails.
std::atomic<int> renames_before_failure = -1;
std::atomic<bool> is_next_sync_slow = false;

}  // namespace

// These two take the place of the C library's in libtensorflow too.
extern "C" [[gnu::visibility("default")]] int rename(const char* from, const char* to) noexcept {
  if (renames_before_failure < 0 || renames_before_failure-- > 0) {
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
  }
  errno = EIO;
  return -1;
}

extern "C" [[gnu::visibility("default")]] int fsync(int file) {
  if (is_next_sync_slow.exchange(false)) std::this_thread::sleep_for(std::chrono::seconds(1));
  return fdatasync(file);
}

namespace troupe::test {
namespace {

namespace fs = std::filesystem;

using Names = std::set<std::string>;

/// Saves "x" alone to `prefix`, or else "x" and "y" in two parts that it merges there.
struct SaverClient : Client {
  TF_Output text(const std::string& value) {
    return add_constant(unique_name(), strings({&value, 1}, 0));
  }
  TF_Output texts(const std::vector<std::string>& values) {
    return add_constant(unique_name(), strings(values, 1));
  }
  std::string unique_name() { return "node_" + std::to_string(++nodes); }

  TF_Operation* add_save(const fs::path& path, const std::string& name) {
    return add("SaveV2", unique_name(), {text(path), texts({name}), texts({""})},
               [&](auto* node) { TF_AddInputList(node, &x, 1); })
        .oper;
  }

  TF_Operation* add_merge() {
    const std::vector<std::string> parts{folder / "parts/0", folder / "parts/1"};
    const std::array saves{add_save(parts[0], "x"), add_save(parts[1], "y")};
    return add("MergeV2Checkpoints", "merge", {texts(parts), text(prefix)},
               [&](auto* node) {
                 for (TF_Operation* part : saves) TF_AddControlInput(node, part);
               })
        .oper;
  }

  TF_Output add_restore(const fs::path& path, const std::string& name) {
    const TF_DataType dtype = TF_FLOAT;
    return add("RestoreV2", unique_name(), {text(path), texts({name}), texts({""})},
               [&](auto* node) { TF_SetAttrTypeList(node, "dtypes", &dtype, 1); });
  }

  TF_Code store(TF_Operation* target, float value, std::int64_t count = 1,
                std::string_view options = {}) const {
    run(session, {{x, filled({count}, value).get()}}, {}, {target}, options);
    return code();
  }

  float first_of(TF_Output output) const {
    const auto results = run(session, {}, {output});
    REQUIRE_MESSAGE(code() == TF_OK, message());
    return floats_of(results[0])[0];
  }

  TF_Code code_of(TF_Output output) const {
    run(session, {}, {}, {output.oper});
    return code();
  }

  Names files() const {
    Names names;
    for (const fs::path& file : fs::directory_iterator(prefix.parent_path())) {
      names.insert(file.filename());
    }
    return names;
  }

  Scratch folder;
  fs::path prefix = folder / "c";
  int nodes = 0;
  TF_Output x = placeholder("x");
  TF_Operation* save = add_save(prefix, "x");
  TF_Operation* merge = add_merge();
  TF_Output restored = add_restore(prefix, "x");
  Owned<TF_Session> session = open();
  Names one_shard{"c.index", "c.data-00000-of-00001"};
  Names two_shards{"c.index", "c.data-00000-of-00002", "c.data-00001-of-00002"};
};

std::string contents_of(const fs::path& file) {
  std::ifstream input(file);
  return {std::istreambuf_iterator(input), {}};
}

mode_t mode_of(const fs::path& file) {
  return static_cast<mode_t>(fs::status(file).permissions());
}

TEST_CASE_FIXTURE(SaverClient, "a save that stops at any rename leaves a whole checkpoint") {
  for (TF_Operation* before : {save, merge}) {
    for (TF_Operation* after : {save, merge}) {
      std::set<float> seen;
      for (int renames = 0;; ++renames) {
        REQUIRE(store(before, 1) == TF_OK);
        renames_before_failure = renames;
        const TF_Code outcome = store(after, 2, 3);
        const bool has_failed = renames_before_failure.exchange(-1) < 0;
        CHECK((outcome != TF_OK) == has_failed);
        seen.insert(first_of(restored));
        if (!has_failed) break;
      }
      CHECK(seen == std::set<float>{1, 2});
      CHECK(first_of(restored) == 2);
    }
  }
}

TEST_CASE_FIXTURE(SaverClient, "a save leaves nothing of the checkpoint that it replaces") {
  for (TF_Operation* target : {save, save, merge, merge, save}) {
    REQUIRE(store(target, 1) == TF_OK);
    CHECK(files() == (target == save ? one_shard : two_shards));
  }
}

TEST_CASE_FIXTURE(SaverClient, "a save that finds no room changes nothing") {
  REQUIRE(store(save, 1) == TF_OK);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  // The first limit stops the shard, and the second the index.
  for (const std::int64_t count : {1000, 1}) {
    const rlimit tight{50, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &tight);
    const TF_Code outcome = store(save, 2, count);
    setrlimit(RLIMIT_FSIZE, &usual);
    CHECK(outcome == TF_RESOURCE_EXHAUSTED);
    CHECK(first_of(restored) == 1);
    CHECK(files() == one_shard);
  }
  std::signal(SIGXFSZ, handler);
}

TEST_CASE_FIXTURE(SaverClient, "a save that runs out of time changes nothing") {
  REQUIRE(store(save, 1) == TF_OK);
  is_next_sync_slow = true;
  const std::string_view timeout_of_100_ms = "\x10\x64";
  CHECK(store(save, 2, 1, timeout_of_100_ms) == TF_DEADLINE_EXCEEDED);
  is_next_sync_slow = false;
  CHECK(first_of(restored) == 1);
  CHECK(files() == one_shard);
}

TEST_CASE_FIXTURE(SaverClient, "saves to one prefix from many threads do not mix their files") {
  REQUIRE(store(save, 0) == TF_OK);
  std::atomic<int> failures = 0;
  std::vector<std::jthread> threads;
  for (int i = 1; i <= 3; ++i) {
    threads.emplace_back([&, i] {
      const Client own;
      for (int round = 0; round < 10; ++round) {
        own.run(session, {{x, filled({i}, 1).get()}}, {}, {save});
        if (own.code() == TF_OK) own.run(session, {}, {restored});
        if (own.code() != TF_OK) ++failures;
      }
    });
  }
  threads.clear();
  CHECK(failures == 0);
  CHECK(files() == one_shard);
}

TEST_CASE_FIXTURE(SaverClient, "a save is as private as the umask and the files it replaces") {
  const mode_t usual = umask(022);
  const auto modes_after = [&](TF_Operation* target) {
    CHECK(store(target, 1) == TF_OK);
    std::set<mode_t> modes;
    for (const std::string& name : files()) modes.insert(mode_of(folder / name));
    return modes;
  };
  CHECK(modes_after(save) == std::set<mode_t>{0644});
  for (const std::string& name : files()) chmod((folder / name).c_str(), 0640);
  for (TF_Operation* target : {save, merge, merge, save}) {
    CHECK(modes_after(target) == std::set<mode_t>{0640});
  }
  umask(077);
  CHECK(modes_after(save) == std::set<mode_t>{0600});
  umask(usual);
}

TEST_CASE_FIXTURE(SaverClient, "a merge leaves a folder that holds other files") {
  fs::create_directory(folder / "parts");
  std::ofstream(folder / "parts/notes") << "mine";
  CHECK(store(merge, 1) == TF_OK);
  CHECK(contents_of(folder / "parts/notes") == "mine");
}

TEST_CASE_FIXTURE(SaverClient, "file ops refuse a pipe instead of waiting for it") {
  const fs::path pipe = folder / "c.index";
  REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
  CHECK(code_of(add("ReadFile", "read", {text(pipe)})) == TF_FAILED_PRECONDITION);
  CHECK(code_of(add("WriteFile", "write", {text(pipe), text("")})) == TF_FAILED_PRECONDITION);
  CHECK(store(save, 1) == TF_FAILED_PRECONDITION);
  CHECK(code_of(restored) == TF_INVALID_ARGUMENT);
  CHECK(fs::is_fifo(pipe));
}

TEST_CASE_FIXTURE(SaverClient, "a file with a constant name is read at each run") {
  const TF_Output number =
      add("StringToNumber", "number", {add("ReadFile", "read", {text(folder / "number")})});
  for (const float value : {1.0F, 2.0F}) {
    std::ofstream(folder / "number") << value;
    CHECK(first_of(number) == value);
  }
  const std::string with_null = (folder / "number").string() + '\0' + ".txt";
  CHECK(code_of(add("ReadFile", "cut", {text(with_null)})) == TF_INVALID_ARGUMENT);
}

TEST_CASE_FIXTURE(SaverClient, "WriteFile runs only if the program built it, and follows a link") {
  std::ofstream(folder / "file") << "old";
  fs::create_symlink("file", folder / "link");
  const TF_Output write = add("WriteFile", "write", {text(folder / "link"), text("new")});
  const Owned<TF_Buffer> exported(TF_NewBuffer());
  TF_GraphToGraphDef(graph.get(), exported.get(), status.get());
  const Owned<TF_ImportGraphDefOptions> options(TF_NewImportGraphDefOptions());
  TF_ImportGraphDefOptionsSetPrefix(options.get(), "imported");
  TF_GraphImportGraphDef(graph.get(), exported.get(), options.get(), status.get());
  CHECK(code_of({TF_GraphOperationByName(graph.get(), "imported/write"), 0}) ==
        TF_PERMISSION_DENIED);
  CHECK(contents_of(folder / "file") == "old");
  CHECK(code_of(write) == TF_OK);
  CHECK(contents_of(folder / "file") == "new");
}

TEST_CASE_FIXTURE(SaverClient, "the restore ops of V1 read a V2 checkpoint, and refuse a V1 one") {
  REQUIRE(store(save, 5, 3) == TF_OK);
  const auto as_float = [](auto* node) { TF_SetAttrType(node, "dt", TF_FLOAT); };
  CHECK(first_of(add("Restore", "whole", {text(prefix), text("x")}, as_float)) == 5);
  const TF_Output part =
      add("RestoreSlice", "part", {text(prefix), text("x"), text("3 1,2")}, as_float);
  CHECK(floats_of(run(session, {}, {part}).at(0)).size() == 2);
  // Like an index, a V1 checkpoint is a LevelDB table.
  fs::copy_file(folder / "c.index", folder / "v1");
  CHECK(code_of(add_restore(folder / "v1", "x")) == TF_UNIMPLEMENTED);
  CHECK(message().find("V1 checkpoint") != std::string::npos);
}

/// A node in the text format. `attributes` are in that format too.
std::string text_node(const std::string& name, const std::string& op,
                      const std::vector<std::string>& inputs, const std::string& attributes = {}) {
  std::string text = "node { name: '" + name + "' op: '" + op + "' ";
  for (const std::string& input : inputs) text += "input: '" + input + "' ";
  return text + attributes + " }\n";
}

std::string text_constant(const std::string& name, const std::string& value,
                          const std::string& dims = {}) {
  return text_node(name, "Const", {},
                   "attr { key: 'dtype' value { type: DT_STRING } } "
                   "attr { key: 'value' value { tensor { dtype: DT_STRING tensor_shape { " +
                       dims + " } string_val: '" + value + "' } } }");
}

TEST_CASE_FIXTURE(SaverClient, "a model's init op opens no file outside the model") {
  std::ofstream(folder / "secret") << "7\n";
  const std::string types =
      "attr { key: 'key_dtype' value { type: DT_STRING } } "
      "attr { key: 'value_dtype' value { type: DT_INT64 } }";
  const std::string common = text_constant("secret", folder / "secret") +
                             text_constant("path", prefix) +
                             text_constant("names", "x", "dim { size: 1 }") +
                             text_constant("slices", "", "dim { size: 1 }") +
                             text_node("table", "HashTableV2", {}, types) +
                             text_node("size", "LookupTableSizeV2", {"table"});
  const std::string reading = text_node("read", "ReadFile", {"secret"}) +
                              text_node("number", "StringToNumber", {"read"},
                                        "attr { key: 'out_type' value { type: DT_INT64 } }") +
                              text_node("init", "LookupTableInsertV2", {"table", "read", "number"},
                                        "attr { key: 'Tin' value { type: DT_STRING } } "
                                        "attr { key: 'Tout' value { type: DT_INT64 } }");
  // Each with the reason why the table cannot be used afterwards, if it cannot.
  const std::multimap<std::string, std::string> inits{
      {"ReadFile", reading},
      {"not one of the model's assets",
       text_node("init", "InitializeTableFromTextFileV2", {"table", "secret"},
                 "attr { key: 'key_index' value { i: -2 } } "
                 "attr { key: 'value_index' value { i: -1 } }")},
      {"", text_node("init", "WriteFile", {"path", "secret"})},
      {"", text_node("init", "SaveV2", {"path", "names", "slices", "secret"},
                     "attr { key: 'dtypes' value { list { type: DT_STRING } } }")},
  };
  fs::create_directory(folder / "model");
  for (const auto& [cause, init] : inits) {
    std::ofstream(folder / "model/saved_model.pbtxt")
        << "meta_graphs { meta_info_def { tags: 'serve' } graph_def { " << common << init
        << " versions { producer: 100 } } collection_def { key: 'saved_model_main_op' "
           "value { node_list { value: 'init' } } } }";
    const Client loader;
    const Owned<TF_SessionOptions> options(TF_NewSessionOptions());
    const char* tag = "serve";
    const Owned<TF_Session> loaded(
        TF_LoadSessionFromSavedModel(options.get(), nullptr, (folder / "model").c_str(), &tag, 1,
                                     loader.graph.get(), nullptr, loader.status.get()));
    REQUIRE_MESSAGE(loaded != nullptr, loader.message());
    loader.run(loaded, {}, {{TF_GraphOperationByName(loader.graph.get(), "size"), 0}});
    CHECK(loader.message().ends_with(cause));
    CHECK((loader.code() == TF_OK) == cause.empty());
    CHECK(files() == Names{"model", "secret"});
  }
}

}  // namespace
}  // namespace troupe::test
