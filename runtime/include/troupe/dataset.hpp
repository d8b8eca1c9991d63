#pragma once

#include <span>

#include "troupe/row_order.hpp"
#include "troupe/saved_model.hpp"

namespace troupe {

/// Where rows come from. docs/data.md describes the formats.
struct DataSource {
  /// The input to feed. If it is empty, the files feed the inputs that nothing else feeds, by name.
  std::string input;
  /// A file, a pipe, a glob or a folder. A ":NAME" at its end picks a feature of tf.Examples or an
  /// array of .npz files. A ":NAME" alone picks it from the sources that have no input.
  std::string path;
};

struct DatasetOptions {
  /// Data is held in memory while it fits into this many bytes. The rest is read when it is needed.
  std::int64_t memory_bytes = std::int64_t{192} << 20U;
  /// The most threads that decode the images of one call. With 0, one for each core, up to 8.
  int threads = 0;
};

/// The rows of a signature's inputs, from array files, TFRecord files or a folder of images. Any
/// thread may read it, and copies are cheap.
class TROUPE_API Dataset {
 public:
  /// Throws unless the sources feed each input, apart from `group_size` and `group_key`, with
  /// equally many rows. Several sources for one input are its shards, in order.
  Dataset(const std::vector<DataSource>& sources, const Signature& signature,
          const DatasetOptions& options = {});

  std::int64_t rows() const;
  /// The subfolders of a folder of images, in the order of their labels. Other data has none.
  const std::vector<std::string>& classes() const;
  /// Whether some rows came from a pipe, which no other process can read again.
  bool is_from_pipe() const;

  /// These rows, in the dtypes and shapes that the signature takes. An error names the file and the
  /// place in it.
  NamedTensors gather(std::span<const std::int64_t> rows) const;
  NamedTensors slice(std::int64_t first, std::int64_t count) const;

  /// The SHA-256 of each input's values, or of its images' files. With over 256 MiB of these, each
  /// digest covers a sample of evenly spaced rows, and starts with "sampled:".
  std::map<std::string, std::string> digests() const;
  /// Digests of all rows, however long it takes to read them.
  std::map<std::string, std::string> full_digests() const;

 private:
  struct Contents;

  std::shared_ptr<const Contents> contents_;
};

/// The files, or the folder of images, that the path of a DataSource stands for.
TROUPE_API std::vector<std::string> data_paths(const std::string& path);

}  // namespace troupe
