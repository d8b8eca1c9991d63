#pragma once

#include <vector>

#include "devices/core/kernel.hpp"
#include "devices/ops/schema/operation.hpp"
#include "devices/ops/schema/strided_view.hpp"

namespace troupe::cpu {

/// The base of kernels that compute each element of their outputs from the matching elements of
/// their inputs, which are numbers or bools. It broadcasts the inputs tile by tile, so that a
/// kernel needs only a loop over dense arrays, and intermediate values stay in the first cache.
class TiledKernel : public Kernel {
 public:
  void run(const KernelCall& call) const final;

 protected:
  struct Tile {
    /// The index of the tile's first element in the outputs.
    std::int64_t start;
    std::int64_t count;
    /// The address of the tile's elements in each input. The kernel's own registers follow.
    const void** registers;
    std::byte* memory;
    std::size_t register_bytes;

    void* register_memory(int index) const { return memory + (index * register_bytes); }
  };

  /// A register has room for a tile of the widest input.
  explicit TiledKernel(const Operation& op, int own_registers = 0);

  virtual void run_tile(const KernelCall& call, const Tile& tile) const = 0;

 private:
  static constexpr std::int64_t max_tile = 512;

  struct Input {
    DType dtype;
    std::size_t element_bytes;
    StridedView view;
  };

  void run_shard(const KernelCall& call, std::int64_t begin, std::int64_t end) const;
  bool repeats_every_tile(const StridedView& view) const;

  std::vector<Input> inputs_;
  std::int64_t elements_;
  std::int64_t tile_;
  std::size_t registers_;
  std::size_t register_bytes_ = 0;
  StridedView dense_tile_ = whole({max_tile});
};

/// A tiled kernel that calls `loop(inputs, out, count)` on contiguous ranges of its one output.
using TileLoop = void (*)(const void* const* inputs, void* out, std::int64_t count);
KernelPtr tiled(const Operation& op, TileLoop loop);

}  // namespace troupe::cpu
