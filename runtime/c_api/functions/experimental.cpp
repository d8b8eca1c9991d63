#include "runtime/c_api/core/buffer.hpp"
#include "runtime/c_api/core/status.hpp"
#include "tensorflow/c/c_api_experimental.h"
#include "troupe_config.pb.h"

using namespace troupe;
using namespace troupe::c_api;

TF_Buffer* TF_CreateConfig(unsigned char enable_xla, unsigned char allow_gpu_growth,
                           unsigned int cpu_count) {
  constexpr int jit_on = 1;
  constexpr int jit_off = -1;
  return report_to(nullptr, [&] {
    schema::Config config;
    (*config.mutable_device_count())["CPU"] = static_cast<int>(cpu_count);
    config.set_inter_op_parallelism_threads(1);
    config.mutable_gpu_options()->set_allow_growth(allow_gpu_growth != 0);
    auto& optimizer = *config.mutable_graph_options()->mutable_optimizer_options();
    optimizer.set_global_jit_level(enable_xla != 0 ? jit_on : jit_off);
    return new_buffer(config);
  });
}

TF_Buffer* TF_CreateRunOptions(unsigned char enable_full_trace) {
  constexpr int full_trace = 3;
  return report_to(nullptr, [&] {
    schema::RunOptions options;
    if (enable_full_trace != 0) options.set_trace_level(full_trace);
    return new_buffer(options);
  });
}

void TF_EnableXLACompilation(TF_SessionOptions* /*options*/, unsigned char /*enable*/) {}

void TF_InitMain(const char* /*usage*/, int* /*argc*/, char*** /*argv*/) {}
