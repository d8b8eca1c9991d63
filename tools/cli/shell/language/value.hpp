#pragma once

#include <memory>
#include <troupe/group.hpp>
#include <troupe/model.hpp>
#include <variant>

#include "shell/syntax/diagnostic.hpp"

namespace troupe::cli::shell {

struct Value;

/// A list as it was written. It becomes a tensor, a list of inputs or an attribute, as its use
/// demands.
struct List {
  std::vector<Value> items;
};

/// What a call gives, unless that is an op's only output. Names may be empty.
struct Outputs {
  Words names;
  Handles handles;
};

struct LoadedModel {
  std::string path;
  /// The device's full name.
  std::string device;
  SavedModel saved;
  Model model;
};
using ModelPtr = std::shared_ptr<const LoadedModel>;

struct FormedGroup {
  int key = 0;
  Words members;
  Group group;
};
using GroupPtr = std::shared_ptr<const FormedGroup>;

struct ModelSignature {
  ModelPtr owner;
  std::string name;
};

struct GroupMethod {
  GroupPtr owner;
  std::string name;
};

/// What an expression gives. A bool, a number or a string is a literal, which has no dtype or
/// device until it is used. A Pending stands for the Outputs of a signature that was called in
/// async mode.
struct Value {
  std::variant<std::monostate, bool, std::int64_t, double, std::string, DType, List, TensorHandle,
               Variable, Outputs, Pending, ModelPtr, ModelSignature, GroupPtr, GroupMethod>
      held;

  /// Null unless it is a `T`.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&held);
  }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(held);
  }
  bool is_number() const { return is<std::int64_t>() || is<double>(); }
};

/// The value's kind for an error message, as in "a model".
std::string kind_of(const Value& value);
/// What may follow `value` and a dot.
Words members_of(const Value& value);

const Words& dtype_names();
/// Invalid for any other name.
DType dtype_named(std::string_view name);

/// A device's name without its default parts, as in "CPU:0" or "/job:worker/task:1/device:CPU:0".
std::string short_device(std::string full_name);

}  // namespace troupe::cli::shell
