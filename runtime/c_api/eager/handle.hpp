#pragma once

#include "actors/eager/handle_data.hpp"
#include "runtime/c_api/eager/context.hpp"

/// Its copies are the same object, as in TensorFlow.
struct TFE_TensorHandle : troupe::c_api::Counted<TFE_TensorHandle> {
  TFE_TensorHandle(troupe::c_api::ContextPtr its_context, troupe::HandleDataPtr its_data)
      : context(std::move(its_context)), data(std::move(its_data)) {}

  /// Null after TFE_NewTensorHandle. It keeps the device alive, and so comes before `data`.
  const troupe::c_api::ContextPtr context;
  const troupe::HandleDataPtr data;
  /// It is known even while the op is pending, and after it has failed.
  troupe::DType dtype = troupe::DType::invalid;
  /// Whether its memory is known to be in no cache and no variable. A program may write to a tensor
  /// that it has resolved, so any other memory is copied for it.
  std::atomic<bool> may_share_memory = false;
};

namespace troupe::c_api {

using HandlePtr = boost::intrusive_ptr<TFE_TensorHandle>;

/// The dtype that a program sees for a ready handle with a value.
DType dtype_of_handle(const HandleData& data);

/// `handle` as an input for `context`, which is not its own. That waits for a pending one.
HandleDataPtr import_handle(const TFE_TensorHandle& handle, const TFE_Context& context);

}  // namespace troupe::c_api
