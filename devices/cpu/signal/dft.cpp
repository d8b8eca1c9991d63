#include "devices/cpu/signal/dft.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

#include "devices/ops/support/cancellation.hpp"

namespace troupe::cpu {
namespace {

// KissFFT's time grows with the sum of a length's prime factors.
constexpr std::int64_t largest_direct_factor = 31;

bool has_large_factor(std::int64_t length) {
  for (std::int64_t factor = 2; factor <= largest_direct_factor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

/// The point on the unit circle at `numerator / denominator` half turns.
Complex128 half_turns(std::int64_t numerator, std::int64_t denominator) {
  return std::polar(
      1.0, std::numbers::pi * static_cast<double>(numerator) / static_cast<double>(denominator));
}

std::vector<Complex128> chirp_for(std::int64_t length, bool inverse) {
  std::vector<Complex128> chirp(has_large_factor(length) ? length : 0);
  // k squared, less whole turns, which would cost the angle its precision.
  std::int64_t square = 0;
  for (std::int64_t k = 0; k < std::ssize(chirp); ++k) {
    chirp[k] = half_turns(inverse ? square : -square, length);
    square = (square + (2 * k) + 1) % (2 * length);
  }
  return chirp;
}

}  // namespace

Dft::Dft(std::int64_t length, bool inverse)
    : chirp_(chirp_for(length, inverse)),
      padded_(chirp_.empty() ? 0 : std::bit_ceil((2 * chirp_.size()) - 1)),
      product_(padded_.size()),
      chirp_spectrum_(padded_.size()),
      kiss_(chirp_.empty() ? length : padded_.size(), chirp_.empty() && inverse) {
  if (chirp_.empty()) return;
  const std::size_t size = padded_.size();
  for (std::size_t k = 0; k < chirp_.size(); ++k) {
    padded_[k] = padded_[(size - k) % size] = std::conj(chirp_[k]) / static_cast<double>(size);
  }
  kiss_.transform(padded_.data(), chirp_spectrum_.data());
}

void Dft::operator()(const Complex128* in, Complex128* out) {
  check_cancelled();
  if (chirp_.empty()) {
    kiss_.transform(in, out);
  } else {
    convolve(in, out);
  }
}

void Dft::convolve(const Complex128* in, Complex128* out) {
  const auto end =
      std::transform(chirp_.begin(), chirp_.end(), in, padded_.begin(), std::multiplies());
  std::fill(end, padded_.end(), 0);
  kiss_.transform(padded_.data(), product_.data());
  // Conjugating before and after the forward transform gives the inverse.
  for (std::size_t k = 0; k < product_.size(); ++k)
    product_[k] = std::conj(product_[k] * chirp_spectrum_[k]);
  kiss_.transform(product_.data(), padded_.data());
  for (std::size_t k = 0; k < chirp_.size(); ++k) out[k] = std::conj(padded_[k]) * chirp_[k];
}

RealDft::RealDft(std::int64_t length)
    : length_(length),
      in_(length % 2 == 0 ? length / 2 : length),
      out_(in_.size()),
      dft_(std::ssize(in_), false) {
  if (length % 2 != 0) return;
  for (std::int64_t k = 0; k < length / 2; ++k) {
    twiddles_.push_back(Complex128(0, -1) * half_turns(-k, length / 2));
  }
}

void RealDft::forward(const double* signal, Complex128* spectrum) {
  const std::int64_t half = length_ / 2;
  if (twiddles_.empty()) {
    std::copy_n(signal, length_, in_.begin());
    dft_(in_.data(), out_.data());
    std::copy_n(out_.begin(), half + 1, spectrum);
    spectrum[0].imag(0);
    return;
  }
  for (std::int64_t k = 0; k < half; ++k) in_[k] = {signal[2 * k], signal[(2 * k) + 1]};
  dft_(in_.data(), out_.data());
  spectrum[0] = out_[0].real() + out_[0].imag();
  spectrum[half] = out_[0].real() - out_[0].imag();
  // The sum is the spectrum of the even samples, and the difference that of the odd ones.
  for (std::int64_t k = 1; k < half; ++k) {
    const Complex128 mirror = std::conj(out_[half - k]);
    spectrum[k] = 0.5 * ((out_[k] + mirror) + (twiddles_[k] * (out_[k] - mirror)));
  }
}

// The steps of `forward`, backwards. It conjugates, so that the forward transform serves.
void RealDft::inverse(const Complex128* spectrum, double* signal) {
  const std::int64_t half = length_ / 2;
  const double first = spectrum[0].real();
  if (twiddles_.empty()) {
    in_[0] = first;
    for (std::int64_t k = 1; k <= half; ++k) {
      in_[k] = std::conj(spectrum[k]);
      in_[length_ - k] = spectrum[k];
    }
    dft_(in_.data(), out_.data());
    for (std::int64_t k = 0; k < length_; ++k) signal[k] = out_[k].real();
    return;
  }
  in_[0] = {first + spectrum[half].real(), spectrum[half].real() - first};
  for (std::int64_t k = 1; k < half; ++k) {
    const Complex128 term = std::conj(spectrum[k]);
    in_[k] = (term + spectrum[half - k]) + (twiddles_[k] * (term - spectrum[half - k]));
  }
  dft_(in_.data(), out_.data());
  for (std::int64_t k = 0; k < half; ++k) {
    signal[2 * k] = out_[k].real();
    signal[(2 * k) + 1] = -out_[k].imag();
  }
}

}  // namespace troupe::cpu
