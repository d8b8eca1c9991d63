#pragma once

#include <string>

#include "troupe/attributes.hpp"

// "Send" and "Recv" meet at the rendezvous that their caller supplies. "_Send" and "_Recv", which
// join the parts of one function, meet at one that is private to the call.
namespace troupe {

/// The key that a transfer's attributes spell:
/// "SOURCE;INCARNATION;DESTINATION;NAME;FRAME:ITERATION". Throws InvalidArgument if a part is
/// missing or malformed.
std::string transfer_key(const Attributes& attributes);
/// The reverse.
Attributes transfer_attributes(std::string_view key);

}  // namespace troupe
