#pragma once

#include "tensorflow/c/tf_session.h"
#include "troupe/environment.hpp"

struct TF_DeviceList {
  std::vector<troupe::DeviceInfo> devices;
};
