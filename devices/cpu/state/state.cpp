// The kernels that remain of the ops on variables and tables after functionalization.
#include <algorithm>
#include <numeric>

#include "devices/common/strided_copy.hpp"
#include "devices/cpu/support/indices.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/ops/state/table_contents.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {
namespace {

KernelPtr count_up(const Operation& op) {
  const auto limit = op.attributes().get<std::int64_t>("limit");
  require(op.dtype(0) == DType::int64 || std::in_range<std::int32_t>(limit),
          "the limit {} does not fit int32", limit);
  return make_kernel([limit, dtype = op.dtype(0)](const KernelCall& call) {
    const std::int64_t count = read_index(call.inputs[0], dtype, 0);
    if (count >= limit) fail(Code::out_of_range, "the count has reached its limit of {}", limit);
    write_index(call.outputs[0], dtype, 0, count + 1);
  });
}

template <class T>
KernelPtr require_sign_of(char sign) {
  return make_kernel([sign](const KernelCall& call) {
    const T x = *call.output<T>() = *call.input<T>(0);
    require(sign != '>' || x > 0, "the learning rate must be above 0, not {}", x);
    require(sign != '+' || x >= 0, "a rate or a regularisation cannot be {}", x);
    require(sign != '-' || x <= 0, "the learning rate's power cannot be {}", x);
  });
}

KernelPtr require_sign(const Operation& op) {
  const char sign = op.attributes().get<std::string>("sign").at(0);
  return op.dtype(0) == DType::float64 ? require_sign_of<double>(sign)
                                       : require_sign_of<float>(sign);
}

KernelPtr row_rounds(const Operation& op) {
  return make_kernel([type = op.input(0)](const KernelCall& call) {
    const auto count = static_cast<std::int32_t>(type.shape[0]);
    std::vector<std::pair<std::int64_t, std::int32_t>> sorted;
    for (std::int32_t i = 0; i < count; ++i) {
      sorted.emplace_back(read_index(call.inputs[0], type.dtype, i), i);
    }
    std::ranges::sort(sorted);
    std::vector<std::int32_t> rounds(count);
    const std::span ends(call.output<std::int32_t>(1), count + 2);
    std::ranges::fill(ends, 0);
    // Even without rows, one round checks the optimizer's settings.
    std::int32_t& round_count = *call.output<std::int32_t>(0) = 1;
    for (std::int32_t i = 0, first = 0; i < count; ++i) {
      if (sorted[i].first != sorted[first].first) first = i;
      call.output<std::int32_t>(3)[sorted[i].second] = sorted[first].second;
      rounds[sorted[i].second] = i - first;
      round_count = std::max(round_count, i - first + 1);
      ++ends[i - first + 1];
    }
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    std::vector next(ends.begin(), ends.begin() + round_count);
    for (std::int32_t i = 0; i < count; ++i) call.output<std::int32_t>(2)[next[rounds[i]]++] = i;
  });
}

class TableFind final : public Kernel {
 public:
  explicit TableFind(const Operation& op)
      : type_(op),
        slots_(op.shape(2).elements()),
        count_(op.shape(wanted).elements()),
        row_bytes_(type_.row_bytes()),
        // TensorFlow's immutable tables use only the first of several defaults.
        default_stride_(type_.is_mutable && op.shape(defaults) != type_.row ? row_bytes_ : 0) {}

  void run(const KernelCall& call) const override {
    const Elements keys(type_.key, call.inputs[wanted]);
    parallel_for(call.threads, count_, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t i = first; i < last; ++i) {
        const std::int64_t row = row_of(call, keys[i]);
        const std::byte* source = row < 0 ? call.input<std::byte>(defaults) + (i * default_stride_)
                                          : call.input<std::byte>(1) + (row * row_bytes_);
        copy_contiguous(type_.value, source, call.output<std::byte>() + (i * row_bytes_),
                        row_bytes_);
      }
    });
  }

 private:
  static constexpr int wanted = TableType::parts;
  static constexpr int defaults = TableType::parts + 1;

  std::int64_t row_of(const KernelCall& call, std::string_view key) const {
    type_.require_unreserved(key);
    if (!type_.is_filled) return -1;
    const Elements stored(type_.key, call.inputs[0]);
    const std::span slots(call.input<std::int32_t>(2), slots_);
    return find_slot(slots, key, type_.rows, [&](std::int64_t row) { return stored[row]; }).row;
  }

  TableType type_;
  std::size_t slots_;
  std::int64_t count_;
  std::size_t row_bytes_;
  std::size_t default_stride_;
};

KernelPtr table_find(const Operation& op) {
  return std::make_unique<TableFind>(op);
}

}  // namespace

KernelTable state_kernels() {
  return {
      {"_CountUp", count_up},
      {"_RequireSign", require_sign},
      {"_RowRounds", row_rounds},
      {"_TableFind", table_find, HalfPrecision::native},
  };
}

}  // namespace troupe::cpu
