#include "actors/worker/responses.hpp"

#include "devices/plan/execute/metadata_collector.hpp"
#include "messages/codecs/metadata_codec.hpp"

namespace troupe {

schema::Response response_to(CallId request, const Status& status) {
  schema::Response response;
  response.set_id(request);
  if (status.ok()) return response;
  response.set_code(static_cast<int>(status.code));
  response.set_message(status.message);
  return response;
}

void add_output(const HandleData& handle, const Devices& devices, schema::Response& response) {
  schema::Response::Output& output = *response.add_outputs();
  if (const TensorType type = handle.type(); type.dtype != DType::invalid) {
    encode_type(type, *output.mutable_type());
  }
  const auto found = std::ranges::find(devices, handle.device, &DevicePtr::get);
  if (found != devices.end()) output.set_device(found - devices.begin());
  output.set_is_variable(handle.is_variable());
}

Response PendingResponse::build(const Devices& devices) const {
  Response response{response_to(request, done.status())};
  if (done.has_failed()) return response;
  for (const HandleDataPtr& output : outputs) {
    if (fetches_outputs) {
      response.tensors.push_back(output->value);
    } else {
      add_output(*output, devices, response.message);
    }
  }
  if (collector) {
    encode_metadata(collector->metadata(), collector->made_at(),
                    *response.message.mutable_metadata());
  }
  return response;
}

}  // namespace troupe
