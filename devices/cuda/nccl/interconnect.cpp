#include "devices/cuda/nccl/interconnect.hpp"

#include <unistd.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <list>

#include "devices/cuda/nccl/collective.hpp"
#include "devices/cuda/nccl/communicator.hpp"
#include "messages/core/digest.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cuda {
namespace {

constexpr std::chrono::seconds max_abort_time{10};

using UniqueIdWords = std::array<std::int64_t, Interconnect::unique_id_length>;

/// The identity that NCCL gives this host.
std::string host_id() {
  if (const char* stated = secure_getenv("NCCL_HOSTID")) return stated;
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return name.data() + boot;
}

std::string bus_id(int gpu) {
  std::array<char, 32> id{};
  check(cudaDeviceGetPCIBusId(id.data(), static_cast<int>(id.size()), gpu), "find the GPU's bus");
  return id.data();
}

class NcclInterconnect final : public Interconnect {
 public:
  explicit NcclInterconnect(Device& device) : device_(&device), gpu_(device.name().index.value()) {
    const char* setting = secure_getenv("TROUPE_NCCL");
    const std::string_view choice = setting == nullptr ? "" : setting;
    require(choice.empty() || choice == "on" || choice == "off",
            "TROUPE_NCCL must be on or off, got '{}'", choice);
    is_demanded_ = choice == "on";
    is_on_ = choice != "off";
  }
  NcclInterconnect(const NcclInterconnect&) = delete;
  NcclInterconnect& operator=(const NcclInterconnect&) = delete;

  // The process must not end while a thread is still aborting.
  ~NcclInterconnect() override {
    const auto deadline = std::chrono::steady_clock::now() + max_abort_time;
    for (const std::future<void>& released : communicators_) released.wait_until(deadline);
  }

  std::shared_ptr<PreparedCollective> prepare(const Collective& request) override {
    if (!NcclCollective::is_supported(request)) return nullptr;
    return std::make_shared<NcclCollective>(*this, request,
                                            dynamic_cast<Stream&>(*device_->stream()));
  }

  std::int64_t hardware_id() override {
    if (!is_on_ || !catch_status(Nccl::get).ok()) return 0;
    const std::string digest = digest_of(Tensor::scalar(host_id() + " " + bus_id(gpu_)));
    std::uint64_t bits = 0;
    std::memcpy(&bits, digest.data(), sizeof bits);
    return static_cast<std::int64_t>((bits >> 1U) | 1U);
  }

  Tensor make_unique_id() override {
    const DeviceGuard current(gpu_);
    ncclUniqueId id{};
    check(Nccl::get().make_id(&id), "listen for its peers");
    const auto unique_id = std::bit_cast<UniqueIdWords>(id);
    return Tensor::from(std::span<const std::int64_t>(unique_id));
  }

  std::unique_ptr<Communicator> connect(const Tensor& unique_id, int rank, int size) override {
    NcclRankInfo rank_info{.gpu = gpu_, .rank = rank, .size = size};
    std::memcpy(&rank_info.id, unique_id.data(), sizeof rank_info.id);
    StartedCommunicator started = start_communicator(rank_info);
    const std::scoped_lock lock(mutex_);
    communicators_.remove_if([](const std::future<void>& released) {
      return released.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    communicators_.push_back(std::move(started.released));
    return std::move(started.communicator);
  }

  void disable_by_default() override { is_on_ = is_demanded_; }

 private:
  Device* device_;
  int gpu_;
  bool is_demanded_ = false;
  bool is_on_ = false;
  std::mutex mutex_;
  /// One future for each communicator that may still be using the GPU.
  std::list<std::future<void>> communicators_;
};

}  // namespace

std::unique_ptr<Interconnect> make_interconnect(Device& device) {
  return std::make_unique<NcclInterconnect>(device);
}

}  // namespace troupe::cuda
