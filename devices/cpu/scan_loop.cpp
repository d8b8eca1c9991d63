#include "devices/cpu/scan_loop.hpp"

#include <algorithm>

#include "devices/cpu/scan_walk.hpp"
#include "devices/cpu/threads.hpp"
#include "devices/plan/narrow_rows.hpp"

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

/// Where the rows of a batch never meet, each thread takes some through all steps, and waits for
/// no other. Otherwise the threads share each kernel of each step.
class ScanKernel final : public Kernel {
 public:
  explicit ScanKernel(const Operation& op) {
    const Scan scan = Scan::of(op);
    needs_.fits_any_size = true;
    if (!share_rows(scan)) {
      shares_ = {{std::make_shared<ScanWalk>(scan, *scan.step, planned_threads())}};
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

  bool share_rows(const Scan& scan) {
    const std::int64_t rows = scan.batch_size();
    const std::int64_t count = count_shares(scan, rows, planned_threads());
    if (count < 2) return false;
    std::shared_ptr<const ScanWalk> walk;
    // The first few have a row more.
    for (std::int64_t i = 0, first = 0; i < count; ++i) {
      const std::int64_t kept = (rows / count) + (i < rows % count ? 1 : 0);
      if (i == 0 || i == rows % count) {
        const std::optional<Graph> step = narrow_rows(*scan.step, rows, kept);
        if (!step || !scan.can_repeat(*step)) return false;
        walk = std::make_shared<ScanWalk>(scan, *step, 1);
      }
      shares_.push_back({walk, first});
      first += kept;
    }
    return true;
  }

  std::vector<Share> shares_;
};

}  // namespace

KernelPtr scan_loop(const Operation& op) {
  return std::make_unique<ScanKernel>(op);
}

}  // namespace troupe::cpu
