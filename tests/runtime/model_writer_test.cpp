#include <fstream>
#include <troupe/troupe.hpp>

#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

namespace fs = std::filesystem;

struct Saving {
  Tensor saved_weights() const { return SavedModel(folder).variables().at("weights"); }

  SavedModel source{fixture("models/basics")};
  Scratch scratch;
  fs::path folder = scratch / "saved";
};

TEST_CASE_FIXTURE(Saving, "each save replaces the values and notes of the one before") {
  ModelWriter writer(source, folder);
  writer.write({{"weights", floats({4, 5, 6})}}, {{"first.txt", "1"}});
  CHECK_SAME(saved_weights(), floats({4, 5, 6}));
  CHECK(fs::file_size(folder / "variables/first.txt") == 1);
  writer.write({{"weights", floats({7, 8, 9})}});
  CHECK_SAME(saved_weights(), floats({7, 8, 9}));
  CHECK_SAME(SavedModel(folder).variables().at("count"), source.variables().at("count"));
  CHECK_FALSE(fs::exists(folder / "variables/first.txt"));
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 2);
}

TEST_CASE_FIXTURE(Saving, "a model is saved over itself, and keeps its assets and other files") {
  fs::copy(fixture("models/basics"), folder, fs::copy_options::recursive);
  fs::create_directory(folder / "assets");
  std::ofstream(folder / "assets/words.txt") << "word";
  std::ofstream(folder / "mine.txt") << "mine";
  ModelWriter(SavedModel(folder), folder).write({{"weights", floats({4, 5, 6})}});
  CHECK_SAME(saved_weights(), floats({4, 5, 6}));
  CHECK(fs::file_size(folder / "mine.txt") == 4);
  ModelWriter(SavedModel(folder), scratch / "new/copy/").write({});
  CHECK(fs::file_size(scratch / "new/copy/assets/words.txt") == 4);
}

TEST_CASE_FIXTURE(Saving, "a save that is refused leaves the last one") {
  ModelWriter writer(source, folder);
  writer.write({{"weights", floats({4, 5, 6})}});
  CHECK_ERROR(writer.write({{"weight", floats({1})}}), invalid_argument, "no variable 'weight'");
  CHECK_ERROR(writer.write({{"weights", floats({1})}}), invalid_argument, "variable 'weights' is");
  CHECK_ERROR(writer.write({}, {{"../note", ""}}), invalid_argument, "cannot be called");
  CHECK_ERROR(writer.write({}, {{"variables.index", ""}}), invalid_argument, "cannot be called");
  CHECK_ERROR(ModelWriter(source, folder), failed_precondition, "another job");
  CHECK_SAME(saved_weights(), floats({4, 5, 6}));
}

TEST_CASE_FIXTURE(Saving, "a writer refuses another model's folder, and a file") {
  ModelWriter(source, folder).write({});
  CHECK_ERROR(ModelWriter(SavedModel(fixture("models/classifier")), folder), already_exists,
              "another model");
  CHECK_ERROR(ModelWriter(source, folder / "saved_model.pb"), invalid_argument, "not a folder");
  fs::remove(folder / "saved_model.pb");
  CHECK_ERROR(ModelWriter(source, folder), already_exists, "variables belongs to another model");
}

TEST_CASE_FIXTURE(Saving, "M9: a writer takes over what an interrupted first save has left") {
  ModelWriter(source, folder).write({});
  fs::remove(folder / "saved_model.pb");
  fs::create_directories(folder / ".troupe-partial/variables");
  ModelWriter(source, folder).write({{"weights", floats({4, 5, 6})}});
  CHECK_SAME(saved_weights(), floats({4, 5, 6}));
  CHECK_FALSE(fs::exists(folder / ".troupe-partial"));
}

TEST_CASE_FIXTURE(Saving, "M9: a writer restores a save that was moved aside and not replaced") {
  ModelWriter(source, folder).write({{"weights", floats({4, 5, 6})}});
  fs::create_directories(folder / ".troupe-partial/variables");
  fs::rename(folder / "variables", folder / ".troupe-partial/replaced");
  const ModelWriter writer(source, folder);
  CHECK_SAME(saved_weights(), floats({4, 5, 6}));
}

}  // namespace
}  // namespace troupe::test
