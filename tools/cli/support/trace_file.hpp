#pragma once

#include <functional>
#include <map>
#include <string>
#include <troupe/run_metadata.hpp>
#include <vector>

namespace troupe::cli {

/// `--trace`: one Chrome trace of what all nodes have recorded. Without a path it does nothing.
class TraceFile {
 public:
  /// About 50 MB, which a browser still opens quickly.
  static constexpr std::size_t max_spans = 250'000;

  struct Span {
    enum class Kind : std::uint8_t { call, kernel, send, receive, collective };

    Kind kind = Kind::kernel;
    /// A node's address, or nothing for this process.
    std::string process;
    /// As in "CPU:0".
    std::string device;
    std::string name;
    /// A kernel's node, or else as in RunMetadata::Activity.
    std::string key;
    std::uint64_t bytes = 0;
    std::chrono::steady_clock::time_point start;
    std::chrono::steady_clock::time_point end;
    /// The span's row within its process, once it has been placed.
    int row = 0;
  };

  explicit TraceFile(std::string path) : path_(std::move(path)) {}

  bool is_wanted() const { return !path_.empty(); }
  void add(const RunMetadata& metadata);
  /// Runs `work`, unless the file cannot be written, and then writes it, also if `work` throws.
  void write_after(const std::function<void()>& work);

 private:
  void write();

  std::string path_;
  std::vector<Span> spans_;
  std::size_t dropped_ = 0;
};

}  // namespace troupe::cli
