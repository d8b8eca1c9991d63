// No kernel here uses atomics, so the same input always gives the same bits.
#include "devices/ops/math/reduction.hpp"

#include <cfloat>

#include "devices/common/combine.hpp"
#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "devices/cuda/primitives/reducer.cuh"
#include "devices/cuda/primitives/thread_groups.cuh"

namespace troupe::cuda {
namespace {

/// Reads [outer, length, inner] and writes [outer, groups, inner]. The groups take turns along the
/// axis, so that neighbouring threads read neighbouring elements.
struct Sweep {
  unsigned outer;
  unsigned length;
  unsigned inner;
  unsigned groups = 1;

  TROUPE_HOST_DEVICE unsigned written() const { return outer * groups * inner; }
};

template <class Stored>
struct FloatTerms {
  const Stored* values;
  bool squares;

  __device__ float operator()(unsigned i, unsigned /*position*/) const {
    const auto x = static_cast<float>(values[i]);
    return squares ? x * x : x;
  }
};

struct IntegerTerms {
  Numbers values;

  __device__ std::int64_t operator()(unsigned i, unsigned /*position*/) const {
    return values.at<std::int64_t>(i);
  }
};

constexpr unsigned position_bits = 31;
constexpr std::int64_t last_position = (std::int64_t{1} << position_bits) - 1;

/// A rank above a position that counts down. The greatest is that of the first extreme.
struct SearchTerms {
  Numbers values;
  bool wants_greatest;

  __device__ std::int64_t operator()(unsigned i, unsigned position) const {
    std::uint32_t rank = 0;
    if (computes_in_float(values.dtype)) {
      // TensorFlow starts from the finite limit, and passes over NaN.
      const auto x = values.at<float>(i);
      rank = Numbers::rank_of(fmaxf(wants_greatest ? x : -x, -FLT_MAX));
    } else {
      rank = wants_greatest ? values.rank_at(i) : ~values.rank_at(i);
    }
    return (std::int64_t{rank} << position_bits) | (last_position - position);
  }
};

/// What becomes of a total.
template <class T>
struct Outlet {
  Results results;
  T divisor = 1;
  bool takes_root = false;
  bool takes_position = false;

  __device__ void operator()(unsigned i, T total) const {
    if constexpr (std::is_same_v<T, float>) {
      results.set(i, takes_root ? sqrtf(total) : total / divisor);
    } else {
      if (takes_position) total = last_position - (total & last_position);
      results.set(i, divisor > 1 ? total / divisor : total);
    }
  }
};

/// A team for each group of a row, where `inner` is 1.
template <class Team, class T, class Terms>
struct FoldRows {
  Sweep sweep;
  Terms terms;
  Fold<T> fold;
  Outlet<T> outlet;

  __device__ void operator()() const {
    const unsigned team = Team::index();
    if (team >= sweep.written()) return;
    const unsigned start = team / sweep.groups * sweep.length;
    T total = fold.identity;
#pragma unroll 4
    for (unsigned i = (team % sweep.groups * Team::size) + Team::lane(); i < sweep.length;
         i += sweep.groups * Team::size) {
      total = fold(total, terms(start + i, i));
    }
    total = Team::reduce(total, fold);
    if (Team::lane() == 0) outlet(team, total);
  }
};

/// `depth` threads for each element that is written.
template <class T, class Terms>
struct FoldColumns {
  Sweep sweep;
  unsigned depth;
  Terms terms;
  Fold<T> fold;
  Outlet<T> outlet;

  __device__ void operator()() const {
    __shared__ std::array<T, block_threads> totals;
    const unsigned width = block_threads / depth;
    const unsigned target = (blockIdx.x * width) + (threadIdx.x % width);
    const unsigned slice = threadIdx.x / width;
    const bool is_needed = target < sweep.written();
    const unsigned group = target / sweep.inner % sweep.groups;
    const unsigned top = target / sweep.inner / sweep.groups * sweep.length;
    const unsigned length = is_needed ? sweep.length : 0;
    T total = fold.identity;
#pragma unroll 4
    for (unsigned i = (slice * sweep.groups) + group; i < length; i += depth * sweep.groups) {
      total = fold(total, terms(((top + i) * sweep.inner) + (target % sweep.inner), i));
    }
    totals[threadIdx.x] = total;
    __syncthreads();
    if (slice > 0 || !is_needed) return;
    for (unsigned i = 1; i < depth; ++i) total = fold(total, totals[threadIdx.x + (i * width)]);
    outlet(target, total);
  }
};

// About as many threads as a large card runs at once.
constexpr std::int64_t busy_threads = 1 << 18;
// An axis of no more elements is not worth sharing between threads.
constexpr std::int64_t thread_share = 16;

bool runs_along_rows(const Sweep& sweep) {
  return sweep.inner == 1 && sweep.length > thread_share;
}

unsigned depth_of(const Sweep& sweep) {
  if (sweep.length <= thread_share || sweep.written() >= busy_threads) return 1;
  return sweep.length >= 256 && sweep.written() < 2048 ? 32 : 8;
}

/// One sweep for an axis, or two where one would leave most of the card idle.
void add_sweeps(const AxisReduction::Pass& axis, std::vector<Sweep>& sweeps) {
  Sweep sweep{static_cast<unsigned>(axis.outer), static_cast<unsigned>(axis.length),
              static_cast<unsigned>(axis.inner)};
  const std::int64_t team = runs_along_rows(sweep) ? Block::size : 8;
  const std::int64_t groups =
      std::min(axis.length / (team * thread_share), busy_threads / (team * sweep.written()));
  // A second launch must pay for itself.
  if (groups >= 4) {
    sweeps.push_back({sweep.outer, sweep.length, sweep.inner, static_cast<unsigned>(groups)});
    sweep.length = sweeps.back().groups;
  }
  sweeps.push_back(sweep);
}

template <class T, class Terms>
void launch_sweep(const Stream& stream, const Sweep& sweep, const Terms& terms, const Fold<T>& fold,
                  const Outlet<T>& outlet) {
  if (runs_along_rows(sweep)) {
    return visit_team(sweep.length, [&]<class Team>(Team) {
      launch_teams<Team>(stream, sweep.written(),
                         FoldRows<Team, T, Terms>{sweep, terms, fold, outlet});
    });
  }
  const unsigned depth = depth_of(sweep);
  const unsigned width = block_threads / depth;
  launch_blocks(stream, (sweep.written() + width - 1) / width,
                FoldColumns<T, Terms>{sweep, depth, terms, fold, outlet});
}

/// `terms_of(input)` reads for the first sweep. Later ones read totals in the scratch memory.
template <class T, class TermsOf>
KernelPtr folding(const std::vector<Sweep>& sweeps, const Fold<T>& fold, const Outlet<T>& last,
                  const TermsOf& terms_of, const StreamPtr& stream) {
  const auto run = [=](const KernelCall& call) {
    T* totals = reinterpret_cast<T*>(call.scratch);
    for (std::size_t i = 0; i < sweeps.size(); ++i) {
      const T* earlier = totals;
      if (i > 0) totals += sweeps[i - 1].written();
      Outlet<T> outlet{{totals, dtype_of<T>()}};
      if (i + 1 == sweeps.size()) {
        outlet = last;
        outlet.results.data = call.outputs[0];
      }
      if (i == 0) {
        launch_sweep(*stream, sweeps[i], terms_of(call.inputs[0]), fold, outlet);
      } else if constexpr (std::is_same_v<T, float>) {
        launch_sweep(*stream, sweeps[i], FloatTerms<float>{earlier, false}, fold, outlet);
      } else {
        launch_sweep(*stream, sweeps[i], IntegerTerms{{earlier, DType::int64}}, fold, outlet);
      }
    }
  };
  std::size_t totals = 0;
  for (std::size_t i = 0; i + 1 < sweeps.size(); ++i) totals += sweeps[i].written();
  return make_kernel(run, {.scratch_bytes = totals * sizeof(T)});
}

Fold<std::int64_t> integer_fold(Formula formula, DType dtype) {
  if (formula == Formula::logical_and) return {Formula::minimum, 1};
  if (formula == Formula::logical_or) return {Formula::maximum, 0};
  if (formula <= Formula::multiply) return {formula, identity_of<std::int64_t>(formula)};
  const auto limit =
      AnyNumber::neutral(dtype, formula == Formula::maximum ? Combine::max : Combine::min);
  return {formula, Numbers{&limit, dtype}.at<std::int64_t>(0)};
}

}  // namespace

KernelPtr reduce(const Operation& op, const StreamPtr& stream) {
  const AxisReduction reduction = AxisReduction::of(op);
  std::vector<Sweep> sweeps;
  bool starts_axis = true;
  for (const AxisReduction::Pass& pass : reduction.passes) {
    if (starts_axis) add_sweeps(pass, sweeps);
    starts_axis = pass.groups() == 1;
  }
  const DType dtype = op.dtype(0);
  const std::int64_t divisor = reduction.divisor.value_or(1);
  if (!computes_in_float(dtype)) {
    const auto terms_of = [=](const void* input) { return IntegerTerms{{input, dtype}}; };
    return folding(sweeps, integer_fold(reduction.formula, dtype), {{nullptr, dtype}, divisor},
                   terms_of, stream);
  }
  const bool is_norm = op.op() == "EuclideanNorm";
  const bool squares = is_norm || op.op() == "L2Loss";
  return visit_float(dtype, [&]<class Stored>(Stored) {
    const auto terms_of = [=](const void* input) {
      return FloatTerms<Stored>{static_cast<const Stored*>(input), squares};
    };
    return folding<float>(sweeps, {reduction.formula, identity_of<float>(reduction.formula)},
                          {{nullptr, dtype}, static_cast<float>(divisor), is_norm}, terms_of,
                          stream);
  });
}

KernelPtr search(const Operation& op, const StreamPtr& stream) {
  std::vector<Sweep> sweeps;
  add_sweeps(lines_of(op), sweeps);
  const auto terms_of = [dtype = op.dtype(0), greatest = op.op() == "ArgMax"](const void* input) {
    return SearchTerms{{input, dtype}, greatest};
  };
  return folding<std::int64_t>(sweeps, {Formula::maximum, 0},
                               {.results = {nullptr, op.output().dtype}, .takes_position = true},
                               terms_of, stream);
}

}  // namespace troupe::cuda
