#pragma once

#include <memory>

#include "devices/cpu/gemm/kernels.hpp"
#include "devices/cpu/gemm/microkernels/microkernels.hpp"
#include "messages/fingerprint.hpp"

namespace troupe::cpu::avx {

/// A way to apply weights to an input, once they have been packed into a form of its own.
class Method {
 public:
  struct Call {
    const float* input;
    const float* packed;
    float* out;
    Finish finish;
    float* scratch;
    int threads;
  };

  Method() = default;
  Method(const Method&) = delete;
  Method& operator=(const Method&) = delete;
  virtual ~Method() = default;

  /// Equal for methods that pack the same weights alike.
  virtual Fingerprint form() const = 0;
  virtual std::int64_t packed_floats() const = 0;
  /// The rows of each panel, if its columns are the output's channels.
  virtual std::int64_t panel_depth() const { return 0; }
  virtual std::int64_t scratch_floats(int /*threads*/) const { return 0; }
  /// `scratch` is as for `run`.
  virtual void pack(const float* weights, float* packed, float* scratch, int threads) const = 0;
  virtual void run(const Call& call) const = 0;
};

using MethodPtr = std::unique_ptr<const Method>;

Fingerprint form_of(std::string_view name, std::initializer_list<std::int64_t> numbers);

Finish finish_of(const Epilogue& epilogue, const float* bias, const float* residual);

/// The kernel of an op whose weights are its input 1, with its epilogue. Constant weights are
/// packed now, and others in each run.
KernelPtr kernel_of(const Operation& op, MethodPtr method, int data_input = 0);

inline std::int64_t packed_floats(std::int64_t depth, std::int64_t columns) {
  return divide_up(columns, panel_width) * panel_width * depth;
}

/// Writes a matrix as panels, of which the last is filled up with zeros.
void pack_panels(const float* matrix, Stride rows, Stride columns, float* packed, int threads);

/// A convolution that keeps its filter as the panels of a matrix. All such share one copy of it,
/// whichever of them a shape calls for.
class OnPanels : public Method {
 public:
  explicit OnPanels(const Sliding& window)
      : depth_(window.y.size * window.x.size * window.in_channels), columns_(window.out_channels) {}

  Fingerprint form() const final { return form_of("panels", {columns_}); }
  std::int64_t panel_depth() const final { return depth_; }
  std::int64_t packed_floats() const final { return avx::packed_floats(depth_, columns_); }

  void pack(const float* weights, float* packed, float* /*scratch*/, int threads) const final {
    pack_panels(weights, {depth_, columns_}, {columns_, 1}, packed, threads);
  }

 private:
  std::int64_t depth_;
  std::int64_t columns_;
};

/// Computes all of a product, on up to `threads`.
void multiply_all(const Product& product, std::int64_t rows, int threads);

}  // namespace troupe::cpu::avx
