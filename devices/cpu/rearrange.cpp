#include <algorithm>
#include <cstring>

#include "devices/cpu/cursor.hpp"
#include "devices/cpu/kernels.hpp"
#include "devices/cpu/patch_copy.hpp"
#include "devices/cpu/threads.hpp"
#include "devices/ops/registry.hpp"
#include "messages/dtypes.hpp"

namespace troupe::cpu {
namespace {

template <class T>
void copy_typed(std::int64_t total, const void* source, const Cursor& start_from, void* target,
                const Cursor& start_to) {
  const auto copy_run = [&](std::int64_t count, const Cursor& from, const Cursor& to) {
    const T* read = static_cast<const T*>(source) + from.position();
    T* write = static_cast<T*>(target) + to.position();
    const std::int64_t read_stride = from.stride();
    const std::int64_t write_stride = to.stride();
    if (write_stride == 1 && read_stride == 1) {
      std::copy_n(read, count, write);
    } else if (write_stride == 1 && read_stride == 0) {
      std::fill_n(write, count, *read);
    } else {
      for (std::int64_t i = 0; i < count; ++i) write[i * write_stride] = read[i * read_stride];
    }
  };
  for_each_run(0, total, copy_run, start_from, start_to);
}

/// Each thread gets so many parts of each copy, so that a long one can stop between them.
constexpr std::int64_t parts_per_thread = 256;

/// The parts of a copy from `share` up to `end`.
void copy_share(DType dtype, const Rearrangement::Copy& copy,
                const std::optional<PatchCopy>& patched, const KernelCall& call, std::int64_t share,
                std::int64_t end) {
  const void* source = call.inputs[copy.input];
  void* target = call.outputs[copy.output];
  const std::int64_t count = patched ? patched->patches() : copy.from.elements();
  const std::int64_t parts = call.threads * parts_per_thread;
  const std::int64_t first = share == 0 ? 0 : count * share / parts;
  const std::int64_t last = end == parts ? count : count * end / parts;
  if (first == last) return;
  if (patched) return patched->run(source, target, first, last);
  copy_elements(dtype, last - first, source, {copy.from, first}, target, {copy.to, first});
}

/// For one thread, and copies that are one run each. Small ones would spend longer on cursors.
KernelPtr plain_copies(const Rearrangement& moves, std::size_t element_bytes) {
  struct Stretch {
    int input, output;
    std::size_t from, to, bytes;
  };
  std::vector<Stretch> stretches;
  for (const auto& copy : moves.copies) {
    stretches.push_back({copy.input, copy.output, copy.from.offset * element_bytes,
                         copy.to.offset * element_bytes, copy.from.elements() * element_bytes});
  }
  return make_kernel([stretches](const KernelCall& call) {
    for (const auto& [input, output, from, to, bytes] : stretches) {
      std::memcpy(call.output<std::byte>(output) + to, call.input<std::byte>(input) + from, bytes);
    }
  });
}

}  // namespace

void copy_stretch(DType dtype, const void* source, void* target, std::size_t bytes) {
  if (dtype == DType::string) {
    std::copy_n(static_cast<const std::string*>(source), bytes / sizeof(std::string),
                static_cast<std::string*>(target));
  } else {
    std::copy_n(static_cast<const std::byte*>(source), bytes, static_cast<std::byte*>(target));
  }
}

void copy_elements(DType dtype, std::int64_t count, const void* source, Cursor from, void* target,
                   Cursor to) {
  if (dtype == DType::string) return copy_typed<std::string>(count, source, from, target, to);
  switch (size_of(dtype)) {
    case 1: return copy_typed<std::uint8_t>(count, source, from, target, to);
    case 2: return copy_typed<std::uint16_t>(count, source, from, target, to);
    case 4: return copy_typed<std::uint32_t>(count, source, from, target, to);
    case 8: return copy_typed<std::uint64_t>(count, source, from, target, to);
    default: return copy_typed<std::array<std::uint64_t, 2>>(count, source, from, target, to);
  }
}

KernelPtr rearrange(const Operation& op) {
  Rearrangement moves = std::get<RearrangeRule>(op.definition().rule)(op);
  std::erase_if(moves.copies, [](const auto& copy) { return copy.from.elements() == 0; });
  // Strings start out empty.
  moves.zeroed = moves.zeroed && op.output().dtype != DType::string;
  const DType dtype = op.output().dtype;
  const auto is_one_run = [](const auto& copy) {
    return copy.from.is_contiguous() && copy.to.is_contiguous();
  };
  constexpr std::size_t max_plain_bytes = 16 << 20;
  if (planned_threads() == 1 && op.output().byte_size() <= max_plain_bytes && !moves.zeroed &&
      !holds_objects(dtype) && std::ranges::all_of(moves.copies, is_one_run)) {
    return plain_copies(moves, size_of(dtype));
  }
  std::vector<std::optional<PatchCopy>> patched;
  for (const auto& copy : moves.copies) patched.push_back(PatchCopy::of(copy, dtype));
  // Copies that fill the outputs exactly cannot overlap, so threads need not wait between them.
  std::int64_t excess = 0;
  for (const auto& copy : moves.copies) excess += copy.from.elements();
  for (const TensorType& output : moves.outputs) excess -= output.shape.elements();
  const std::size_t together = excess == 0 && !moves.zeroed ? patched.size() : 1;
  return make_kernel([moves = std::move(moves), patched = std::move(patched), together,
                      dtype](const KernelCall& call) {
    for (std::size_t i = 0; moves.zeroed && i < moves.outputs.size(); ++i) {
      std::memset(call.outputs[i], 0, moves.outputs[i].byte_size());
    }
    for (std::size_t start = 0; start < patched.size(); start += together) {
      parallel_for(call.threads, call.threads * parts_per_thread,
                   [&](std::int64_t share, std::int64_t end) {
                     for (std::size_t i = start; i < start + together; ++i) {
                       copy_share(dtype, moves.copies[i], patched[i], call, share, end);
                     }
                   });
    }
  });
}

KernelPtr zeros(const Operation& op) {
  return make_kernel([bytes = op.output().byte_size()](const KernelCall& call) {
    std::memset(call.outputs[0], 0, bytes);
  });
}

}  // namespace troupe::cpu
