#pragma once

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// What one of the twelve ops from FFT to IRFFT3D does to its input's last axes.
struct FourierOp {
  /// Throws InvalidArgument unless the inputs suit the op.
  explicit FourierOp(const Operation& op);

  bool is_inverse;
  /// The signal is real, so that the spectrum's last axis holds only its first half.
  bool is_real;
  /// The transformed axes of the signal and of the spectrum. A larger input is cropped.
  Shape signal;
  Shape spectrum;
  TensorType output;
};

}  // namespace troupe
