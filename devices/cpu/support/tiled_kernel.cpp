#include "devices/cpu/support/tiled_kernel.hpp"

#include <algorithm>

#include "devices/common/strided_copy.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/ops/math/elementwise.hpp"
#include "messages/core/buffer.hpp"
#include "messages/support/per_thread.hpp"

namespace troupe::cpu {
namespace {

struct Workspace {
  std::shared_ptr<Buffer> memory;
  std::size_t bytes = 0;
  std::vector<const void*> registers;
};

Workspace& workspace(std::size_t registers, std::size_t register_bytes) {
  Workspace& space = per_thread([] { return Workspace(); });
  space.registers.resize(registers);
  if (const std::size_t bytes = registers * register_bytes; space.bytes < bytes) {
    space.memory = Buffer::allocate(bytes);
    space.bytes = bytes;
  }
  return space;
}

class SingleLoopKernel final : public TiledKernel {
 public:
  SingleLoopKernel(const Operation& op, TileLoop loop)
      : TiledKernel(op), loop_(loop), element_bytes_(size_of(op.output().dtype)) {}

 private:
  void run_tile(const KernelCall& call, const Tile& tile) const override {
    loop_(tile.registers, call.output<std::byte>() + (tile.start * element_bytes_), tile.count);
  }

  TileLoop loop_;
  std::size_t element_bytes_;
};

}  // namespace

TiledKernel::TiledKernel(const Operation& op, int own_registers)
    : elements_(op.output().shape.elements()),
      tile_(std::min(max_tile, elements_)),
      registers_(op.input_count() + own_registers) {
  inputs_.reserve(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) {
    inputs_.push_back(
        {op.dtype(i), size_of(op.dtype(i)), broadcast(operand_shape(op, i), op.output().shape)});
    register_bytes_ =
        std::max(register_bytes_, Buffer::aligned_size(tile_ * inputs_[i].element_bytes));
  }
}

void TiledKernel::run(const KernelCall& call) const {
  if (call.threads == 1) return run_shard(call, 0, elements_);
  const std::int64_t tiles = (elements_ + tile_ - 1) / tile_;
  parallel_for(call.threads, tiles, [&](std::int64_t first, std::int64_t last) {
    run_shard(call, first * tile_, std::min(last * tile_, elements_));
  });
}

void TiledKernel::run_shard(const KernelCall& call, std::int64_t begin, std::int64_t end) const {
  Workspace& space = workspace(registers_, register_bytes_);
  Tile tile{begin, 0, space.registers.data(), space.memory->data(), register_bytes_};
  for (; tile.start < end; tile.start += tile_) {
    tile.count = std::min(tile_, end - tile.start);
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      const auto& [dtype, element_bytes, view] = inputs_[i];
      if (view.is_contiguous()) {
        tile.registers[i] = call.input<std::byte>(i) + (tile.start * element_bytes);
      } else if (tile.start == begin || !repeats_every_tile(view)) {
        copy_elements(dtype, tile.count, call.inputs[i], {view, tile.start},
                      tile.register_memory(i), {dense_tile_, 0});
        tile.registers[i] = tile.register_memory(i);
      }
    }
    run_tile(call, tile);
  }
}

/// True of scalars, and of a bias whose length divides the tile.
bool TiledKernel::repeats_every_tile(const StridedView& view) const {
  return view.axes[0].stride == 0 &&
         (view.rank == 1 || (view.rank == 2 && tile_ % view.axes[1].size == 0));
}

KernelPtr tiled(const Operation& op, TileLoop loop) {
  return std::make_unique<SingleLoopKernel>(op, loop);
}

}  // namespace troupe::cpu
