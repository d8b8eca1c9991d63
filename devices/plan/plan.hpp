#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "devices/device.hpp"

namespace troupe {

class Programs;
class Replays;

/// One device's part of a function, ready to run for fixed input shapes. It never changes, and any
/// number of runs may share it.
struct Plan {
  /// Where a value, and every reshaped view of it, lives during a run.
  struct Storage {
    enum class Kind : std::uint8_t {
      /// At `offset` in the run's arena.
      arena,
      /// In `constant`.
      constant,
      /// In a tensor of its own: it comes from outside the run, or leaves it.
      tensor,
    };

    Kind kind = Kind::arena;
    TensorType type;
    std::size_t offset = 0;
    Tensor constant;
    /// Only the host reads it, as a collective's key, so it is not copied to the device.
    bool stays_on_host = false;
    /// A constant that follows from this plan's shapes, and that other plans do not share.
    bool is_own = false;
  };

  struct Slot {
    int storage = -1;
    /// Absent where it depends on data.
    std::optional<Shape> shape;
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
    /// Without inputs. Kernels keep the name and op only.
    GraphNode node;
    std::vector<Slot> inputs;
    std::vector<int> outputs;
    /// The tensors that nothing later reads.
    std::vector<int> released;
    /// For a stage, a branch or a loop, in the order of Control::attributes.
    std::vector<std::shared_ptr<Programs>> bodies;
    /// By input, whether the bodies are specialised to its value.
    std::vector<bool> shape_arguments;
    /// For a send or a receive.
    std::string key;
    /// Null if there is nothing to write.
    std::shared_ptr<const Kernel> kernel;
    /// An input's storage that nothing later reads, and that the first output may take over, or -1.
    int overwritten = -1;
    std::size_t scratch_offset = 0;
    int threads = 1;
    double work = 0;
  };

  DevicePtr device;
  std::vector<Storage> storages;
  std::vector<Instruction> instructions;
  /// The storage of each parameter, or -1 if it is not read.
  std::vector<int> parameters;
  std::vector<Slot> results;
  std::size_t arena_bytes = 0;
  /// Its share of the device's threads.
  int threads = 1;
  /// Whether it is a few microseconds of Troupe's own kernels, with nothing to wait for.
  /// Supervising it would take as long as running it.
  bool is_brief = false;
  /// Set if an accelerator can record stretches of its kernels, and queue each as one.
  std::shared_ptr<Replays> replays;
};

}  // namespace troupe
