#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "messages/support/future.hpp"
#include "troupe/tensor.hpp"

namespace troupe {

struct Collective;

/// The results of one call's collectives. With them and the call's inputs, another replica repeats
/// the call by itself, and gets the same variables. Any thread may use it.
class CollectiveTape : public std::enable_shared_from_this<CollectiveTape> {
 public:
  using Results = std::map<std::string, Tensor>;

  /// A tape that records, unless the results take more than `max_bytes`.
  explicit CollectiveTape(std::size_t max_bytes) : bytes_left_(max_bytes) {}
  /// A tape that plays these results. Its own names are no input's, so both may share one map.
  explicit CollectiveTape(Results results) : is_playing_(true), results_(std::move(results)) {}

  /// Either sets `result` and returns true, or replaces it by a promise that records.
  bool intercept(const Collective& request, Promise<Tensor>& result);
  bool has_begun() const;
  /// What a call that has succeeded has recorded, unless any result is missing.
  std::optional<Results> take();

 private:
  mutable std::mutex mutex_;
  bool is_playing_ = false;
  std::size_t bytes_left_ = 0;
  std::size_t begun_ = 0;
  /// How often each instance key has been used, as in a loop.
  std::map<std::optional<int>, int> uses_;
  Results results_;
};

}  // namespace troupe
