// usage: gloo_allreduce BYTES SECONDS RANK SIZE FOLDER, once for each rank. They meet in the
// folder.
#include <gloo/allreduce.h>
#include <gloo/barrier.h>
#include <gloo/math.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>

#include <string>

#include "allreduce_peer.hpp"

int main(int /*argc*/, char** argv) {
  const int rank = std::stoi(argv[3]);
  const int size = std::stoi(argv[4]);
  auto device = gloo::transport::tcp::CreateDevice("127.0.0.1");
  gloo::rendezvous::FileStore store(argv[5]);
  const auto context = std::make_shared<gloo::rendezvous::Context>(rank, size);
  context->connectFullMesh(store, device);
  const auto sum = [&](std::vector<float>& term, std::vector<float>& result) {
    gloo::AllreduceOptions options(context);
    options.setInput(term.data(), term.size());
    options.setOutput(result.data(), result.size());
    options.setReduceFunction(
        static_cast<void (*)(void*, const void*, const void*, std::size_t)>(gloo::sum<float>));
    gloo::allreduce(options);
  };
  const int status = time_sums(rank, size, std::stoul(argv[1]), std::stod(argv[2]), sum);
  gloo::BarrierOptions last(context);
  gloo::barrier(last);
  return status;
}
