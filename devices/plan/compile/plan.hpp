#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "devices/core/device.hpp"

namespace troupe {

class JitFunction;
class Replays;
struct Schedule;

/// One device's part of a function, ready to run for fixed input shapes. It never changes, and any
/// number of runs may share it.
struct Plan {
  /// Where a value, and every reshaped view of it, lives during a run.
  struct Storage {
    enum class Kind : std::uint8_t {
      /// At its offset in the run's arena.
      arena,
      constant,
      /// In a tensor of its own: it comes from outside the run, or leaves it.
      tensor,
    };

    Kind kind = Kind::arena;
    /// Only the host reads it, as a collective's key, so it is not copied to the device.
    bool stays_on_host = false;
    /// Among `types`, or -1 where it depends on data.
    int type = -1;
    /// Among `shape_constants`, or else -1 and its value.
    int shape_constant = -1;
    Tensor constant;
  };

  /// A storage as one reader sees it.
  struct Slot {
    int storage = -1;
    int type = -1;
    /// Whether a kernel may know its value when it is prepared.
    bool is_known = false;
  };

  struct Instruction {
    enum class Kind : std::uint8_t {
      kernel,
      /// Its outputs' shapes depend on data, so each run evaluates it from scratch.
      late_bound,
      /// Nodes that follow such a one, in a plan of their own.
      stage,
      branch,
      loop,
      send,
      receive,
      /// Starts one. The run goes on, up to the `await` that has the same outputs.
      collective,
      await,
    };

    Kind kind = Kind::kernel;
    std::vector<Slot> inputs;
    std::vector<int> outputs;
    /// The tensors that nothing later reads.
    std::vector<int> released;
    /// Without inputs and types.
    GraphNode node;
    /// For a stage, a branch or a loop, in the order of Control::attributes.
    std::vector<std::shared_ptr<JitFunction>> bodies;
    /// By input, whether the bodies are specialised to its value.
    std::vector<bool> shape_arguments;
    /// For a send or a receive.
    std::string key;
  };

  /// What an instruction has for this plan's sizes.
  struct Launch {
    /// Null if there is nothing to write.
    std::shared_ptr<const Kernel> kernel;
    std::size_t scratch_offset = 0;
    double work = 0;
    int threads = 1;
    /// An input's storage that nothing later reads, and that the first output may take over, or -1.
    int overwritten = -1;
  };

  const Launch& launch_of(const Instruction& instruction) const {
    return launches[&instruction - instructions.data()];
  }
  const TensorType& type_of(int storage) const { return types[storages[storage].type]; }
  const Tensor& constant_of(int storage) const {
    const Storage& own = storages[storage];
    return own.shape_constant < 0 ? own.constant : shape_constants[own.shape_constant];
  }
  /// A constant where the device's kernels read it.
  const Tensor& on_device(int storage) const {
    return uploads.empty() ? constant_of(storage) : uploads[storage];
  }

  DevicePtr device;

  /// It holds the next four, which the plans for other sizes share.
  std::shared_ptr<const Schedule> schedule;
  std::span<const Storage> storages;
  std::span<const Instruction> instructions;
  /// The storage of each parameter, or -1 if it is not read.
  std::span<const int> parameters;
  std::span<const Slot> results;

  Types types;
  std::vector<Tensor> shape_constants;
  /// By storage, on an accelerator: its copies of the constants that it reads.
  std::vector<Tensor> uploads;
  /// By instruction.
  std::vector<Launch> launches;
  /// By storage, for those in the arena.
  std::vector<std::size_t> offsets;
  std::size_t arena_bytes = 0;
  /// Its share of the device's threads.
  int threads = 1;
  /// Whether it is a few microseconds of Troupe's own kernels, with nothing to wait for.
  /// Supervising it would take as long as running it.
  bool is_inexpensive = false;
  /// Set if an accelerator can record stretches of its kernels, and queue each as one.
  std::shared_ptr<Replays> replays;
};

}  // namespace troupe
