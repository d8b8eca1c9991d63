#include "runtime/formats/saved_model/other_formats.hpp"

#include <array>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr std::string_view from_keras =
    "write a SavedModel with keras.saving.load_model(FILE) and model.export(FOLDER)";
constexpr std::string_view from_source =
    "export the model that it came from with model.export or tf.saved_model.save";
constexpr std::string_view from_checkpoint =
    "restore it into its model, and export that with model.export or tf.saved_model.save";
constexpr std::string_view as_utf8 = "save it as UTF-8";

struct Format {
  std::size_t offset;
  std::string_view magic;
  std::string_view name;
  std::string_view advice;
};

constexpr std::array formats{
    Format{0, "\x89HDF", "a Keras HDF5 file", from_keras},
    Format{4, "TFL3", "a TensorFlow Lite model", from_source},
    Format{0, "\x1f\x8b", "a gzip archive", "unpack it first"},
    Format{257, "ustar", "a tar archive", "unpack it first"},
    Format{0, "\x93NUMPY", "a numpy array", "give it as an input"},
    Format{0, "version https://git-lfs", "a Git LFS pointer", "fetch the file with `git lfs pull`"},
    Format{0, "model_checkpoint_path", "a list of checkpoints", from_checkpoint},
    Format{0, "{", "JSON, as TensorFlow.js and Keras write it", from_source},
    Format{0, "<!DOCTYPE", "a web page", "download the file itself"},
    Format{0, "\xff\xfe", "UTF-16 text", as_utf8},
    Format{0, "\xfe\xff", "UTF-16 text", as_utf8},
};

[[noreturn]] void refuse(std::string_view name, std::string_view advice) {
  fail(Code::invalid_argument, "it is {}; {}", name, advice);
}

// An ONNX file's first field is a small version number. So is a SavedModel's, but that one is 1.
bool is_onnx(std::string_view bytes) {
  return bytes.size() > 2 && bytes[0] == '\x08' && bytes[1] >= 3 && bytes[1] < 32;
}

bool can_find(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

}  // namespace

void reject_other_file_format(std::string_view bytes) {
  for (const auto& [offset, magic, name, advice] : formats) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(magic)) refuse(name, advice);
  }
  if (bytes.starts_with("PK")) {
    refuse("a Keras file or another zip archive", fmt::format("unpack it, or {}", from_keras));
  }
  if (bytes.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb"sv)) {
    refuse("the index of a checkpoint, which holds no graph", from_checkpoint);
  }
  if (is_onnx(bytes)) refuse("an ONNX model", fmt::format("{}, or use onnx2tf", from_source));
}

void reject_other_folder_format(const fs::path& folder) {
  if (can_find(folder / "checkpoint") || can_find(folder.string() + ".index")) {
    refuse("a checkpoint, which holds no graph", from_checkpoint);
  }
  if (can_find(folder / "model.weights.h5")) refuse("an unpacked Keras file", from_keras);
  std::error_code unreadable;
  for (fs::directory_iterator entry(folder, unreadable); entry != fs::directory_iterator();
       entry.increment(unreadable)) {
    if (can_find(entry->path() / "saved_model.pb")) {
      refuse("a folder of models", fmt::format("give one, such as {}", entry->path().string()));
    }
  }
}

}  // namespace troupe
