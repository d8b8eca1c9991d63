// Updates apply in order, on one thread, so that repeated indices give one result.
#include <algorithm>
#include <bit>

#include "devices/cpu/combine.hpp"
#include "devices/cpu/index_reader.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/ops/cancellation.hpp"
#include "devices/ops/rows.hpp"
#include "messages/fail.hpp"

namespace troupe::cpu {
namespace {

RowMover mover_of_whole(const TensorType& type) {
  return RowMover(type.dtype, type.shape.elements());
}

void start_from_input(const RowMover& whole, const KernelCall& call) {
  if (call.inputs[0] != call.outputs[0]) whole.copy(call.inputs[0], 0, call.outputs[0], 0);
}

/// Combines the updates into the output. They follow the indices among the inputs.
auto updating(const Operation& op, int input, Combine how) {
  return [input, coordinates = Coordinates::of(op, input, op.output().shape),
          combine = combiner(how, op.output().dtype),
          index_dtype = op.dtype(input)](const KernelCall& call) {
    const IndexReader indices(call.inputs[input], index_dtype);
    const std::int64_t width = coordinates.width;
    for (std::int64_t i = 0; i < coordinates.count; ++i) {
      const std::int64_t row = indices.row(coordinates, i);
      if (row >= 0)
        combine(call.inputs[input + 1], i * width, 1, call.outputs[0], row * width, width);
    }
  };
}

KernelPtr scatter_nd(const Operation& op) {
  return make_kernel([whole = mover_of_whole(op.output()),
                      update = updating(op, 0, Combine::add)](const KernelCall& call) {
    whole.clear(call.outputs[0], 0, 1);
    update(call);
  });
}

KernelPtr tensor_scatter(const Operation& op, Combine how) {
  return make_kernel(
      [whole = mover_of_whole(op.output()), update = updating(op, 1, how)](const KernelCall& call) {
        start_from_input(whole, call);
        update(call);
      },
      {.reusable_input = 0});
}

template <Combine How>
KernelPtr tensor_scatter(const Operation& op) {
  return tensor_scatter(op, How);
}

KernelPtr scatter_rows(const Operation& op) {
  const Shape& shape = op.shape(0);
  const Combine how = combine_named(op.attributes().get<std::string>("combine"));
  return make_kernel(
      [whole = mover_of_whole(op.output()), combine = combiner(how, op.dtype(0)), rows = shape[0],
       width = shape.elements(1, shape.rank()), count = op.shape(1).elements(),
       step = op.shape(2).rank() == 0 ? 0 : 1, index_dtype = op.dtype(1)](const KernelCall& call) {
        start_from_input(whole, call);
        const IndexReader indices(call.inputs[1], index_dtype);
        for (std::int64_t i = 0; i < count; ++i) {
          const std::int64_t row = indices.below(rows, i);
          combine(call.inputs[2], i * width * step, step, call.outputs[0], row * width, width);
        }
      },
      {.reusable_input = 0});
}

/// Finds the entry for a row, by open addressing in scratch memory.
class RowEntries {
 public:
  static std::size_t bytes_for(std::int64_t count) {
    return slots_for(count) * sizeof(std::int64_t);
  }

  /// It starts with `positions` up to the first that is -1, and may grow to all of them.
  RowEntries(std::byte* memory, std::span<const std::int64_t> positions)
      : slots_(reinterpret_cast<std::int64_t*>(memory), slots_for(std::ssize(positions))),
        positions_(positions.data()) {
    std::ranges::fill(slots_, -1);
    for (std::int64_t i = 0; i < std::ssize(positions) && positions[i] >= 0; ++i)
      entry(positions[i]) = i;
  }

  /// -1 if it has none.
  std::int64_t& entry(std::int64_t position) {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    for (std::size_t i = position * golden_ratio >> std::countl_zero(slots_.size() - 1);; ++i) {
      std::int64_t& slot = slots_[i & (slots_.size() - 1)];
      if (slot < 0 || positions_[slot] == position) return slot;
    }
  }

 private:
  static std::size_t slots_for(std::int64_t count) {
    return std::bit_ceil(static_cast<std::size_t>((2 * count) + 2));
  }

  std::span<std::int64_t> slots_;
  const std::int64_t* positions_;
};

KernelPtr update_rows(const Operation& op) {
  std::optional<Coordinates> coordinates;
  if (op.attributes().get<bool>("by_coordinates")) {
    coordinates = Coordinates::of(op, 1, op.shape(0));
  }
  const Combine how = combine_named(op.attributes().get<std::string>("combine"));
  const std::int64_t entries = op.output(1).shape[0];
  const std::int64_t width = op.output(1).shape[1];
  const auto run = [=, combine = combiner(how, op.dtype(0)), mover = RowMover(op.dtype(0), width),
                    earlier = op.input_count() > 3 ? op.shape(3).elements() : 0,
                    count = coordinates ? coordinates->count : op.shape(1).elements(),
                    table_rows = coordinates ? 0 : op.shape(0)[0],
                    step = op.shape(2).rank() == 0 ? 0 : 1,
                    index_dtype = op.dtype(1)](const KernelCall& call) {
    const std::span positions(call.output<std::int64_t>(0), entries);
    void* rows = call.outputs[1];
    std::ranges::fill(positions, -1);
    if (earlier > 0) std::copy_n(call.input<std::int64_t>(3), earlier, positions.begin());
    std::int64_t used = std::ranges::find(positions, -1) - positions.begin();
    if (used > 0) mover.copy(call.inputs[4], 0, rows, 0, used);
    const IndexReader indices(call.inputs[1], index_dtype);
    RowEntries known(call.scratch, positions);
    for (std::int64_t i = 0; i < count; ++i) {
      poll_cancelled(i);
      const std::int64_t row =
          coordinates ? indices.row(*coordinates, i) : indices.below(table_rows, i);
      if (row < 0) continue;
      std::int64_t& entry = known.entry(row);
      if (entry < 0) {
        entry = used++;
        positions[entry] = row;
        if (how != Combine::update) mover.copy(call.inputs[0], row, rows, entry);
      }
      combine(call.inputs[2], i * width * step, step, rows, entry * width, width);
    }
  };
  return make_kernel(run, {.scratch_bytes = RowEntries::bytes_for(entries)});
}

KernelPtr overlay_rows(const Operation& op) {
  const std::int64_t count = op.shape(2).elements();
  const auto run = [count, whole = mover_of_whole(op.output()), picks = op.shape(1).elements(),
                    mover = RowMover(op.dtype(0), op.shape(3)[1]),
                    index_dtype = op.dtype(1)](const KernelCall& call) {
    start_from_input(whole, call);
    const IndexReader indices(call.inputs[1], index_dtype);
    RowEntries known(call.scratch, {call.input<std::int64_t>(2), static_cast<std::size_t>(count)});
    for (std::int64_t i = 0; i < picks; ++i) {
      const std::int64_t entry = known.entry(indices[i]);
      if (entry >= 0) mover.copy(call.inputs[3], entry, call.outputs[0], i);
    }
  };
  return make_kernel(run, {.scratch_bytes = RowEntries::bytes_for(count), .reusable_input = 0});
}

KernelPtr sparse_to_dense(const Operation& op) {
  const Coordinates coordinates{.grid = op.output().shape,
                                .count = op.shape(0).rank() > 0 ? op.shape(0)[0] : 1};
  return make_kernel([coordinates, mover = RowMover(op.dtype(2)), step = op.shape(2).rank(),
                      must_ascend = op.attributes().get("validate_indices", true),
                      index_dtype = op.dtype(0)](const KernelCall& call) {
    mover.fill(call.inputs[3], call.outputs[0], 0, coordinates.grid.elements());
    const IndexReader indices(call.inputs[0], index_dtype);
    std::int64_t previous = -1;
    for (std::int64_t i = 0; i < coordinates.count; ++i) {
      const std::int64_t position = indices.row(coordinates, i);
      require(!must_ascend || position > previous, "entry {} of the indices is {}", i,
              position == previous ? "repeated" : "out of order");
      mover.copy(call.inputs[2], i * step, call.outputs[0], position);
      previous = position;
    }
  });
}

}  // namespace

KernelTable scatter_kernels() {
  return {
      {"ScatterNd", scatter_nd, Halves::native},
      {"TensorScatterUpdate", tensor_scatter<Combine::update>, Halves::native},
      {"TensorScatterAdd", tensor_scatter<Combine::add>, Halves::native},
      {"TensorScatterSub", tensor_scatter<Combine::sub>, Halves::native},
      {"TensorScatterMin", tensor_scatter<Combine::min>, Halves::native},
      {"TensorScatterMax", tensor_scatter<Combine::max>, Halves::native},
      {"SparseToDense", sparse_to_dense, Halves::native},
      {"_OverlayRows", overlay_rows, Halves::native},
      {"_UpdateRows", update_rows, Halves::native},
      {"_ScatterRows", scatter_rows, Halves::native},
  };
}

}  // namespace troupe::cpu
