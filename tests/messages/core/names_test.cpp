#include "messages/core/address.hpp"
#include "messages/core/device_name.hpp"
#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

TEST_CASE("a device's name may be spelled as TensorFlow allows") {
  for (const char* text : {"GPU:1", "/gpu:1", "/device:GPU:1", "device:gpu:1/"}) {
    CHECK(to_string(DeviceName::parse(text)) == "/device:GPU:1");
  }
  const std::string full = "/job:worker/replica:0/task:3/device:CPU:0";
  CHECK(to_string(DeviceName::parse(full)) == full);
  CHECK(DeviceName::parse("") == DeviceName());
  CHECK_ERROR(DeviceName::parse("GPU:x"), invalid_argument, "'x' is not an index");
  CHECK_ERROR(DeviceName::parse("/task:-1"), invalid_argument, "'-1' is not an index");
  CHECK_ERROR(DeviceName::parse("/job:a b"), invalid_argument, "'a b' is not a name");
}

TEST_CASE("a partial name selects the devices that agree with it") {
  const auto device = DeviceName::parse("/job:worker/replica:0/task:3/device:GPU:1");
  for (const char* text : {"", "GPU", "GPU:*", "/job:worker", "/task:3/gpu:1"}) {
    CHECK(DeviceName::parse(text).selects(device));
  }
  for (const char* text : {"CPU", "GPU:0", "/job:chief"}) {
    CHECK_FALSE(DeviceName::parse(text).selects(device));
  }
}

TEST_CASE("an address is a host and a port") {
  CHECK(Address::parse("localhost:80") == Address{"localhost", 80});
  CHECK(Address::parse("[::1]:0") == Address{"::1", 0});
  CHECK(to_string(Address{"::1", 7}) == "[::1]:7");
  CHECK_ERROR(Address::parse("localhost"), invalid_argument, "not HOST:PORT");
  CHECK_ERROR(Address::parse("localhost:65536"), invalid_argument, "no port");
}

}  // namespace
}  // namespace troupe::test
