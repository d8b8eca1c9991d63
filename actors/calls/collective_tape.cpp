#include "actors/calls/collective_tape.hpp"

#include "devices/ops/communication/collective.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

bool CollectiveTape::intercept(const Collective& request, Promise<Tensor>& result) {
  std::unique_lock lock(mutex_);
  ++begun_;
  // A GPU's results may be in memory that its plan uses again.
  if (!is_playing_ && (bytes_left_ == 0 || request.is_on_accelerator)) return false;
  const std::optional<int>& key = request.instance_key;
  const std::string name = fmt::format(" {} {}", key ? std::to_string(*key) : "", uses_[key]++);
  if (is_playing_) {
    const auto entry = results_.extract(name);
    lock.unlock();
    if (entry && type_of(entry.mapped()) == request.result_type(request.group_size.value_or(1))) {
      result.set_value(entry.mapped());
    } else {
      result.set_status({Code::data_loss, "no result is recorded for the " + describe(request)});
    }
    return true;
  }
  result = Promise<Tensor>::make([tape = shared_from_this(), name, inner = std::move(result)](
                                     const Status& status, Tensor& value) {
    if (!status.ok()) return inner.set_status(status);
    {
      const std::scoped_lock recording(tape->mutex_);
      tape->bytes_left_ -= std::min(tape->bytes_left_, value.byte_size());
      tape->results_[name] = value;
      if (tape->bytes_left_ == 0) tape->results_.clear();
    }
    inner.set_value(std::move(value));
  });
  return false;
}

bool CollectiveTape::has_begun() const {
  const std::scoped_lock lock(mutex_);
  return begun_ > 0;
}

std::optional<CollectiveTape::Results> CollectiveTape::take() {
  const std::scoped_lock lock(mutex_);
  if (bytes_left_ == 0 || results_.size() != begun_) return {};
  return std::move(results_);
}

}  // namespace troupe
