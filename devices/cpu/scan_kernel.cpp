#include <algorithm>
#include <map>
#include <mutex>

#include "devices/cpu/cpu_device.hpp"
#include "devices/cpu/scan_runner.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/plan/compile/plan_template.hpp"
#include "devices/plan/loops/scan_rows.hpp"

namespace troupe::cpu {
namespace {

/// Each shard reads all weights in each iteration. That pays only with many rows, unless the
/// weights stay in the L2 cache.
std::int64_t count_shards(const Scan& scan, std::int64_t rows, int threads) {
  constexpr std::size_t max_cached_bytes = 512 << 10;
  constexpr std::int64_t min_rows_for_uncached = 12;
  std::size_t bytes = 0;
  for (const GraphNode& node : scan.step->nodes) {
    if (node.op == "Const") bytes += node.types->front().byte_size();
  }
  if (bytes <= max_cached_bytes) return std::min<std::int64_t>(rows, threads);
  return rows >= min_rows_for_uncached * threads ? threads : 1;
}

/// The plans of a scan's body, for any batch size.
class BodyPlans {
 public:
  /// A scan's kernels for all batch sizes share one object, for as long as any of them lives.
  static std::shared_ptr<BodyPlans> of(const Scan& scan, int threads) {
    static std::mutex mutex;
    static std::map<std::pair<const Graph*, int>, std::weak_ptr<BodyPlans>> known;
    const std::pair key(scan.step.get(), threads);
    const std::scoped_lock lock(mutex);
    if (auto found = known[key].lock()) return found;
    std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
    auto made = std::make_shared<BodyPlans>(scan, make_cpu_device(threads));
    known[key] = made;
    return made;
  }

  BodyPlans(const Scan& scan, const DevicePtr& device)
      : scan_(scan), jit_("step", with_dynamic_batch(scan), {device, {device}}) {}

  std::shared_ptr<const Plan> for_rows(std::int64_t rows) {
    JitFunction::Key key(scan_.step->parameters);
    for (const GraphNode& node : scan_.step->nodes) {
      if (node.op != parameter_op) continue;
      key[parameter_index(node)].type = scan_.with_rows(node.types->front(), rows);
    }
    return jit_.find_or_build(std::move(key), {}, false)->parts.front().plan;
  }

 private:
  Scan scan_;
  JitFunction jit_;
};

/// If the rows of the batch are independent, each thread takes some through all iterations, without
/// synchronising. Otherwise the threads share each kernel of each iteration.
class ScanKernel final : public Kernel {
 public:
  explicit ScanKernel(const Operation& op) {
    const Scan scan = Scan::of(op);
    const std::int64_t rows = scan.rows_of(op);
    if (scan.row_work > 0) {
      shard_rows(scan, rows);
    } else {
      needs_.fits_any_size = true;
      const auto plan = compile(*scan.step, make_cpu_device(planned_threads()));
      shards_ = {{std::make_shared<ScanRunner>(scan, rows, plan)}};
    }
    for (Shard& shard : shards_) {
      shard.scratch_offset = needs_.scratch_bytes;
      needs_.scratch_bytes += shard.runner->scratch_bytes();
    }
  }

  void run(const KernelCall& call) const override {
    parallel_for(call.threads, std::ssize(shards_), [&](std::int64_t first, std::int64_t last) {
      for (const Shard& shard : std::span(shards_).subspan(first, last - first)) {
        KernelCall own = call;
        own.scratch += shard.scratch_offset;
        shard.runner->run(own, shard.first_row);
      }
    });
  }

 private:
  struct Shard {
    std::shared_ptr<const ScanRunner> runner;
    std::int64_t first_row = 0;
    std::size_t scratch_offset = 0;
  };

  void shard_rows(const Scan& scan, std::int64_t rows) {
    const std::int64_t count = count_shards(scan, rows, planned_threads());
    plans_ = BodyPlans::of(scan, count > 1 ? 1 : planned_threads());
    std::shared_ptr<const ScanRunner> runner;
    // The first `rows % count` shards get one extra row.
    for (std::int64_t i = 0, first = 0; i < count; ++i) {
      const std::int64_t kept = (rows / count) + (i < rows % count ? 1 : 0);
      if (i == 0 || i == rows % count) {
        runner = std::make_shared<ScanRunner>(scan, rows, plans_->for_rows(kept));
      }
      shards_.push_back({runner, first});
      first += kept;
    }
  }

  std::shared_ptr<BodyPlans> plans_;
  std::vector<Shard> shards_;
};

}  // namespace

KernelTable scan_loop_kernels() {
  const auto scan = [](const Operation& op) -> KernelPtr {
    return std::make_unique<ScanKernel>(op);
  };
  return {{Scan::op, scan, HalfPrecision::native}};
}

}  // namespace troupe::cpu
