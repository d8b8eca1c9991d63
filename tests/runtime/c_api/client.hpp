#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tensorflow/c/c_api.h"

namespace troupe::test {

struct CApiDeleter {
  void operator()(TF_Status* status) const { TF_DeleteStatus(status); }
  void operator()(TF_Buffer* buffer) const { TF_DeleteBuffer(buffer); }
  void operator()(TF_Tensor* tensor) const { TF_DeleteTensor(tensor); }
  void operator()(TF_Graph* graph) const { TF_DeleteGraph(graph); }
  void operator()(TF_ImportGraphDefOptions* options) const {
    TF_DeleteImportGraphDefOptions(options);
  }
  void operator()(TF_SessionOptions* options) const { TF_DeleteSessionOptions(options); }
  void operator()(TF_Session* session) const { TF_DeleteSession(session, nullptr); }
};

template <class T>
using Owned = std::unique_ptr<T, CApiDeleter>;

inline std::span<float> floats_of(const Owned<TF_Tensor>& tensor) {
  return {static_cast<float*>(TF_TensorData(tensor.get())),
          static_cast<std::size_t>(TF_TensorElementCount(tensor.get()))};
}

inline Owned<TF_Tensor> filled(const std::vector<std::int64_t>& dims, float value) {
  const std::size_t bytes = std::reduce(dims.begin(), dims.end(), sizeof value, std::multiplies());
  Owned<TF_Tensor> tensor(TF_AllocateTensor(TF_FLOAT, dims.data(), dims.size(), bytes));
  std::ranges::fill(floats_of(tensor), value);
  return tensor;
}

/// A scalar or a vector, which borrows the strings.
inline Owned<TF_Tensor> strings(std::span<const std::string> values, int rank) {
  const std::int64_t count = std::ssize(values);
  Owned<TF_Tensor> tensor(TF_AllocateTensor(TF_STRING, &count, rank, count * sizeof(TF_TString)));
  auto* next = static_cast<TF_TString*>(TF_TensorData(tensor.get()));
  for (const std::string& value : values) {
    TF_StringInit(next);
    TF_StringAssignView(next++, value.data(), value.size());
  }
  return tensor;
}

/// A program that builds a graph and runs it through the C API.
struct Client {
  TF_Code code() const { return TF_GetCode(status.get()); }
  std::string message() const { return TF_Message(status.get()); }

  TF_Output add(const char* op, const std::string& name, const std::vector<TF_Output>& inputs,
                const std::function<void(TF_OperationDescription*)>& set_attributes = {}) const {
    TF_OperationDescription* node = TF_NewOperation(graph.get(), op, name.c_str());
    for (const TF_Output input : inputs) TF_AddInput(node, input);
    if (set_attributes) set_attributes(node);
    TF_Operation* operation = TF_FinishOperation(node, status.get());
    REQUIRE_MESSAGE(operation != nullptr, message());
    return {operation, 0};
  }

  TF_Output placeholder(const std::string& name, TF_DataType dtype = TF_FLOAT) const {
    return add("Placeholder", name, {}, [&](auto* node) { TF_SetAttrType(node, "dtype", dtype); });
  }

  TF_Output add_constant(const std::string& name, const Owned<TF_Tensor>& value) const {
    return add("Const", name, {}, [&](TF_OperationDescription* node) {
      TF_SetAttrType(node, "dtype", TF_TensorType(value.get()));
      TF_SetAttrTensor(node, "value", value.get(), status.get());
    });
  }

  /// `config` is a serialised ConfigProto.
  Owned<TF_Session> open(std::string_view config = {}) const {
    const Owned<TF_SessionOptions> options(TF_NewSessionOptions());
    TF_SetConfig(options.get(), config.data(), config.size(), status.get());
    Owned<TF_Session> session(TF_NewSession(graph.get(), options.get(), status.get()));
    REQUIRE_MESSAGE(session != nullptr, message());
    return session;
  }

  /// Returns nothing if it fails. `options` is a serialised RunOptions.
  std::vector<Owned<TF_Tensor>> run(const Owned<TF_Session>& session,
                                    const std::vector<std::pair<TF_Output, TF_Tensor*>>& feeds,
                                    const std::vector<TF_Output>& fetches,
                                    const std::vector<TF_Operation*>& targets = {},
                                    std::string_view options = {}) const {
    std::vector<TF_Output> fed;
    std::vector<TF_Tensor*> values;
    for (const auto& [output, value] : feeds) {
      fed.push_back(output);
      values.push_back(value);
    }
    std::vector<TF_Tensor*> fetched(fetches.size());
    const TF_Buffer buffer{options.data(), options.size()};
    TF_SessionRun(session.get(), &buffer, fed.data(), values.data(), fed.size(), fetches.data(),
                  fetched.data(), fetches.size(), targets.data(), targets.size(), nullptr,
                  status.get());
    std::erase(fetched, nullptr);
    return {fetched.begin(), fetched.end()};
  }

  Owned<TF_Status> status{TF_NewStatus()};
  Owned<TF_Graph> graph{TF_NewGraph()};
};

}  // namespace troupe::test
