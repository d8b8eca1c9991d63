#include "shell/terminal/line_reader.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <system_error>
#include <troupe/status.hpp>
#include <utility>

#include "shell/syntax/splitter.hpp"

namespace troupe::cli::shell {
namespace {

constexpr std::size_t block_bytes = 1 << 16;

[[noreturn]] void fail_to_read(const std::string& file) {
  const int error = errno;
  Code code = error == ENOENT ? Code::not_found : Code::invalid_argument;
  if (error == EACCES) code = Code::permission_denied;
  throw Error(code, "cannot read " + file + ": " + std::generic_category().message(error));
}

}  // namespace

LineReader::LineReader(const std::string& file, Signals& signals)
    : file_(file),
      signals_(&signals),
      descriptor_(file == "-" ? dup(STDIN_FILENO) : open(file.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail_to_read(file);
}

LineReader::~LineReader() {
  close(descriptor_);
}

std::optional<std::string> LineReader::next() {
  std::string line;
  while (position_ < buffer_.size() || fill()) {
    const char byte = buffer_[position_++];
    if (std::exchange(follows_return_, byte == '\r') && byte == '\n') continue;
    if (byte == '\n' || byte == '\r') return line;
    line += byte;
    if (line.size() > Splitter::max_bytes) {
      throw Error(Code::invalid_argument,
                  "a line may have 1 MiB, and one of " + file_ + " has more");
    }
  }
  if (line.empty()) return {};
  return line;
}

bool LineReader::fill() {
  for (auto event = Signals::Event::redraw; event != Signals::Event::input;) {
    event = signals_->wait(descriptor_);
    if (event == Signals::Event::interrupt) throw Error(Code::cancelled, "interrupted");
  }
  buffer_.resize(block_bytes);
  const ssize_t count = read(descriptor_, buffer_.data(), buffer_.size());
  if (count < 0) fail_to_read(file_);
  buffer_.resize(count);
  position_ = 0;
  return count > 0;
}

}  // namespace troupe::cli::shell
