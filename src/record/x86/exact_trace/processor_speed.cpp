// What the processor's clock and a misprediction come to, by timing code whose cycles are known.
// The rate that the kernel states is the nominal one, and may be a third off.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <vector>

#include "record/software.h"

namespace bt::record {
namespace {

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double seconds_to_branch_on(const std::vector<u8>& outcomes) {
  return seconds_of([&] {
    const u8* next = outcomes.data();
    asm volatile(
        ".p2align 6\n"
        "1: cmpb $0, (%0)\n je 2f\n nop\n"
        "2: inc %0\n cmp %1, %0\n jne 1b"
        : "+r"(next)
        : "r"(outcomes.data() + outcomes.size())
        : "cc", "memory");
  });
}

}  // namespace

// No processor multiplies in under 3 cycles or adds registers in under 1, and each that is in use
// reaches one of the two.
double measure_hertz() {
  constexpr int kRounds = 6000;
  u64 value = 3;
  const u64 other = 5;
  const double multiplying = seconds_of([&] {
    for (int round = 0; round < kRounds; ++round)
      asm volatile(".rept 100\n imul %1, %0\n .endr" : "+r"(value) : "r"(other));
  });
  const double adding = seconds_of([&] {
    for (int round = 0; round < kRounds; ++round)
      asm volatile(".rept 300\n add %1, %0\n .endr" : "+r"(value) : "r"(other));
  });
  return 300.0 * kRounds / std::min(multiplying, adding);
}

// Half of all random outcomes are mispredicted, and none that alternate.
u64 measure_misprediction_cycles() {
  constexpr size_t kOutcomes = 30'000;
  std::vector<u8> regular(kOutcomes);
  for (size_t i = 0; i < kOutcomes; ++i) regular[i] = i % 2;
  std::vector<u8> random = regular;
  std::mt19937 generator(std::random_device{}());
  double predictable = 1;
  double unpredictable = 1;
  double hertz = 0;
  for (int trial = 0; trial < 9; ++trial) {
    hertz = std::max(hertz, measure_hertz());
    std::ranges::shuffle(random, generator);
    predictable = std::min(predictable, seconds_to_branch_on(regular));
    unpredictable = std::min(unpredictable, seconds_to_branch_on(random));
  }
  return std::llround(std::max(unpredictable - predictable, 0.0) * hertz * 2 / kOutcomes);
}

}  // namespace bt::record
