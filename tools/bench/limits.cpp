// usage: limits SECONDS [BYTES...]
// Prints the float32 multiply-adds that all of OpenMP's threads do in a microsecond, and then the
// bytes that they read in one from a buffer of each size. Each is the best of many trials.

#include <omp.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <string>
#include <vector>

namespace {

using Vector = float __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

/// Enough independent sums to hide the latency of two or three arithmetic units.
constexpr std::size_t chains = 12;
using Block = std::array<Vector, chains>;

/// Keeps the compiler from knowing or dropping what `block` holds.
void obscure(Block& block) {
  asm volatile("" : : "r"(&block) : "memory");
}

Block multiply_add(Block sums, Vector factor, std::size_t rounds) {
  for (std::size_t round = 0; round < rounds; ++round) {
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  return sums;
}

Block add_up(const std::vector<Block>& blocks) {
  Block sums{};
  for (const Block& block : blocks) {
    for (std::size_t i = 0; i < chains; ++i) sums[i] += block[i];
  }
  return sums;
}

/// `trial` runs on every thread at once, and returns how much it did.
template <class Trial>
double best_per_us(double seconds, const Trial& trial) {
  double best = 0;
  const double end = omp_get_wtime() + seconds;
  do {
    double done = 0;
    const double start = omp_get_wtime();
#pragma omp parallel reduction(+ : done)
    done += static_cast<double>(trial());
    best = std::max(best, done / (omp_get_wtime() - start) / 1e6);
  } while (omp_get_wtime() < end);
  return best;
}

double multiply_adds_per_us(double seconds) {
  return best_per_us(seconds, [] {
    constexpr std::size_t rounds = 1'000'000;
    Block start{};
    obscure(start);
    Block sums = multiply_add(start, start[0] + 0.5F, rounds);
    obscure(sums);
    return rounds * sizeof(Block) / sizeof(float);
  });
}

/// Each thread reads a share of its own again and again, so its caches keep what fits.
double bytes_per_us(double seconds, std::size_t bytes) {
  const std::size_t threads = omp_get_max_threads();
  const std::size_t blocks = bytes / threads / sizeof(Block) + 1;
  const std::vector<std::vector<Block>> shares(threads, std::vector<Block>(blocks));
  const std::size_t rounds = 200'000 / blocks + 1;
  return best_per_us(seconds, [&] {
    for (std::size_t round = 0; round < rounds; ++round) {
      Block sums = add_up(shares[omp_get_thread_num()]);
      obscure(sums);
    }
    return rounds * blocks * sizeof(Block);
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const double seconds = std::stod(argv[1]);
  std::cout << multiply_adds_per_us(seconds) << '\n';
  for (int i = 2; i < argc; ++i) std::cout << bytes_per_us(seconds, std::stoull(argv[i])) << '\n';
}
