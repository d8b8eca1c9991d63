#pragma once

#include <complex>
#include <cstdint>
#include <kissfft/kissfft.hh>
#include <vector>

// Discrete Fourier transforms of one row. They work in double precision for every dtype, which
// costs scalar code nothing. Each has working memory, so a thread uses a copy of its own.
namespace troupe::cpu {

using Complex128 = std::complex<double>;

/// Takes O(n log n) for any positive length. The inverse is not scaled.
class Dft {
 public:
  Dft(std::int64_t length, bool inverse);

  /// `in` and `out` do not overlap.
  void operator()(const Complex128* in, Complex128* out);

 private:
  /// Bluestein's algorithm: a convolution with a chirp, at a length that is a power of two.
  void convolve(const Complex128* in, Complex128* out);

  /// Empty unless the length has a large prime factor.
  std::vector<Complex128> chirp_;
  std::vector<Complex128> padded_;
  std::vector<Complex128> product_;
  std::vector<Complex128> chirp_spectrum_;
  kissfft<double> kiss_;
};

/// Transforms between n real samples and the first n / 2 + 1 terms of their spectrum.
class RealDft {
 public:
  explicit RealDft(std::int64_t length);

  void forward(const double* signal, Complex128* spectrum);
  /// Not scaled. Ignores the imaginary parts that a real signal's spectrum cannot have.
  void inverse(const Complex128* spectrum, double* signal);

 private:
  std::int64_t length_;
  /// For an even length, whose samples pair up as complex numbers of a transform half as long.
  std::vector<Complex128> twiddles_;
  std::vector<Complex128> in_;
  std::vector<Complex128> out_;
  Dft dft_;
};

}  // namespace troupe::cpu
