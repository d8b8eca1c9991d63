#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include "messages/graph/fingerprint.hpp"

// All that differs between oneDNN 2 and 3. `arguments` are what version 2 gives to an operation's
// descriptor, and version 3 to the primitive's, between the engine and the options.
namespace troupe::cpu {

const dnnl::engine& engine();

/// Keeps oneDNN to the calling thread, and then restores OpenMP's setting. With more, it would wait
/// at OpenMP's barriers, and miscompute if it were granted fewer than it had planned for.
class WithoutOpenMP {
 public:
  WithoutOpenMP();
  WithoutOpenMP(const WithoutOpenMP&) = delete;
  WithoutOpenMP& operator=(const WithoutOpenMP&) = delete;
  ~WithoutOpenMP();

 private:
  int previous_;
};

#if DNNL_VERSION_MAJOR >= 3

using PoolingForward = dnnl::pooling_forward;
using PoolingBackward = dnnl::pooling_backward;

template <class Kind>
auto describe_forward(const dnnl::primitive_attr& options, const auto&... arguments) {
  const WithoutOpenMP no_openmp;
  return typename Kind::primitive_desc(engine(), arguments..., options);
}

template <class Kind>
auto describe_backward(const auto& forward, const dnnl::primitive_attr& options,
                       const auto&... arguments) {
  const WithoutOpenMP no_openmp;
  return typename Kind::primitive_desc(engine(), arguments..., forward, options);
}

inline void add_layout(Fingerprinter& print, const dnnl::memory::desc& layout) {
  for (const auto& list : {layout.get_padded_dims(), layout.get_strides(), layout.get_inner_blks(),
                           layout.get_inner_idxs()}) {
    print.add(list.size());
    for (const std::int64_t number : list) print.add(number);
  }
}

#else

using PoolingForward = dnnl::pooling_v2_forward;
using PoolingBackward = dnnl::pooling_v2_backward;

template <class Kind>
auto describe_forward(const dnnl::primitive_attr& options, const auto&... arguments) {
  const WithoutOpenMP no_openmp;
  return typename Kind::primitive_desc(typename Kind::desc(arguments...), options, engine());
}

template <class Kind>
auto describe_backward(const auto& forward, const dnnl::primitive_attr& options,
                       const auto&... arguments) {
  const WithoutOpenMP no_openmp;
  return
      typename Kind::primitive_desc(typename Kind::desc(arguments...), options, engine(), forward);
}

inline void add_layout(Fingerprinter& print, const dnnl::memory::desc& layout) {
  const dnnl_blocking_desc_t& blocks = layout.data.format_desc.blocking;
  print.add(layout.data.format_kind);
  for (const auto* list : {layout.data.padded_dims, blocks.strides}) {
    for (const std::int64_t number : std::span(list, layout.data.ndims)) print.add(number);
  }
  for (const auto* list : {blocks.inner_blks, blocks.inner_idxs}) {
    for (const std::int64_t number : std::span(list, blocks.inner_nblks)) print.add(number);
  }
}

#endif

}  // namespace troupe::cpu
