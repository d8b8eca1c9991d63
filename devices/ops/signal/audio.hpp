#pragma once

#include <cstdint>

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// The attributes of an AudioSpectrogram.
struct SpectrogramSettings {
  explicit SpectrogramSettings(const Operation& op);

  /// The power of two to which a window is padded.
  std::int64_t fft_length() const;

  std::int64_t window;
  std::int64_t stride;
  bool is_squared;
};

/// The attributes of an Mfcc.
struct MfccSettings {
  /// The cosine transform's table grows with the square of this.
  static constexpr std::int64_t max_channels = 2048;

  explicit MfccSettings(const Operation& op);

  double lowest_hertz;
  double highest_hertz;
  std::int64_t channels;
  std::int64_t coefficients;
};

}  // namespace troupe
