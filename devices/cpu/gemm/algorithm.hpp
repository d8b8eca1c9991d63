#pragma once

#include <memory>

#include "devices/cpu/gemm/kernels.hpp"
#include "devices/cpu/gemm/microkernels/microkernels.hpp"
#include "messages/graph/fingerprint.hpp"

namespace troupe::cpu::avx {

/// One algorithm for a matmul or a convolution, with its own packed layout for the weights.
class Algorithm {
 public:
  struct Call {
    const float* input;
    const float* packed;
    float* out;
    PostOps post_ops;
    float* scratch;
    int threads;
  };

  Algorithm() = default;
  Algorithm(const Algorithm&) = delete;
  Algorithm& operator=(const Algorithm&) = delete;
  virtual ~Algorithm() = default;

  /// A key that is equal for algorithms that pack the same weights identically.
  virtual Fingerprint layout() const = 0;
  virtual std::int64_t packed_floats() const = 0;
  /// The number of rows in each panel, if the panels' columns are the output channels. Otherwise 0.
  virtual std::int64_t panel_depth() const { return 0; }
  virtual std::int64_t scratch_floats(int /*threads*/) const { return 0; }
  /// `scratch` is as for `run`.
  virtual void pack(const float* weights, float* packed, float* scratch, int threads) const = 0;
  virtual void run(const Call& call) const = 0;
};

using AlgorithmPtr = std::unique_ptr<const Algorithm>;

Fingerprint layout_key(std::string_view name, std::initializer_list<std::int64_t> numbers);

PostOps post_ops_of(const Epilogue& epilogue, const float* bias, const float* residual);

/// The kernel of an op whose weights are its input 1, with its epilogue. Constant weights are
/// packed now, and other weights in each call.
KernelPtr kernel_of(const Operation& op, AlgorithmPtr algorithm, int data_input = 0);

inline std::int64_t packed_floats(std::int64_t depth, std::int64_t columns) {
  return divide_up(columns, panel_width) * panel_width * depth;
}

/// Packs a matrix into panels. The last panel is padded with zeros.
void pack_panels(const float* matrix, Stride rows, Stride columns, float* packed, int threads);

/// A convolution that packs its filter as the panels of a matrix. All such algorithms share one
/// copy of the filter, whichever of them a shape selects.
class PanelAlgorithm : public Algorithm {
 public:
  explicit PanelAlgorithm(const Window2D& window)
      : depth_(window.y.size * window.x.size * window.in_channels), columns_(window.out_channels) {}

  Fingerprint layout() const final { return layout_key("panels", {columns_}); }
  std::int64_t panel_depth() const final { return depth_; }
  std::int64_t packed_floats() const final { return avx::packed_floats(depth_, columns_); }

  void pack(const float* weights, float* packed, float* /*scratch*/, int threads) const final {
    pack_panels(weights, {depth_, columns_}, {columns_, 1}, packed, threads);
  }

 private:
  std::int64_t depth_;
  std::int64_t columns_;
};

/// Computes a whole GEMM, on up to `threads` threads.
void multiply_all(const Gemm& gemm, std::int64_t rows, int threads);

}  // namespace troupe::cpu::avx
