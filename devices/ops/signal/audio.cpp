#include "devices/ops/signal/audio.hpp"

#include <bit>
#include <utility>

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/signal/wav_format.hpp"
#include "devices/ops/string/strings.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Types spectrogram(const Operation& op) {
  op.require_rank(0, 2);
  const SpectrogramSettings settings(op);
  const std::int64_t spare = op.shape(0)[0] - settings.window;
  const std::int64_t frames = spare < 0 ? 0 : 1 + (spare / settings.stride);
  return {{DType::float32, {op.shape(0)[1], frames, (settings.fft_length() / 2) + 1}}};
}

Types mfcc(const Operation& op) {
  op.require_rank(0, 3);
  op.require_type(1, {DType::int32});
  require(op.shape(0)[2] >= 2, "a spectrogram of shape {} has too few frequencies", op.shape(0));
  return {{DType::float32, op.shape(0).with(2, MfccSettings(op).coefficients)}};
}

/// Returns `usual` unless the attribute asks for another size.
std::int64_t desired(const Operation& op, std::string_view attribute, std::int64_t usual) {
  const auto size = op.attribute<std::int64_t>(attribute);
  return size == -1 ? usual : size;
}

/// Missing frames are silent, and missing channels repeat the last.
Tensors decode_wav(const Operation& op) {
  const WavFile file(string_value(op, 0));
  const Shape shape{desired(op, "desired_samples", file.frames()),
                    desired(op, "desired_channels", file.channels())};
  const auto fill = [&](void* memory) {
    auto* const audio = static_cast<float*>(memory);
    float* next = audio;
    for (std::int64_t frame = 0; frame < std::min(shape[0], file.frames()); ++frame) {
      for (std::int64_t channel = 0; channel < shape[1]; ++channel) {
        *next++ = file.sample(frame, std::min(channel, file.channels() - 1));
      }
    }
    std::fill(next, audio + shape.elements(), 0.0F);
  };
  return {Tensor::build(DType::float32, shape, fill),
          Tensor::scalar(static_cast<std::int32_t>(file.sample_rate()))};
}

Types encode_wav(const Operation& op) {
  op.require_rank(0, 2);
  op.require_type(1, {DType::int32});
  return {{DType::string}};
}

}  // namespace

SpectrogramSettings::SpectrogramSettings(const Operation& op)
    : window(op.attribute<std::int64_t>("window_size")),
      stride(op.attribute<std::int64_t>("stride")),
      is_squared(op.attribute<bool>("magnitude_squared")) {
  require(window >= 2 && std::in_range<std::int32_t>(window),
          "window_size must be from 2 to 2^31 - 1, got {}", window);
  require(stride >= 1, "stride must be positive, got {}", stride);
}

std::int64_t SpectrogramSettings::fft_length() const {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(window)));
}

MfccSettings::MfccSettings(const Operation& op)
    : lowest_hertz(op.attribute<float>("lower_frequency_limit")),
      highest_hertz(op.attribute<float>("upper_frequency_limit")),
      channels(op.attribute<std::int64_t>("filterbank_channel_count")),
      coefficients(op.attribute<std::int64_t>("dct_coefficient_count")) {
  require(lowest_hertz >= 0 && highest_hertz > lowest_hertz,
          "{} to {} Hz is no range of frequencies", lowest_hertz, highest_hertz);
  require(channels >= 1 && channels <= max_channels,
          "filterbank_channel_count must be from 1 to {}, got {}", max_channels, channels);
  require(coefficients >= 1 && coefficients <= channels,
          "dct_coefficient_count must be from 1 to the {} channels, got {}", channels,
          coefficients);
}

OpRegistrations audio_ops() {
  return {
      {"AudioSpectrogram(input: float32) -> spectrogram: float32; "
       "window_size, stride: int, magnitude_squared = false",
       spectrogram},
      {"DecodeWav(contents: string) -> audio: float32, sample_rate: int32; "
       "desired_channels = -1, desired_samples = -1",
       decode_wav},
      {"EncodeWav(audio: float32, sample_rate: int32) -> contents: string", encode_wav},
      {"Mfcc(spectrogram: float32, sample_rate: int32) -> output: float32; "
       "upper_frequency_limit = 4000.0, lower_frequency_limit = 20.0, "
       "filterbank_channel_count = 40, dct_coefficient_count = 13",
       mfcc},
  };
}

}  // namespace troupe
