// Damaged files must load or be refused with an Error of their own. The sanitizers see the rest.

#include <leveldb/env.h>
#include <leveldb/table_builder.h>

#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <troupe/troupe.hpp>

#include "runtime/formats/checkpoint/checkpoint_index.hpp"
#include "runtime/formats/io/input_file.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

namespace fs = std::filesystem;
using Random = std::mt19937;

/// TROUPE_FUZZ_ROUNDS asks for a longer search.
unsigned rounds() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment
  const char* asked = std::getenv("TROUPE_FUZZ_ROUNDS");
  return asked != nullptr ? std::stoul(asked) : 200;
}

std::string mutated(std::string bytes, Random& random) {
  const auto below = [&](std::size_t limit) { return random() % std::max<std::size_t>(limit, 1); };
  const std::size_t at = below(bytes.size());
  const std::string other = bytes.substr(below(bytes.size()), 1 + below(24));
  // Most changes keep the length, because a binary message rarely survives the others.
  switch (below(8)) {
    case 0: return bytes.substr(0, at);
    case 1: return bytes.erase(at, 1 + below(8));
    case 2: return bytes.insert(at, below(2) == 0 ? other : "99999999999");
    case 3: return bytes.replace(at, other.size(), other);
    case 4: return bytes.replace(at, 1, 1, "\0\1\x7f\xff-09"[below(7)]);
    default: return bytes.replace(at, 1, 1, static_cast<char>(bytes[at] ^ (1 << below(8))));
  }
}

/// Swaps two lines, which leaves a text model well-formed more often than other changes do.
std::string with_lines_swapped(const std::string& text, Random& random) {
  std::vector<std::string> lines;
  std::istringstream input(text);
  for (std::string line; std::getline(input, line);) lines.push_back(line);
  const auto pick = [&]() -> std::string& {
    while (true) {
      std::string& line = lines[random() % lines.size()];
      if (line.find(": ") != std::string::npos) return line;
    }
  };
  std::swap(pick(), pick());
  std::string swapped;
  for (const std::string& line : lines) swapped += line + "\n";
  return swapped;
}

void write(const fs::path& file, const std::string& bytes) {
  std::ofstream(file, std::ios::binary) << bytes;
}

/// Calls `use` after each `damage`, which has a seed of its own.
void fuzz(const fs::path& file, const std::function<void(Random&)>& damage,
          const std::function<void()>& use) {
  REQUIRE(error_of(use) == "no error");
  const std::string original = read_whole(file);
  int refused = 0;
  for (unsigned seed = 0; seed < rounds(); ++seed) {
    Random random(seed);
    damage(random);
    const std::string error = error_of(use);
    INFO(file.string(), ", seed ", seed, ": ", error);
    CHECK_FALSE(error.starts_with("Internal"));
    refused += error != "no error" ? 1 : 0;
    write(file, original);
  }
  CHECK(refused > 0);
}

void fuzz_bytes(const fs::path& file, const std::function<void()>& use) {
  fuzz(file, [&](Random& random) { write(file, mutated(read_whole(file), random)); }, use);
}

struct Copies {
  Copies() { fs::copy(fixture("formats"), folder, fs::copy_options::recursive); }

  std::function<void()> loading(const std::string& name) const {
    return [path = folder / name] {
      const SavedModel model(path);
      for (const Signature& signature : model.signatures()) {
        if (signature.status.code == Code::internal) throw Error(signature.status);
      }
    };
  }

  Scratch scratch;
  fs::path folder = scratch / "formats";
};

TEST_CASE_FIXTURE(Copies, "damaged binary graphs load or are refused") {
  fuzz_bytes(folder / "frozen.pb", loading("frozen.pb"));
  for (const char* name : {"sessions", "sliced", "tables", "unsupported", "keras_saved"}) {
    fuzz_bytes(folder / name / "saved_model.pb", loading(name));
  }
}

TEST_CASE_FIXTURE(Copies, "damaged text graphs load or are refused") {
  fuzz_bytes(folder / "frozen.pbtxt", loading("frozen.pbtxt"));
  const fs::path file = folder / "sessions_text/saved_model.pbtxt";
  fuzz_bytes(file, loading("sessions_text"));
  fuzz(
      file, [&](Random& random) { write(file, with_lines_swapped(read_whole(file), random)); },
      loading("sessions_text"));
}

/// With valid checksums, as someone who meant it would write it.
void damage_an_entry(const fs::path& index, Random& random) {
  auto entries = parse_checkpoint_index(read_whole(index));
  std::string& entry = std::next(entries.begin(), random() % entries.size())->second;
  entry = mutated(entry, random);
  leveldb::WritableFile* opened = nullptr;
  REQUIRE(leveldb::Env::Default()->NewWritableFile(index, &opened).ok());
  const std::unique_ptr<leveldb::WritableFile> file(opened);
  leveldb::TableBuilder builder({}, opened);
  for (const auto& [key, value] : entries) builder.Add(key, value);
  REQUIRE(builder.Finish().ok());
}

TEST_CASE_FIXTURE(Copies, "damaged checkpoints load or are refused") {
  for (const char* name : {"sliced", "dtypes"}) {
    const fs::path index = folder / name / "variables/variables.index";
    fuzz_bytes(index, loading(name));
    fuzz(index, [&](Random& random) { damage_an_entry(index, random); }, loading(name));
  }
  fuzz_bytes(folder / "dtypes/variables/variables.data-00000-of-00001", loading("dtypes"));
}

TEST_CASE("damaged arrays load or are refused") {
  const Scratch scratch;
  const fs::path file = scratch / "array";
  for (const Tensor& tensor : {noise({2, 3}), Tensor::from(std::vector<std::string>{"a", "bcd"})}) {
    save_tensor(file, tensor);
    fuzz_bytes(file, [&] { load_tensor(file); });
    fs::remove(file);
    save_tensors(file, {{"x", tensor}, {"y", tensor}});
    fuzz_bytes(file, [&] { load_tensor(file, "x"); });
  }
}

}  // namespace
}  // namespace troupe::test
