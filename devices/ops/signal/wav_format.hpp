#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// WAV files of 16-bit samples, which stand for numbers in [-1, 1).
namespace troupe {

/// A view of a file's contents.
class WavFile {
 public:
  /// Throws InvalidArgument for a damaged file, or one of another kind.
  explicit WavFile(std::string_view contents);

  std::uint32_t sample_rate() const { return sample_rate_; }
  std::int64_t channels() const { return channels_; }
  std::int64_t frames() const;
  float sample(std::int64_t frame, std::int64_t channel) const;

 private:
  std::uint32_t sample_rate_ = 0;
  std::int64_t channels_ = 0;
  std::string_view samples_;
};

/// `samples` go frame by frame. Those out of range are clipped.
std::string write_wav(std::span<const float> samples, std::int64_t channels,
                      std::int64_t sample_rate);

}  // namespace troupe
