#pragma once

#include <memory>
#include <string>
#include <vector>

#include "actors/collectives/choreography.hpp"
#include "devices/ops/collective.hpp"
#include "messages/parcel.hpp"

namespace troupe {

/// One rank's progress through one collective. Chunks are replaced and never overwritten, so one
/// that a link is still sending stays as it was.
class Walk {
 public:
  explicit Walk(std::shared_ptr<const AllReduce> request);

  const AllReduce& request() const { return *request_; }
  /// What every parcel of this collective must carry as its note.
  const std::string& terms() const { return terms_; }

  void begin(Choreography choreography);
  /// Null at the end.
  const Move* next() const;
  /// The chunk of the next move.
  const Tensor& chunk() const { return chunks_[next()->chunk]; }
  /// Goes past the next move, after which its chunk is `chunk`.
  void advance(Tensor chunk);

  static int instance_key_of(const Parcel& parcel) { return static_cast<int>(parcel.key); }
  /// The parcel for the next move, a send.
  Parcel outgoing() const;
  /// Whether `parcel` can be what the next move waits for.
  bool agrees_with(const Parcel& parcel) const;
  /// The result, at the end. This copies it all, so it is not for handlers.
  Tensor assemble() const;

 private:
  /// The chunk's number above the instance key, so that a stray chunk cannot pass for another.
  std::uint64_t parcel_key() const;
  std::shared_ptr<const AllReduce> request_;
  std::string terms_;
  std::vector<Move> moves_;
  std::size_t position_ = 0;
  std::vector<Tensor> chunks_;
};

}  // namespace troupe
