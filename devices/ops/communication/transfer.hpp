#pragma once

#include <optional>
#include <string>
#include <utility>

#include "messages/core/buffer.hpp"
#include "troupe/attributes.hpp"

namespace troupe {

/// At which rendezvous a transfer takes place.
enum class RendezvousScope : std::uint8_t {
  /// "Send" and "Recv" use the caller's rendezvous.
  caller,
  /// Between the devices of one process, "_Send" and "_Recv" use one that is private to the call.
  local,
  /// Between processes, they use one that the parts of the call share. Such a "_Recv" may take a
  /// `type_hint` as its input.
  cross_task,
};

/// An empty tensor with the dtype of `type`, and its shape after a first axis of 0. A scalar says
/// that the type is not known.
Tensor type_hint(const std::optional<TensorType>& type);

RendezvousScope rendezvous_scope_of(std::string_view op, const Attributes& attributes);

/// The key that a transfer's attributes spell:
/// "SOURCE;INCARNATION;DESTINATION;NAME;FRAME:ITERATION". Throws InvalidArgument if a part is
/// missing or malformed.
std::string transfer_key(const Attributes& attributes);
/// Parses a key that `transfer_key` has made.
Attributes transfer_attributes(std::string_view key);
/// The tasks of a key's source and destination.
std::pair<std::string, std::string> tasks_of_transfer(std::string_view key);

}  // namespace troupe
