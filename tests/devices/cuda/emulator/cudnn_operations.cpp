// What the operations of the emulated cuDNN's graphs compute.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "tests/devices/cuda/emulator/cudnn_descriptor.hpp"

namespace troupe::emulator {
namespace {

using Values = std::vector<double>;

struct Convolution {
  /// The images, the filter and the convolved images. One of them is the result.
  std::array<const Descriptor*, 3> tensors{};
  int result = 0;
  Windows windows;
  bool is_plain = false;

  explicit Convolution(const Descriptor& operation) {
    using Name = cudnnBackendAttributeName_t;
    const auto take = [&](Name x, Name w, Name y, Name described, Name alpha, Name beta) {
      tensors = {&operation.part(x), &operation.part(w), &operation.part(y)};
      const Descriptor& window = operation.part(described);
      const auto filter = tensors[1]->layout().dims;
      windows = {{filter.begin() + 2, filter.end()},
                 window.ints(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
                 window.ints(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
                 window.ints(CUDNN_ATTR_CONVOLUTION_DILATIONS)};
      is_plain = operation.value<float>(alpha, CUDNN_TYPE_FLOAT) == 1 &&
                 operation.value<float>(beta, CUDNN_TYPE_FLOAT) == 0 &&
                 window.ints(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS) == windows.padding &&
                 window.ints(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS)[0] == std::ssize(windows.size);
    };
#define TROUPE_TAKE(kind, x, w, y) \
  take(kind##_##x, kind##_##w, kind##_##y, kind##_CONV_DESC, kind##_ALPHA, kind##_BETA)
    if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
      TROUPE_TAKE(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA, DX, W, DY);
    } else if (operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR) {
      TROUPE_TAKE(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER, X, DW, DY);
      result = 1;
    } else {
      TROUPE_TAKE(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD, X, W, Y);
      result = 2;
    }
#undef TROUPE_TAKE
  }

  bool is_valid() const {
    const auto x = tensors[0]->layout().dims;
    const auto w = tensors[1]->layout().dims;
    CudnnTensor::Ints y{x[0], w[0]};
    for (std::size_t i = 0; i < windows.size.size(); ++i) {
      const std::int64_t room = x.at(i + 2) + (2 * windows.padding.at(i)) -
                                ((windows.size[i] - 1) * windows.dilations.at(i)) - 1;
      y.push_back(room < 0 ? 0 : (room / windows.strides.at(i)) + 1);
    }
    return is_plain && y == tensors[2]->layout().dims && x[1] % w[1] == 0 &&
           w[0] % (x[1] / w[1]) == 0;
  }

  /// Along the channels of one group.
  void accumulate(double* x, double* w, double& y, std::int64_t count) const {
    if (result == 2) {
      y += std::transform_reduce(x, x + count, w, 0.0);
      return;
    }
    if (result == 1) std::swap(x, w);
    for (std::int64_t c = 0; c < count; ++c) x[c] += w[c] * y;
  }

  void run(Execution& execution) const {
    std::array<Values, 3> values;
    for (int i = 0; i < 3; ++i) {
      const Descriptor& tensor = *tensors.at(i);
      values.at(i) =
          i == result ? Values(tensor.layout().elements()) : execution.read(tensor, true);
    }
    const CudnnTensor images = tensors[0]->layout();
    const CudnnTensor filter = tensors[1]->layout();
    const std::int64_t outputs = filter.dims[0];
    const std::int64_t inputs = filter.dims[1];
    const std::int64_t outputs_per_group = outputs * inputs / images.dims[1];
    const std::int64_t area = filter.elements(2);
    windows.for_each(images, tensors[2]->layout(), [&](std::int64_t pixel, auto taps) {
      for (std::int64_t k = 0; k < outputs; ++k) {
        for (const Windows::Tap tap : taps) {
          accumulate(&values[0][(tap.pixel * images.dims[1]) + (k / outputs_per_group * inputs)],
                     &values[1][((k * area) + tap.index) * inputs],
                     values[2][(pixel * outputs) + k], inputs);
        }
      }
    });
    execution.write(*tensors.at(result), std::move(values.at(result)));
  }
};

/// 'r' for Relu, 'b' for adding a bias, 'z' for adding a whole tensor, and otherwise '?'.
char pointwise_kind(const Descriptor& operation) {
  if (operation.type != CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) return '?';
  const auto dims = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC).layout().dims;
  if (dims != operation.part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC).layout().dims) return '?';
  const int mode = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)
                       .value<int>(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE);
  if (mode != CUDNN_POINTWISE_ADD) return mode == CUDNN_POINTWISE_RELU_FWD ? 'r' : '?';
  const CudnnTensor other = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC).layout();
  if (other.dims[1] == dims[1] && other.elements() == dims[1]) return 'b';
  return other.dims == dims ? 'z' : '?';
}

void run_pointwise(const Descriptor& operation, Execution& execution) {
  Values values = execution.read(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC));
  if (pointwise_kind(operation) == 'r') {
    for (double& value : values) value = std::max(0.0, value);
  } else {
    const Values other = execution.read(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] += other[i % other.size()];
  }
  execution.write(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC), std::move(values));
}

/// Its tensors are [batch, head, row, column].
struct Attention {
  const Descriptor *query, *key, *value, *output, *scale;

  explicit Attention(const Descriptor& operation)
      : query(&operation.part(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC)),
        key(&operation.part(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC)),
        value(&operation.part(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC)),
        output(&operation.part(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC)),
        scale(&operation.part(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC)) {}

  bool is_valid() const {
    using Ints = CudnnTensor::Ints;
    const Ints q = query->layout().dims;
    const Ints v = value->layout().dims;
    return key->layout().dims == Ints{q[0], q[1], v[2], q[3]} && v[0] == q[0] && v[1] == q[1] &&
           output->layout().dims == Ints{q[0], q[1], q[2], v[3]};
  }

  bool has_engine() const {
    return std::ranges::all_of(std::array{query, key, value, output}, [](const Descriptor* tensor) {
      const auto [type, dims, strides] = tensor->layout();
      return type != CUDNN_DATA_FLOAT && strides[3] == 1 && dims[3] % 8 == 0 && dims[3] <= 256;
    });
  }

  // Tensors are read with their second axis last, so the heads are the innermost.
  void run(Execution& execution) const {
    const auto dims = output->layout().dims;
    const std::int64_t heads = dims[1];
    const std::int64_t keys = key->layout().dims[2];
    const std::int64_t depth = key->layout().dims[3];
    const Values q = execution.read(*query);
    const Values k = execution.read(*key);
    const Values v = execution.read(*value);
    const double factor = execution.read(*scale).at(0);
    Values result(output->layout().elements());
    for (std::int64_t task = 0; task < dims[0] * dims[2] * heads; ++task) {
      const std::int64_t row = task / heads;
      const std::int64_t first_key = row / dims[2] * keys;
      const auto at = [&](std::int64_t i, std::int64_t j, std::int64_t columns) {
        return (((i * columns) + j) * heads) + (task % heads);
      };
      Values weights(keys);
      for (std::int64_t i = 0; i < keys * depth; ++i) {
        weights[i / depth] += factor * q[at(row, i % depth, depth)] * k[at(first_key, i, depth)];
      }
      const double highest = std::ranges::max(weights);
      double total = 0;
      for (double& weight : weights) total += weight = std::exp(weight - highest);
      for (std::int64_t i = 0; i < keys * dims[3]; ++i) {
        result[at(row, i % dims[3], dims[3])] +=
            weights[i / dims[3]] / total * v[at(first_key, i, dims[3])];
      }
    }
    execution.write(*output, std::move(result));
  }
};

}  // namespace

bool is_valid_operation(const Descriptor& operation) {
  switch (operation.type) {
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return pointwise_kind(operation) != '?';
    case CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR: return Attention(operation).is_valid();
    default: return Convolution(operation).is_valid();
  }
}

bool has_engine(const std::vector<std::shared_ptr<const Descriptor>>& operations) {
  if (operations[0]->type == CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR) {
    return Attention(*operations[0]).has_engine();
  }
  if (operations.size() == 1) return true;
  std::string epilogue;
  for (std::size_t i = 1; i < operations.size(); ++i) epilogue += pointwise_kind(*operations[i]);
  // A GPU may lack an engine for any fusion. This one has none for volumes.
  const Convolution convolution(*operations[0]);
  return convolution.result == 2 && convolution.windows.size.size() == 2 &&
         (epilogue == "b" || epilogue == "br" || epilogue == "zb" || epilogue == "zbr");
}

void execute(const Descriptor& operation, Execution& execution) {
  switch (operation.type) {
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return run_pointwise(operation, execution);
    case CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR: return Attention(operation).run(execution);
    default: return Convolution(operation).run(execution);
  }
}

}  // namespace troupe::emulator
