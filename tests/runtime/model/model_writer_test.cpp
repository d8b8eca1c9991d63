#include <cmath>
#include <fstream>
#include <thread>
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
  for (const float bad : {NAN, INFINITY}) {
    CHECK_ERROR(writer.write({{"weights", floats({1, bad, 3})}}), invalid_argument,
                "'weights' is no longer finite");
  }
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

TEST_CASE_FIXTURE(Saving, "a writer takes over what an interrupted first save has left") {
  ModelWriter(source, folder).write({});
  fs::remove(folder / "saved_model.pb");
  fs::create_directories(folder / ".troupe-partial/variables");
  ModelWriter(source, folder).write({{"weights", floats({4, 5, 6})}});
  CHECK_SAME(saved_weights(), floats({4, 5, 6}));
  CHECK_FALSE(fs::exists(folder / ".troupe-partial"));
}

TEST_CASE_FIXTURE(Saving, "a writer restores a save that was moved aside and not replaced") {
  ModelWriter(source, folder).write({{"weights", floats({4, 5, 6})}});
  fs::create_directories(folder / ".troupe-partial/variables");
  fs::rename(folder / "variables", folder / ".troupe-partial/replaced");
  const ModelWriter writer(source, folder, Overwrite::weights);
  CHECK_SAME(saved_weights(), floats({4, 5, 6}));
}

TEST_CASE_FIXTURE(Saving,
                  "a save that was committed in place but not moved up is the one to load") {
  ModelWriter(source, scratch / "newer").write({{"weights", floats({7, 8, 9})}});
  ModelWriter(source, folder).write({{"weights", floats({4, 5, 6})}});
  const fs::path next = folder / "variables/.troupe-next";
  fs::rename(scratch / "newer/variables", next);
  fs::rename(next / "variables.index", folder / "variables/variables.index");
  CHECK_SAME(saved_weights(), floats({7, 8, 9}));
  const ModelWriter writer(source, folder, Overwrite::weights);
  CHECK_FALSE(fs::exists(next));
  CHECK_SAME(saved_weights(), floats({7, 8, 9}));
}

TEST_CASE_FIXTURE(Saving, "a writer replaces other weights and models only when it is told to") {
  ModelWriter(source, folder).write({{"weights", floats({4, 5, 6})}});
  CHECK_ERROR(ModelWriter(source, folder), already_exists, "holds other weights");
  ModelWriter(source, folder, Overwrite::weights).write({{"weights", floats({7, 8, 9})}});
  const SavedModel other(fixture("models/classifier"));
  CHECK_ERROR(ModelWriter(other, folder, Overwrite::weights), already_exists, "another model");
  ModelWriter writer(other, folder, Overwrite::anything);
  CHECK_SAME(saved_weights(), floats({7, 8, 9}));
  writer.write({});
  CHECK(SavedModel(folder).variables().size() == other.variables().size());
}

TEST_CASE_FIXTURE(Saving, "a load beside saves gives the values of one of them") {
  for (const bool is_in_place : {false, true}) {
    ModelWriter writer(source, folder, Overwrite::weights);
    writer.write({{"weights", floats({0, 0, 0})}, {"count", Tensor::scalar<std::int64_t>(0)}});
    if (is_in_place) std::ofstream(folder / "variables/mine.txt") << "mine";
    const std::jthread saving([&](const std::stop_token& stop) {
      for (std::int64_t i = 1; !stop.stop_requested(); ++i) {
        writer.write(
            {{"weights", floats({static_cast<float>(i), 0, 0})}, {"count", Tensor::scalar(i)}});
      }
    });
    for (int i = 0; i < 30; ++i) {
      const NamedTensors loaded = SavedModel(folder).variables();
      CHECK(loaded.at("weights").values<float>()[0] ==
            static_cast<float>(loaded.at("count").values<std::int64_t>()[0]));
    }
  }
}

}  // namespace
}  // namespace troupe::test
