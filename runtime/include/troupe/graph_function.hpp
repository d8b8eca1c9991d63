#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "troupe/tensor_handle.hpp"

namespace troupe {

class InstantiatedFunction;

/// A graph that is called on handles: traced by Context::trace, or taken from a Model. It takes any
/// dtypes and shapes that its ops do, and is compiled once for each set of them. Within a trace, a
/// call is inlined.
class TROUPE_API GraphFunction {
 public:
  const std::string& name() const;
  int input_count() const;
  int output_count() const;

  /// `options.device` is for the nodes that were traced without one. A call that fails changes no
  /// variable.
  Handles operator()(const Handles& inputs, const CallOptions& options = {}) const;
  /// Places and compiles it for inputs like these, without running it.
  InstantiatedFunction instantiate(const Handles& inputs, const CallOptions& options = {}) const;

 private:
  friend struct Access;
  GraphFunction() = default;

  std::shared_ptr<ContextImpl> context_;
  std::shared_ptr<const struct FunctionDef> definition_;
};

/// A function, compiled for the dtypes, shapes and devices of some inputs. It keeps its kernels
/// even when the context's cache has dropped them.
class TROUPE_API InstantiatedFunction {
 public:
  struct Port {
    /// For an output, it is invalid if it depends on data.
    DType dtype = DType::invalid;
    /// A full name. It is the host's CPU for a variable that is an input, and empty for one that
    /// is an output.
    std::string device;
    /// Where a variable's value is. It is empty for a tensor.
    std::string resource_device;
  };

  const std::string& name() const;
  /// The full name of the device for nodes that name none.
  const std::string& device() const;
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

  /// Fails with InvalidArgument unless the inputs are like those that it was made for.
  Handles operator()(const Handles& inputs, const CallOptions& options = {}) const;

 private:
  friend class GraphFunction;
  struct Impl;
  InstantiatedFunction() = default;

  std::shared_ptr<const Impl> impl_;
};

/// What is traced: it gets one handle for each input, and returns the outputs.
using Body = std::function<Handles(const Handles&)>;

/// An If. Both branches are traced, and only one of them runs. They must return equally many
/// handles, and may use any handle or variable in reach.
TROUPE_API Handles cond(const TensorHandle& condition, const std::function<Handles()>& if_true,
                        const std::function<Handles()>& if_false);

/// A While. It replaces the values by `step(values)` as long as `test(values)` holds, and returns
/// the last ones. Both are traced once. The values' shapes may change between iterations.
TROUPE_API Handles while_loop(const std::function<TensorHandle(const Handles&)>& test,
                              const Body& step, const Handles& initial);

namespace detail {

/// Finds how many handles `lambda` takes, and returns that with the Body that spreads them.
template <class Lambda, std::size_t... indices>
std::pair<int, Body> spread(const Lambda& lambda, std::index_sequence<indices...> /*inputs*/) {
  constexpr std::size_t count = sizeof...(indices);
  if constexpr (std::is_invocable_v<const Lambda&,
                                    decltype(std::declval<const Handles&>()[indices])...>) {
    return {static_cast<int>(count), [&lambda]([[maybe_unused]] const Handles& inputs) -> Handles {
              if constexpr (std::is_void_v<decltype(lambda(inputs[indices]...))>) {
                lambda(inputs[indices]...);
                return {};
              } else {
                return {lambda(inputs[indices]...)};
              }
            }};
  } else {
    static_assert(count < 16, "a traced lambda takes up to 16 TensorHandles");
    return spread(lambda, std::make_index_sequence<(count + 1) % 17>());
  }
}

}  // namespace detail
}  // namespace troupe
