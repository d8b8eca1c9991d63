#include <fstream>
#include <sstream>
#include <troupe/troupe.hpp>

#include "devices/plan/passes/inliner.hpp"
#include "tests/support/check.hpp"
#include "tests/support/models.hpp"

namespace troupe::test {
namespace {

namespace fs = std::filesystem;

TEST_CASE("a Keras model gives TensorFlow's outputs") {
  check_inference("CPU");
}

TEST_CASE("training steps follow TensorFlow's losses, with dropout and batch norm") {
  check_training("CPU");
}

/// A copy of a model, to be damaged.
struct Copy {
  explicit Copy(const std::string& name = "models/classifier") {
    fs::copy(fixture(name), folder, fs::copy_options::recursive);
  }

  static std::string read(const fs::path& file) {
    return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
  }
  static void write(const fs::path& file, const std::string& bytes) {
    std::ofstream(file, std::ios::binary) << bytes;
  }
  SavedModel load() const { return SavedModel(folder); }

  Scratch scratch;
  fs::path folder = scratch / "my model";
  fs::path graph = folder / "saved_model.pb";
  fs::path index = folder / "variables/variables.index";
  fs::path shard = folder / "variables/variables.data-00000-of-00001";
};

TEST_CASE("a missing or shortened file of a model is named") {
  for (const auto file : {&Copy::graph, &Copy::index, &Copy::shard}) {
    const Copy copy;
    const fs::path& path = copy.*file;
    for (const std::uintmax_t size : {40, 0}) {
      fs::resize_file(path, size);
      CHECK_ERROR(copy.load(), data_loss, path.string());
    }
    fs::remove(path);
    CHECK_ERROR(copy.load(), not_found, path.string());
  }
}

TEST_CASE_FIXTURE(Copy, "no flipped bit in a checkpoint changes a variable unnoticed") {
  const NamedTensors original = load().variables();
  for (const fs::path& file : {index, shard}) {
    const std::string bytes = read(file);
    int refused = 0;
    for (std::size_t i = 0; i < bytes.size(); i += 13) {
      std::string damaged = bytes;
      damaged[i] ^= 0x10;
      write(file, damaged);
      try {
        const NamedTensors loaded = load().variables();
        for (const auto& [name, value] : original) CHECK_SAME(loaded.at(name), value);
      } catch (const Error& error) {
        CHECK(error.code() == Code::data_loss);
        ++refused;
      }
    }
    CHECK(refused > 0);
    write(file, bytes);
  }
}

TEST_CASE("a graph with flipped bits runs or is refused, without an internal error") {
  const Copy copy("models/residual");
  const std::string bytes = Copy::read(copy.graph);
  const NamedTensors inputs{{"x", load_tensor(copy.folder / "x.npy")}};
  Context context;
  for (std::size_t i = 0; i < bytes.size(); i += 151) {
    // The high byte of a size would make a valid graph that needs gigabytes.
    if (bytes[i] == 0) continue;
    std::string damaged = bytes;
    damaged[i] = static_cast<char>(damaged[i] ^ (1 << (i % 3)));
    Copy::write(copy.graph, damaged);
    const std::string error = error_of([&] { Model(context, copy.load()).signature()(inputs); });
    INFO("byte ", i, ": ", error);
    CHECK_FALSE(error.starts_with("Internal"));
  }
}

TEST_CASE_FIXTURE(Copy, "what is not a SavedModel folder is told apart") {
  write(scratch / "model.keras", "PK");
  CHECK_ERROR(SavedModel(scratch / "model.keras"), invalid_argument, "model.export");
  CHECK_ERROR(SavedModel{graph}, invalid_argument, "give the folder");
  CHECK_ERROR(SavedModel(folder, {"train"}), not_found, "there are: [serve]");
}

TEST_CASE("a function that calls itself is refused") {
  Graph body;
  body.results = {body.add({"again", "f", {body.add_parameter("x")}})};
  Inliner library;
  library.add("f", [&] { return body; });
  CHECK_ERROR(library.inline_calls(body), unimplemented, "'f' calls itself");
}

}  // namespace
}  // namespace troupe::test
