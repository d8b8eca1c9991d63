#pragma once

#include "messages/module.hpp"
#include "messages/parcel.hpp"

// How modules are written for another process.
namespace troupe {

Parcel encode_module(const Module& module);
/// Throws unless every function is well formed.
Module decode_module(const Parcel& parcel);

}  // namespace troupe
