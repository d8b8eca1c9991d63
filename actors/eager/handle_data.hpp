#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>

#include "actors/rpc/remote_ref.hpp"
#include "devices/core/device.hpp"
#include "devices/core/variable_storage.hpp"
#include "messages/graph/graph.hpp"

namespace troupe {

struct Resource;

/// What is behind a TensorHandle. It does not own the context, so Troupe's threads may hold it.
/// While it is pending, only `producer`, `executor` and `may_be_remote` may be read, and `remote`
/// by its executor. Once it is ready it never changes.
struct HandleData {
  enum class Kind : std::uint8_t { tensor, literal, variable, symbol, remote };

  static std::shared_ptr<HandleData> of_tensor(Tensor value, Kind kind = Kind::tensor);
  static std::shared_ptr<HandleData> of_variable(VariableStoragePtr storage, Device* device);

  bool is_ready() const { return producer.is_ready(); }
  /// Throws if the op of this ready handle has failed, or if it is a symbol.
  void require_value() const;
  /// Like `require_value`, with an error that suits an op that would read the handle.
  void require_usable() const;

  // The following are for a ready handle with a value.
  /// A table counts as a variable.
  bool is_variable() const {
    return kind == Kind::variable || (kind == Kind::remote && remote->is_variable);
  }
  /// Whether it is a table in this process.
  bool is_table() const;
  /// For a variable, the type of its value.
  TensorType type() const;
  /// A full name, or nothing for a tensor that is on no device.
  std::string device_name() const;
  /// The task that it is on. That is this process for a tensor that is on no device.
  std::string task() const;
  /// Its copies on nodes.
  Mirrors& mirrors() const;

  /// Fills a pending handle.
  void copy_contents(const HandleData& other);

  /// The future of the queued call that computes it.
  Future<> producer;
  /// The id of the producer's executor.
  std::uint64_t executor = 0;
  /// Whether the producer may involve other processes.
  bool may_be_remote = false;

  Kind kind = Kind::tensor;
  /// Null for a tensor that goes wherever it is read.
  Device* device = nullptr;
  Tensor value;
  VariableStoragePtr storage;
  /// Null unless it is a variable or a table that an op has declared.
  std::shared_ptr<const Resource> resource;
  /// A symbol is a value in the graph of the trace with this id.
  std::uint64_t trace = 0;
  Value symbol;
  std::shared_ptr<RemoteTensor> remote;
  /// Made by `mirrors`.
  mutable std::unique_ptr<Mirrors> lazy_mirrors;
};

using HandleDataPtr = std::shared_ptr<HandleData>;
using HandleDataList = boost::container::small_vector<HandleDataPtr, 3>;

inline std::span<const HandleDataPtr> span_of(const HandleDataList& handles) {
  return {handles.data(), handles.size()};
}

/// Throws Unimplemented for a variant, which exists only in the host memory of one process.
void require_movable(const Tensor& value);

/// Empty handles, for a call to fill.
inline HandleDataList make_handles(int count) {
  HandleDataList handles;
  for (int i = 0; i < count; ++i) handles.push_back(std::make_shared<HandleData>());
  return handles;
}

}  // namespace troupe
