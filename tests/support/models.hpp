#pragma once

#include <string>

// The fixtures' Keras models on a device, against what TensorFlow computed from them.
namespace troupe::test {

void check_inference(const std::string& device);
void check_training(const std::string& device);

}  // namespace troupe::test
