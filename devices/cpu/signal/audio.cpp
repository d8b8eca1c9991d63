#include "devices/ops/signal/audio.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "devices/cpu/signal/dft.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/ops/signal/wav_format.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {
namespace {

using std::numbers::pi;

class Spectrogram final : public Kernel {
 public:
  explicit Spectrogram(const Operation& op)
      : settings_(op), shape_(op.output().shape), dft_(settings_.fft_length()) {
    const double step = 2 * pi / static_cast<double>(settings_.window);
    for (int i = 0; i < settings_.window; ++i)
      hann_window_.push_back(0.5 - (0.5 * std::cos(step * i)));
  }

  void run(const KernelCall& call) const override {
    const std::int64_t channels = shape_[0];
    const std::int64_t frames = shape_[1];
    parallel_for(call.threads, channels * frames, [&](std::int64_t first, std::int64_t last) {
      RealDft dft = dft_;
      std::vector<double> frame(settings_.fft_length());
      std::vector<Complex128> spectrum(shape_[2]);
      float* out = call.output<float>() + (first * shape_[2]);
      for (std::int64_t row = first; row < last; ++row) {
        const float* samples =
            call.input<float>(0) + (row % frames * settings_.stride * channels) + (row / frames);
        for (std::int64_t i = 0; i < settings_.window; ++i)
          frame[i] = samples[i * channels] * hann_window_[i];
        dft.forward(frame.data(), spectrum.data());
        for (const Complex128 term : spectrum) {
          const auto power =
              static_cast<float>((term.real() * term.real()) + (term.imag() * term.imag()));
          *out++ = settings_.is_squared ? power : std::sqrt(power);
        }
      }
    });
  }

 private:
  SpectrogramSettings settings_;
  Shape shape_;
  RealDft dft_;
  std::vector<double> hann_window_;
};

/// Overlapping triangles, evenly spaced on the mel scale.
class MelFilters {
 public:
  MelFilters(const MfccSettings& settings, std::int64_t bins, double sample_rate)
      : channels_(settings.channels) {
    const double hertz_per_bin = 0.5 * sample_rate / static_cast<double>(bins - 1);
    const double last = std::floor(settings.highest_hertz / hertz_per_bin);
    fits_ = last < static_cast<double>(bins);
    if (!fits_) return;
    const double lowest = mel(settings.lowest_hertz);
    const double spacing =
        (mel(settings.highest_hertz) - lowest) / static_cast<double>(channels_ + 1);
    // Rounding up leaves out the constant term.
    first_bin_ = static_cast<std::int64_t>(1.5 + (settings.lowest_hertz / hertz_per_bin));
    for (auto bin = static_cast<double>(first_bin_); bin <= last; ++bin) {
      const double peaks = (mel(bin * hertz_per_bin) - lowest) / spacing;
      const double below = std::clamp(std::floor(peaks), 0.0, static_cast<double>(channels_));
      shares_.push_back({static_cast<std::int64_t>(below), peaks - below});
    }
  }

  /// False if the filters reach beyond the highest bin.
  bool fits() const { return fits_; }

  /// The logarithm of each channel's sum of magnitudes. The result points into `sums`.
  std::span<const double> log_energies(const float* power, std::vector<double>& sums) const {
    constexpr double floor = 1e-12;
    // With a place for each end of the range, where there is no filter's peak.
    sums.assign(channels_ + 2, 0);
    power += first_bin_;
    for (const auto [below, above] : shares_) {
      const double magnitude = std::sqrt(double{*power++});
      sums[below] += magnitude * (1 - above);
      sums[below + 1] += magnitude * above;
    }
    const auto energies = std::span(sums).subspan(1, channels_);
    for (double& energy : energies) energy = std::log(std::max(energy, floor));
    return energies;
  }

 private:
  /// A bin lies between two peaks, and is shared between them.
  struct Share {
    std::int64_t peak_below;
    double part_for_above;
  };

  static double mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

  std::int64_t channels_;
  bool fits_ = false;
  std::int64_t first_bin_ = 0;
  std::vector<Share> shares_;
};

class Mfcc final : public Kernel {
 public:
  explicit Mfcc(const Operation& op)
      : settings_(op), frames_(op.shape(0).elements(0, 2)), bins_(op.shape(0)[2]) {
    const auto channels = static_cast<double>(settings_.channels);
    for (int i = 0; i < settings_.coefficients; ++i) {
      for (int j = 0; j < settings_.channels; ++j) {
        cosines_.push_back(std::sqrt(2 / channels) * std::cos(pi / channels * i * (j + 0.5)));
      }
    }
  }

  void run(const KernelCall& call) const override {
    const std::int32_t sample_rate = *call.input<std::int32_t>(1);
    require(sample_rate > 0, "the sample rate must be positive, got {}", sample_rate);
    const MelFilters filters(settings_, bins_, sample_rate);
    if (!filters.fits()) {
      // TensorFlow logs this, and goes on with zeros.
      std::fill_n(call.output<float>(), frames_ * settings_.coefficients, 0.0F);
      return;
    }
    parallel_for(call.threads, frames_, [&](std::int64_t first, std::int64_t last) {
      std::vector<double> sums;
      float* out = call.output<float>() + (first * settings_.coefficients);
      for (std::int64_t frame = first; frame < last; ++frame) {
        const auto energies = filters.log_energies(call.input<float>(0) + (frame * bins_), sums);
        for (auto row = cosines_.begin(); row != cosines_.end(); row += settings_.channels) {
          *out++ =
              static_cast<float>(std::inner_product(energies.begin(), energies.end(), row, 0.0));
        }
      }
    });
  }

 private:
  MfccSettings settings_;
  std::int64_t frames_;
  std::int64_t bins_;
  /// The first rows of the DCT-II's matrix.
  std::vector<double> cosines_;
};

template <class Made>
KernelPtr make(const Operation& op) {
  return std::make_unique<Made>(op);
}

KernelPtr encode_wav(const Operation& op) {
  return make_kernel([shape = op.shape(0)](const KernelCall& call) {
    const std::span samples(call.input<float>(0), shape.elements());
    *call.output<std::string>() = write_wav(samples, shape[1], *call.input<std::int32_t>(1));
  });
}

}  // namespace

KernelTable audio_kernels() {
  return {{"AudioSpectrogram", make<Spectrogram>}, {"EncodeWav", encode_wav}, {"Mfcc", make<Mfcc>}};
}

}  // namespace troupe::cpu
