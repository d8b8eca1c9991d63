#include "devices/ops/elementwise.hpp"

#include <algorithm>

#include "devices/cpu/cursor.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/simd.hpp"
#include "devices/cpu/threads.hpp"

namespace troupe::cpu {
namespace {

/// Runs a float32 program tile by tile, so that intermediate values never leave the first cache.
class TiledProgram final : public Kernel {
 public:
  explicit TiledProgram(const Operation& op)
      : program_(ElementwiseProgram::of(op)),
        elements_(op.output().shape.elements()),
        tile_(std::min(max_tile, elements_)),
        output_of_(program_.steps.size(), -1) {
    for (int i = 0; i < program_.inputs; ++i) {
      views_.push_back(broadcast(op.shape(i), op.output().shape));
    }
    for (int i = 0; i < std::ssize(program_.results); ++i) {
      output_of_[program_.results[i] - program_.inputs] = i;
    }
  }

  void run(const KernelCall& call) const override {
    if (call.threads == 1) return run_share(call, 0, elements_);
    const std::int64_t tiles = (elements_ + tile_ - 1) / tile_;
    parallel_for(call.threads, tiles, [&](std::int64_t first, std::int64_t last) {
      run_share(call, first * tile_, std::min(last * tile_, elements_));
    });
  }

 private:
  static constexpr std::int64_t max_tile = 512;

  struct Workspace {
    /// One tile for each register.
    std::shared_ptr<Buffer> tiles;
    std::size_t bytes = 0;
    /// Where each register's current tile is: there, or in an input or output.
    std::vector<const float*> registers;
  };

  Workspace& workspace() const {
    thread_local Workspace space;
    space.registers.resize(program_.inputs + program_.steps.size());
    if (const std::size_t bytes = space.registers.size() * max_tile * sizeof(float);
        space.bytes < bytes) {
      space.tiles = Buffer::allocate(bytes);
      space.bytes = bytes;
    }
    return space;
  }

  void run_share(const KernelCall& call, std::int64_t begin, std::int64_t end) const {
    Workspace& space = workspace();
    const auto tile_of = [&](int index) {
      return reinterpret_cast<float*>(space.tiles->data()) + (index * max_tile);
    };

    for (std::int64_t start = begin; start < end; start += tile_) {
      const std::int64_t count = std::min(tile_, end - start);
      for (int i = 0; i < program_.inputs; ++i) {
        const StridedView& view = views_[i];
        if (view.is_contiguous()) {
          space.registers[i] = call.input<float>(i) + start;
        } else if (start == begin || !repeats_every_tile(view)) {
          copy_elements(DType::float32, count, call.inputs[i], {view, start}, tile_of(i),
                        {dense_tile_, 0});
          space.registers[i] = tile_of(i);
        }
      }
      for (int i = 0; i < std::ssize(program_.steps); ++i) {
        const auto& [formula, a, b, alpha] = program_.steps[i];
        const int target = program_.inputs + i;
        float* out =
            output_of_[i] < 0 ? tile_of(target) : call.output<float>(output_of_[i]) + start;
        simd::apply(formula, alpha, space.registers[a], space.registers[b], out, count);
        space.registers[target] = out;
      }
    }
  }

  /// True of scalars, and of a bias whose length divides the tile.
  bool repeats_every_tile(const StridedView& view) const {
    return view.axes[0].stride == 0 &&
           (view.rank == 1 || (view.rank == 2 && tile_ % view.axes[1].size == 0));
  }

  ElementwiseProgram program_;
  std::int64_t elements_;
  std::int64_t tile_;
  std::vector<StridedView> views_;
  StridedView dense_tile_ = whole({max_tile});
  /// For each step, the output that it writes, or -1.
  std::vector<int> output_of_;
};

}  // namespace

KernelPtr elementwise(const Operation& op) {
  if (op.output().dtype != DType::float32) return typed_elementwise(op);
  return std::make_unique<TiledProgram>(op);
}

}  // namespace troupe::cpu
