#include <algorithm>
#include <functional>

#include "devices/cuda/kernels/strided_indexer.cuh"
#include "devices/cuda/primitives/blocks.cuh"
#include "devices/cuda/primitives/words.cuh"
#include "devices/ops/schema/registry.hpp"

namespace troupe::cuda {
namespace {

using Copy = Rearrangement::Copy;
using Launch = std::function<void(const Stream&, const KernelCall&)>;

// A thread issues this many loads before it stores, to hide their latency.
constexpr unsigned words_per_thread = 4;
constexpr unsigned words_per_block = words_per_thread * block_threads;

struct WordCopy {
  StridedIndexer from;
  StridedIndexer to;
  unsigned words;
  int word_bytes;
  /// The end of the range of the launch's blocks that serve this copy.
  unsigned end_block;
  const void* source;
  void* target;

  template <class Word>
  __device__ void move(unsigned first) const {
    std::array<Word, words_per_thread> held{};
#pragma unroll
    for (unsigned k = 0; k < words_per_thread; ++k) {
      const unsigned i = first + (k * block_threads);
      if (i < words) held[k] = static_cast<const Word*>(source)[from.position(i)];
    }
#pragma unroll
    for (unsigned k = 0; k < words_per_thread; ++k) {
      const unsigned i = first + (k * block_threads);
      if (i < words) static_cast<Word*>(target)[to.position(i)] = held[k];
    }
  }
};

/// Copies that do not overlap, in one launch.
template <std::size_t capacity>
struct WordCopies {
  std::array<WordCopy, capacity> copies;

  __device__ void operator()() const {
    std::size_t own = 0;
    while (own + 1 < capacity && blockIdx.x >= copies[own].end_block) ++own;
    const unsigned block = blockIdx.x - (own > 0 ? copies[own - 1].end_block : 0);
    const WordCopy& copy = copies[own];
    visit_word(copy.word_bytes, [&](auto word) {
      copy.move<decltype(word)>((block * words_per_block) + threadIdx.x);
    });
  }
};

// This many copies fit a launch's 4 KiB of parameters.
constexpr std::size_t max_batched_copies = 12;

StridedView::Axis& innermost(StridedView& view) {
  return view.axes[view.rank - 1];
}

/// The length of the contiguous, aligned runs that the view consists of.
std::int64_t run_of(StridedView view) {
  if (innermost(view).stride != 1) return 1;
  std::int64_t run = std::gcd(view.offset, innermost(view).size);
  for (int i = 0; i + 1 < view.rank; ++i) run = std::gcd(run, view.axes[i].stride);
  return run;
}

StridedIndexer in_words(StridedView view, std::int64_t elements_per_word) {
  view.offset /= elements_per_word;
  innermost(view).size /= elements_per_word;
  for (int i = 0; i + 1 < view.rank; ++i) view.axes[i].stride /= elements_per_word;
  return StridedIndexer(view);
}

template <std::size_t capacity>
Launch batched_copies(const std::vector<Copy>& copies, std::int64_t element_bytes) {
  WordCopies<capacity> unbound{};
  unsigned blocks = 0;
  for (std::size_t i = 0; i < copies.size(); ++i) {
    const auto& [from, to, input, output] = copies[i];
    const int word_bytes = widest_word(std::gcd(run_of(from), run_of(to)) * element_bytes);
    const std::int64_t per_word = word_bytes / element_bytes;
    const auto words = static_cast<unsigned>(from.elements() / per_word);
    blocks += (words + words_per_block - 1) / words_per_block;
    unbound.copies.at(i) = {in_words(from, per_word), in_words(to, per_word), words, word_bytes,
                            blocks};
  }
  return [=](const Stream& stream, const KernelCall& call) {
    WordCopies<capacity> body = unbound;
    for (std::size_t i = 0; i < copies.size(); ++i) {
      body.copies[i].source = call.inputs[copies[i].input];
      body.copies[i].target = call.outputs[copies[i].output];
    }
    launch_blocks(stream, blocks, body);
  };
}

constexpr unsigned tile_side = 32;

/// Reads rows of a matrix and writes its columns, a tile at a time through shared memory.
template <class Word>
struct Transposition {
  /// Where each matrix starts.
  StridedIndexer from;
  StridedIndexer to;
  unsigned rows;
  unsigned columns;
  int row_stride;
  /// The stride between columns in the target.
  int column_stride;
  const Word* source;
  Word* target;

  TROUPE_HOST_DEVICE static unsigned tiles(unsigned size) {
    return (size + tile_side - 1) / tile_side;
  }

  __device__ void operator()() const {
    // The extra column avoids shared memory bank conflicts.
    __shared__ std::array<std::array<Word, tile_side + 1>, tile_side> tile;
    const unsigned left = blockIdx.x % tiles(columns) * tile_side;
    const unsigned top = blockIdx.x / tiles(columns) % tiles(rows) * tile_side;
    const unsigned matrix = blockIdx.x / tiles(columns) / tiles(rows);
    const Word* read = source + from.position(matrix);
    Word* write = target + to.position(matrix);
    const unsigned x = threadIdx.x % tile_side;
#pragma unroll
    for (unsigned band = 0; band < tile_side; band += block_threads / tile_side) {
      const unsigned y = band + (threadIdx.x / tile_side);
      if (top + y < rows && left + x < columns) {
        tile[y][x] = read[(static_cast<int>(top + y) * row_stride) + static_cast<int>(left + x)];
      }
    }
    __syncthreads();
#pragma unroll
    for (unsigned band = 0; band < tile_side; band += block_threads / tile_side) {
      const unsigned y = band + (threadIdx.x / tile_side);
      if (left + y < columns && top + x < rows)
        write[((left + y) * column_stride) + top + x] = tile[x][y];
    }
  }
};

/// The axis that a copy reads contiguously but writes with a stride, if it and the innermost axis
/// are long enough to be worth tiling. Otherwise -1.
int transposed_axis(const Copy& copy) {
  constexpr std::int64_t min_side = 8;
  const auto& [size, stride] = copy.from.axes[copy.from.rank - 1];
  if (!copy.to.is_contiguous() || std::abs(stride) <= 1 || size < min_side) return -1;
  for (int i = 0; i + 1 < copy.from.rank; ++i) {
    if (copy.from.axes[i].stride == 1 && copy.from.axes[i].size >= min_side) return i;
  }
  return -1;
}

template <class Word>
Launch transposing(const Copy& copy) {
  const int transposed = transposed_axis(copy);
  const auto [rows, row_stride] = copy.from.axes[copy.from.rank - 1];
  StridedView from{copy.from.offset};
  StridedView to{copy.to.offset};
  std::int64_t column_stride = 0;
  std::int64_t written_stride = copy.from.elements();
  for (int i = 0; i + 1 < copy.from.rank; ++i) {
    const auto [size, stride] = copy.from.axes[i];
    written_stride /= size;
    if (i == transposed) {
      column_stride = written_stride;
    } else {
      from.push_back(size, stride);
      to.push_back(size, written_stride);
    }
  }
  const Transposition<Word> unbound{
      StridedIndexer(from),         StridedIndexer(to),
      static_cast<unsigned>(rows),  static_cast<unsigned>(copy.from.axes[transposed].size),
      static_cast<int>(row_stride), static_cast<int>(column_stride)};
  const std::int64_t blocks =
      from.elements() * unbound.tiles(unbound.rows) * unbound.tiles(unbound.columns);
  return
      [=, input = copy.input, output = copy.output](const Stream& stream, const KernelCall& call) {
        Transposition<Word> body = unbound;
        body.source = call.input<Word>(input);
        body.target = call.output<Word>(output);
        launch_blocks(stream, blocks, body);
      };
}

Launch single_copy(const Copy& copy, std::int64_t element_bytes) {
  if (transposed_axis(copy) >= 0 && element_bytes == 2) return transposing<std::uint16_t>(copy);
  if (transposed_axis(copy) >= 0 && element_bytes == 4) return transposing<std::uint32_t>(copy);
  return batched_copies<1>({copy}, element_bytes);
}

/// Copies that fill the outputs with no element to spare cannot overlap.
bool are_disjoint(const Rearrangement& moves) {
  std::int64_t spare = 0;
  for (const Copy& copy : moves.copies) spare += copy.to.elements();
  for (const TensorType& output : moves.outputs) spare -= output.shape.elements();
  return !moves.zeroed && spare == 0;
}

}  // namespace

KernelPtr rearrange(const Operation& op, const StreamPtr& stream) {
  Rearrangement moves = std::get<RearrangeRule>(op.definition().rule)(op);
  std::vector<Copy>& copies = moves.copies;
  std::erase_if(copies, [](const Copy& copy) { return copy.to.elements() == 0; });
  const auto element_bytes = static_cast<std::int64_t>(size_of(op.output().dtype));
  const std::size_t at_once = are_disjoint(moves) ? max_batched_copies : 1;
  std::vector<Launch> launches;
  for (std::size_t i = 0; i < copies.size(); i += at_once) {
    const auto some = std::span(copies).subspan(i, std::min(at_once, copies.size() - i));
    launches.push_back(some.size() == 1 ? single_copy(some[0], element_bytes)
                                        : batched_copies<max_batched_copies>(
                                              {some.begin(), some.end()}, element_bytes));
  }
  const Types zeroed = moves.zeroed ? moves.outputs : Types();
  return make_kernel([=](const KernelCall& call) {
    for (std::size_t i = 0; i < zeroed.size(); ++i) {
      check(cudaMemsetAsync(call.outputs[i], 0, zeroed[i].byte_size(), stream->handle()),
            "clear memory");
    }
    for (const Launch& each : launches) each(*stream, call);
  });
}

KernelPtr bitcast(const Operation& op, const StreamPtr& stream) {
  return make_kernel([stream, bytes = op.output().byte_size()](const KernelCall& call) {
    check(cudaMemcpyAsync(call.outputs[0], call.inputs[0], bytes, cudaMemcpyDeviceToDevice,
                          stream->handle()),
          "copy memory");
  });
}

}  // namespace troupe::cuda
