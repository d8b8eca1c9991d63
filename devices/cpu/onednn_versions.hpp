#pragma once

#include <oneapi/dnnl/dnnl.hpp>

// All that differs between oneDNN 2 and 3. `arguments` are what version 2 gives to an operation's
// descriptor, and version 3 to the primitive's, between the engine and the options.
namespace troupe::cpu {

const dnnl::engine& engine();

#if DNNL_VERSION_MAJOR >= 3

using PoolingForward = dnnl::pooling_forward;
using PoolingBackward = dnnl::pooling_backward;

template <class Kind>
auto describe_forward(const dnnl::primitive_attr& options, const auto&... arguments) {
  return typename Kind::primitive_desc(engine(), arguments..., options);
}

template <class Kind>
auto describe_backward(const auto& forward, const dnnl::primitive_attr& options,
                       const auto&... arguments) {
  return typename Kind::primitive_desc(engine(), arguments..., forward, options);
}

#else

using PoolingForward = dnnl::pooling_v2_forward;
using PoolingBackward = dnnl::pooling_v2_backward;

template <class Kind>
auto describe_forward(const dnnl::primitive_attr& options, const auto&... arguments) {
  return typename Kind::primitive_desc(typename Kind::desc(arguments...), options, engine());
}

template <class Kind>
auto describe_backward(const auto& forward, const dnnl::primitive_attr& options,
                       const auto&... arguments) {
  return
      typename Kind::primitive_desc(typename Kind::desc(arguments...), options, engine(), forward);
}

#endif

}  // namespace troupe::cpu
