// A program that refers to the emulated NCCL has it loaded already, when dlopen asks for NCCL.
#include <nccl.h>

[[gnu::used]] static constexpr auto* reference = &ncclGetVersion;
