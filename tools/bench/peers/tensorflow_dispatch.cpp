// Times what `troupe bench dispatch` does through TensorFlow's C API, and prints the median in
// microseconds per op. compare_dispatch.py builds it. Arguments: 0 or 1 for async, and seconds.

#include <tensorflow/c/c_api.h>
#include <tensorflow/c/eager/c_api.h>
#include <tensorflow/c/eager/c_api_experimental.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr int chain_length = 1000;
constexpr std::int64_t vector_length = 16;

std::span<float> floats_of(TF_Tensor* tensor) {
  return {static_cast<float*>(TF_TensorData(tensor)), vector_length};
}

class Chains {
 public:
  explicit Chains(bool is_async) {
    TFE_ContextOptions* options = TFE_NewContextOptions();
    TFE_ContextOptionsSetAsync(options, is_async ? 1 : 0);
    context_ = TFE_NewContext(options, status_);
    check();
    TF_Tensor* ones = TF_AllocateTensor(TF_FLOAT, &vector_length, 1, vector_length * sizeof(float));
    std::ranges::fill(floats_of(ones), 1.0F);
    ones_ = TFE_NewTensorHandle(ones, status_);
    op_ = TFE_NewOp(context_, "AddV2", status_);
    check();
  }

  void run() {
    TFE_TensorHandle* total = ones_;
    for (int i = 0; i < chain_length; ++i) {
      TFE_TensorHandle* const before = total;
      int outputs = 1;
      // Using one op again is the fastest way that the API offers.
      TFE_OpReset(op_, "AddV2", nullptr, status_);
      TFE_OpAddInput(op_, before, status_);
      TFE_OpAddInput(op_, ones_, status_);
      TFE_Execute(op_, &total, &outputs, status_);
      check();
      if (before != ones_) TFE_DeleteTensorHandle(before);
    }
    TF_Tensor* result = TFE_TensorHandleResolve(total, status_);
    check();
    if (std::ranges::count(floats_of(result), chain_length + 1) != vector_length) {
      throw std::runtime_error("the chain's result is wrong");
    }
    TF_DeleteTensor(result);
    TFE_DeleteTensorHandle(total);
  }

 private:
  void check() const {
    if (TF_GetCode(status_) != TF_OK) throw std::runtime_error(TF_Message(status_));
  }

  TF_Status* status_ = TF_NewStatus();
  TFE_Context* context_;
  TFE_TensorHandle* ones_;
  TFE_Op* op_;
};

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv, argv + argc);
  Chains chains(args.at(1) == "1");
  const auto end = Clock::now() + std::chrono::duration<double>(std::stod(args.at(2)));
  std::vector<double> times_us;
  do {
    const auto start = Clock::now();
    chains.run();
    times_us.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  } while (Clock::now() < end);
  std::ranges::sort(times_us);
  std::cout << times_us[times_us.size() / 2] / chain_length << '\n';
}
