#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "troupe/attributes.hpp"
#include "troupe/options.hpp"
#include "troupe/status.hpp"

namespace troupe {

/// What a send and its receive agree on.
struct TROUPE_API RendezvousKey {
  /// Both devices are given by their full names.
  std::string source;
  std::uint64_t source_incarnation = 0;
  std::string destination;
  std::string name;
  std::int64_t frame = 0;
  std::int64_t iteration = 0;

  /// Reads what `to_string` writes. Throws InvalidArgument.
  static RendezvousKey parse(std::string_view text);
  /// The attributes of the ops "Send" and "Recv" for this key.
  Attributes attributes() const;

  friend bool operator==(const RendezvousKey&, const RendezvousKey&) = default;
};

/// As TensorFlow spells it: "SOURCE;INCARNATION;DESTINATION;NAME;FRAME:ITERATION".
TROUPE_API std::string to_string(const RendezvousKey& key);

/// Where sends meet receives. Either may come first, and both queue for each key. Copies are the
/// same rendezvous, which ends with the last of them or with its context.
class TROUPE_API Rendezvous {
 public:
  explicit Rendezvous(const Context& context);

  /// Does not wait for a receiver. Throws ResourceExhausted while 65,536 values wait.
  void send(const RendezvousKey& key, const Tensor& value, const CallOptions& options = {}) const;
  Tensor receive(const RendezvousKey& key, const CallOptions& options = {}) const;
  /// Fails all transfers, present and future, with the first reason given, which must not be OK.
  void abort(const Status& reason) const;

 private:
  friend struct Access;
  std::shared_ptr<class ContextImpl> context_;
  std::shared_ptr<const struct SharedRendezvous> shared_;
};

}  // namespace troupe
