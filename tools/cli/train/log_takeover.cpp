#include "train/log_takeover.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <troupe/status.hpp>

#include "support/json.hpp"

namespace troupe::cli {
namespace {

namespace fs = std::filesystem;

/// Reads a file's lines from the last to the first.
class LinesBackwards {
 public:
  explicit LinesBackwards(const fs::path& path)
      : file_(path, std::ios::binary), unread_(fs::file_size(path)) {
    file_.exceptions(std::ios::failbit);
  }

  /// The bytes before the line that `next` has returned last.
  std::uintmax_t offset() const { return offset_; }

  /// The first result is what follows the last line break. A line beyond any real length is cut.
  std::optional<std::string> next() {
    constexpr std::size_t max_line_bytes = 16 << 20;
    if (is_done_) return {};
    std::string reversed;
    for (; !block_.empty() || read_block(); block_.pop_back()) {
      if (block_.back() == '\n') break;
      if (reversed.size() < max_line_bytes) reversed += block_.back();
    }
    offset_ = unread_ + block_.size();
    is_done_ = block_.empty();
    if (!is_done_) block_.pop_back();
    return std::string(reversed.rbegin(), reversed.rend());
  }

 private:
  bool read_block() {
    block_.resize(std::min<std::uintmax_t>(unread_, 64 << 10));
    unread_ -= block_.size();
    file_.seekg(static_cast<std::streamoff>(unread_)).read(block_.data(), std::ssize(block_));
    return !block_.empty();
  }

  std::ifstream file_;
  std::uintmax_t unread_;
  std::uintmax_t offset_ = 0;
  std::string block_;
  bool is_done_ = false;
};

LogEnd end_of_log(LinesBackwards& lines) {
  LogEnd end;
  while (const std::optional<std::string> text = lines.next()) {
    const Json line = Json::parse(*text, nullptr, /*allow_exceptions=*/false);
    if (!line.is_object()) continue;
    if (const Json time = line.value("time_s", Json()); time.is_number()) {
      end.time_s = std::max(end.time_s, time.get<double>());
    }
    if (line.value("event", Json()) == "epoch") end.ends_with_epoch = true;
    const bool is_start = line.value("event", Json()) == "start";
    if (const Json step = line.value(is_start ? "steps_done" : "step", Json());
        step.is_number_integer()) {
      end.step = step.get<std::int64_t>();
      break;
    }
  }
  return end;
}

void sync_path(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = descriptor >= 0 && fsync(descriptor) == 0 ? 0 : errno;
  if (descriptor >= 0) close(descriptor);
  if (error != 0) throw std::system_error(error, std::generic_category());
}

LogEnd stage_log(const fs::path& log, const fs::path& staged, bool keeps_lines) {
  if (!keeps_lines || !fs::exists(log)) return {};
  fs::copy_file(log, staged, fs::copy_options::overwrite_existing);
  LinesBackwards lines(staged);
  lines.next();
  fs::resize_file(staged, lines.offset());
  // After a power cut, the name could otherwise stand for a file that has lost the old lines.
  sync_path(staged);
  return end_of_log(lines);
}

}  // namespace

std::optional<fs::path> replaceable_log(const fs::path& path) {
  constexpr int max_links = 40;
  fs::path file = fs::absolute(path);
  // Opening the path reports what is wrong with it.
  std::error_code error;
  for (int links = 0; links < max_links; ++links) {
    const fs::path folder = fs::canonical(file.parent_path(), error);
    if (error || folder.native().starts_with("/proc/")) return {};
    file = folder / file.filename();
    const fs::file_status status = fs::symlink_status(file, error);
    if (is_regular_file(status) || status.type() == fs::file_type::not_found) return file;
    if (!is_symlink(status)) return {};
    file = folder / fs::read_symlink(file, error);
  }
  return {};
}

LogEnd take_over_log(const fs::path& log, const Fence& fence, bool keeps_lines,
                     std::ofstream& output) {
  const fs::path staged = fence.path() / "log";
  try {
    const LogEnd end = stage_log(log, staged, keeps_lines);
    // Opened before the rename, after which the name may already be a successor's.
    output.open(staged, std::ios::app);
    if (!output) throw std::system_error(errno, std::generic_category());
    // Some file systems have no modes.
    if (std::error_code ignored; fs::exists(log)) {
      fs::permissions(staged, fs::status(log).permissions(), ignored);
    }
    fs::rename(staged, log);
    return end;
  } catch (const std::system_error& error) {
    std::error_code absent;
    fs::remove(staged, absent);
    fence.require_held();
    throw Error(Code::unknown, fmt::format("{}: cannot replace it with a copy: {}", log.native(),
                                           error.code().message()));
  }
}

}  // namespace troupe::cli
