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

/// Each share reads all weights in each step, which takes many rows to pay unless they stay in the
/// level-2 cache.
std::int64_t count_shares(const Scan& scan, std::int64_t rows, int threads) {
  constexpr std::size_t max_cached_bytes = 512 << 10;
  constexpr std::int64_t min_rows_for_uncached = 12;
  std::size_t bytes = 0;
  for (const GraphNode& node : scan.step->nodes) {
    if (node.op == "Const") bytes += node.types->front().byte_size();
  }
  if (bytes <= max_cached_bytes) return std::min<std::int64_t>(rows, threads);
  return rows >= min_rows_for_uncached * threads ? threads : 1;
}

/// The plans of one step, for any number of rows.
class StepPlans {
 public:
  /// A scan's kernels for all batch sizes share one, for as long as any of them lives.
  static std::shared_ptr<StepPlans> of(const Scan& scan, int threads) {
    static std::mutex mutex;
    static std::map<std::pair<const Graph*, int>, std::weak_ptr<StepPlans>> known;
    const std::pair key(scan.step.get(), threads);
    const std::scoped_lock lock(mutex);
    if (auto found = known[key].lock()) return found;
    std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
    auto made = std::make_shared<StepPlans>(scan, make_cpu_device(threads));
    known[key] = made;
    return made;
  }

  StepPlans(const Scan& scan, const DevicePtr& device)
      : scan_(scan), programs_("step", with_dynamic_batch(scan), {device, {device}}) {}

  std::shared_ptr<const Plan> for_rows(std::int64_t rows) {
    JitFunction::Key key(scan_.step->parameters);
    for (const GraphNode& node : scan_.step->nodes) {
      if (node.op != parameter_op) continue;
      key[parameter_index(node)].type = scan_.with_rows(node.types->front(), rows);
    }
    return programs_.find_or_build(std::move(key), {}, false)->parts.front().plan;
  }

 private:
  Scan scan_;
  JitFunction programs_;
};

/// Where the rows of a batch never meet, each thread takes some through all steps, and waits for
/// no other. Otherwise the threads share each kernel of each step.
class ScanKernel final : public Kernel {
 public:
  explicit ScanKernel(const Operation& op) {
    const Scan scan = Scan::of(op);
    const std::int64_t rows = scan.rows_of(op);
    if (scan.row_work > 0) {
      share_rows(scan, rows);
    } else {
      needs_.fits_any_size = true;
      const auto plan = compile(*scan.step, make_cpu_device(planned_threads()));
      shares_ = {{std::make_shared<ScanWalk>(scan, rows, plan)}};
    }
    for (Share& share : shares_) {
      share.scratch_offset = needs_.scratch_bytes;
      needs_.scratch_bytes += share.walk->scratch_bytes();
    }
  }

  void run(const KernelCall& call) const override {
    parallel_for(call.threads, std::ssize(shares_), [&](std::int64_t first, std::int64_t last) {
      for (const Share& share : std::span(shares_).subspan(first, last - first)) {
        KernelCall own = call;
        own.scratch += share.scratch_offset;
        share.walk->run(own, share.first_row);
      }
    });
  }

 private:
  struct Share {
    std::shared_ptr<const ScanWalk> walk;
    std::int64_t first_row = 0;
    std::size_t scratch_offset = 0;
  };

  void share_rows(const Scan& scan, std::int64_t rows) {
    const std::int64_t count = count_shares(scan, rows, planned_threads());
    plans_ = StepPlans::of(scan, count > 1 ? 1 : planned_threads());
    std::shared_ptr<const ScanWalk> walk;
    // The first few have a row more.
    for (std::int64_t i = 0, first = 0; i < count; ++i) {
      const std::int64_t kept = (rows / count) + (i < rows % count ? 1 : 0);
      if (i == 0 || i == rows % count) {
        walk = std::make_shared<ScanWalk>(scan, rows, plans_->for_rows(kept));
      }
      shares_.push_back({walk, first});
      first += kept;
    }
  }

  std::shared_ptr<StepPlans> plans_;
  std::vector<Share> shares_;
};

}  // namespace

KernelTable scan_loop_kernels() {
  const auto scan = [](const Operation& op) -> KernelPtr {
    return std::make_unique<ScanKernel>(op);
  };
  return {{Scan::op, scan, Halves::native}};
}

}  // namespace troupe::cpu
