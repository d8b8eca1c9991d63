#include "devices/ops/signal/wav_format.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

constexpr std::int64_t sample_bytes = 2;
constexpr float full_scale = 32768;
constexpr std::uint16_t pcm = 1;

/// The body of the chunk "fmt ".
struct Format {
  std::uint16_t coding;
  std::uint16_t channels;
  std::uint32_t sample_rate;
  std::uint32_t bytes_per_second;
  std::uint16_t bytes_per_frame;
  std::uint16_t bits_per_sample;
};
static_assert(sizeof(Format) == 16);

std::string_view take(std::string_view& rest, std::size_t bytes) {
  require(bytes <= rest.size(), "the WAV file ends {} bytes too soon", bytes - rest.size());
  const std::string_view taken = rest.substr(0, bytes);
  rest.remove_prefix(bytes);
  return taken;
}

template <class T>
T take(std::string_view& rest) {
  T value{};
  take(rest, sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

template <class T>
void append(std::string& file, const T& value) {
  file.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

Format take_format(std::string_view& rest) {
  // Before the format, TensorFlow allows only padding and the chunks of Broadcast WAV.
  constexpr std::array preambles{"JUNK", "bext", "iXML", "qlty", "mext", "levl", "link", "axml"};
  for (std::string_view name = take(rest, 4); name != "fmt "; name = take(rest, 4)) {
    require(std::find(preambles.begin(), preambles.end(), name) != preambles.end(),
            "the WAV file has a chunk '{}' before its format", name);
    take(rest, take<std::uint32_t>(rest));
  }
  std::string_view body = take(rest, take<std::uint32_t>(rest));
  require(body.size() == 16 || body.size() == 18, "a WAV format has 16 or 18 bytes, not {}",
          body.size());
  const auto format = take<Format>(body);
  require(format.coding == pcm && format.bits_per_sample == 8 * sample_bytes,
          "only 16-bit PCM can be read, not {} bits in coding {}", format.bits_per_sample,
          format.coding);
  require(format.channels > 0 && format.bytes_per_frame == format.channels * sample_bytes &&
              format.bytes_per_second == std::uint64_t{format.bytes_per_frame} * format.sample_rate,
          "{} channels at {} Hz do not take {} bytes a frame and {} a second", format.channels,
          format.sample_rate, format.bytes_per_frame, format.bytes_per_second);
  return format;
}

}  // namespace

WavFile::WavFile(std::string_view contents) {
  const std::string_view header = take(contents, 12);
  require(header.starts_with("RIFF") && header.ends_with("WAVE"), "this is not a WAV file");
  const Format format = take_format(contents);
  std::optional<std::string_view> samples;
  while (!contents.empty()) {
    const std::string_view name = take(contents, 4);
    const std::size_t size = take<std::uint32_t>(contents);
    require(std::in_range<std::int32_t>(size), "a WAV chunk cannot have {} bytes", size);
    if (name == "data") {
      require(!samples, "the WAV file has two chunks of samples");
      samples = take(contents, size - (size % format.bytes_per_frame));
    } else {
      contents.remove_prefix(std::min(size, contents.size()));
    }
  }
  require(samples.has_value(), "the WAV file has no chunk of samples");
  sample_rate_ = format.sample_rate;
  channels_ = format.channels;
  samples_ = *samples;
}

std::int64_t WavFile::frames() const {
  return std::ssize(samples_) / (channels_ * sample_bytes);
}

float WavFile::sample(std::int64_t frame, std::int64_t channel) const {
  std::int16_t level = 0;
  std::memcpy(&level, &samples_[((frame * channels_) + channel) * sample_bytes], sample_bytes);
  return static_cast<float>(level) / full_scale;
}

std::string write_wav(std::span<const float> samples, std::int64_t channels,
                      std::int64_t sample_rate) {
  constexpr std::int64_t header_bytes = 44;
  const std::int64_t data_bytes = std::ssize(samples) * sample_bytes;
  require(sample_rate > 0 && channels > 0 && std::in_range<std::uint16_t>(channels) &&
              std::in_range<std::uint32_t>(header_bytes + data_bytes),
          "a WAV file cannot hold {} samples in {} channels at {} Hz", samples.size(), channels,
          sample_rate);
  std::string file = "RIFF";
  file.reserve(header_bytes + data_bytes);
  append(file, static_cast<std::uint32_t>(header_bytes - 8 + data_bytes));
  file += "WAVEfmt ";
  append(file, std::uint32_t{sizeof(Format)});
  append(file, Format{.coding = pcm,
                      .channels = static_cast<std::uint16_t>(channels),
                      .sample_rate = static_cast<std::uint32_t>(sample_rate),
                      .bytes_per_second =
                          static_cast<std::uint32_t>(sample_rate * channels * sample_bytes),
                      .bytes_per_frame = static_cast<std::uint16_t>(channels * sample_bytes),
                      .bits_per_sample = 8 * sample_bytes});
  file += "data";
  append(file, static_cast<std::uint32_t>(data_bytes));
  for (const float sample : samples) {
    const float level = std::isnan(sample) ? 0 : std::round(sample * full_scale);
    append(file, static_cast<std::int16_t>(std::clamp(level, -full_scale, full_scale - 1)));
  }
  return file;
}

}  // namespace troupe
