#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "troupe/options.hpp"
#include "troupe/tensor.hpp"

namespace troupe {

/// A tensor on one of a context's devices. It may still be pending, or stand for a value within a
/// trace. Copies are cheap, and any thread may use them.
class TROUPE_API TensorHandle {
 public:
  /// An empty handle, which every use refuses.
  TensorHandle() = default;
  /// A tensor that is on no device yet, and goes wherever it is read.
  TensorHandle(Tensor value);
  /// A literal, as in `x * 2`. It takes the dtype of the tensor beside it in an elementwise op, and
  /// is float32 or int32 elsewhere.
  template <class T>
    requires std::is_arithmetic_v<T>
  TensorHandle(T number)
      : TensorHandle(Tensor::scalar(static_cast<Widest<T>>(number)), !std::is_same_v<T, bool>) {}

  /// Whether its op has ended, well or not.
  bool is_ready() const;
  /// Waits until its op has ended. Throws only at the timeout or the stop token of `options`.
  void wait(const CallOptions& options = {}) const;
  /// Waits for the value, and brings it to the host. Throws if its op has failed.
  Tensor get(const CallOptions& options = {}) const;
  /// The one element. Throws unless it is a `T`.
  template <class T>
  T item(const CallOptions& options = {}) const {
    const Tensor scalar = get(options).reshaped({});
    return scalar.values<T>()[0];
  }

  /// `dtype`, `shape` and `device` wait as `get` does. A variable's handle has DType::resource.
  DType dtype() const;
  Shape shape() const;
  /// A full name, or nothing for a tensor that is on no device yet.
  std::string device() const;

  /// The same tensor on `device`, whatever the placement policy. CPU devices share their memory.
  TensorHandle to(std::string_view device) const;

 private:
  friend struct Access;

  template <class T>
  using Widest =
      std::conditional_t<std::is_same_v<T, bool> || std::is_same_v<T, std::uint64_t>, T,
                         std::conditional_t<std::is_floating_point_v<T>, double, std::int64_t>>;

  TensorHandle(Tensor value, bool is_literal);

  std::shared_ptr<class ContextImpl> context_;
  std::shared_ptr<struct HandleData> data_;
};

using Handles = std::vector<TensorHandle>;

/// Prints its value.
TROUPE_API std::ostream& operator<<(std::ostream& out, const TensorHandle& handle);

}  // namespace troupe
