// usage: mpirun -n SIZE mpi_allreduce BYTES SECONDS
#include <mpi.h>

#include <string>

#include "allreduce_peer.hpp"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const auto sum = [](std::vector<float>& term, std::vector<float>& result) {
    MPI_Allreduce(term.data(), result.data(), static_cast<int>(term.size()), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
  };
  if (time_sums(rank, size, std::stoul(argv[1]), std::stod(argv[2]), sum) != 0) {
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
