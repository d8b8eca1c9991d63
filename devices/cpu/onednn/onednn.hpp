#pragma once

#include <initializer_list>
#include <mutex>
#include <optional>

#include "devices/core/kernel.hpp"
#include "devices/cpu/onednn/versions.hpp"
#include "devices/ops/math/matmul.hpp"

// What the kernels that call oneDNN share.
namespace troupe::cpu {

using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

Layout float_layout(const dnnl::memory::dims& dims, Tag tag);
/// TensorFlow's [batch, spatial..., channels].
Layout image_layout(const Shape& shape);

/// Options for every primitive. The scratchpad comes from the caller, so that concurrent calls can
/// share a primitive.
dnnl::primitive_attr base_options();

/// A primitive that is run on raw memory, by one thread.
class Primitive {
 public:
  struct Argument {
    /// One of DNNL_ARG_*.
    int role;
    const void* data;
  };

  explicit Primitive(const dnnl::primitive_desc_base& description);

  Layout layout(int role) const;
  std::size_t scratch_bytes() const { return layout(DNNL_ARG_SCRATCHPAD).get_size(); }
  /// Every run must list the same roles, in the same order.
  void run(std::initializer_list<Argument> arguments, std::byte* scratch) const;

 private:
  /// oneDNN's wrappers for one call's arguments. They are reused, because making them costs more
  /// than a small matmul.
  struct Binding {
    std::vector<dnnl::memory> memories;
    std::vector<dnnl_exec_arg_t> arguments;
  };

  struct SpareBindings {
    std::mutex mutex;
    /// At most as many as there have been concurrent calls.
    std::vector<Binding> bindings;
  };

  Binding take_binding() const;

  dnnl::primitive_desc_base description_;
  dnnl::primitive primitive_;
  std::shared_ptr<SpareBindings> spare_ = std::make_shared<SpareBindings>();
};

/// Converts between TensorFlow's layout of an array and the one that a primitive wants.
class Reorder {
 public:
  Reorder(const Layout& from, const Layout& to);

  /// False if the layouts are the same.
  bool is_needed() const { return primitive_.has_value(); }
  std::size_t scratch_bytes() const { return is_needed() ? primitive_->scratch_bytes() : 0; }
  void run(const void* from, void* to, std::byte* scratch) const;

 private:
  std::optional<Primitive> primitive_;
};

/// How many pieces a kernel splits `op` into: one for each thread, or more so that it notices
/// cancellation.
std::int64_t count_pieces(const Operation& op);

/// Applies the activation of an epilogue. oneDNN's own ReLU would turn a NaN into 0.
void activate(Epilogue::Activation activation, float* values, std::int64_t count);

}  // namespace troupe::cpu
