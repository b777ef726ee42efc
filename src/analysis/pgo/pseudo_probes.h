#pragma once

#include "analysis/pgo/binary_counts.h"

// What clang -fpseudo-probe-for-profiling leaves in a binary: a number for each block and call of
// a function as it was before optimization, and the addresses where its copies ended up.
namespace bt::analysis::pgo {

struct Probe {
  u64 address = 0;
  u32 number = 0;  // 1 is the function's entry
  u32 discriminator = 0;
  bool is_call = false;
};

struct ProbedBody {
  std::string_view name;
  u64 checksum = 0;  // of its flow graph; clang ignores the counts of a function that has changed
  u32 call = 0;      // the probe at which it was inlined
  std::vector<Probe> probes;
  std::vector<ProbedBody> inlined;
};

// The probes of one function that lie in one symbol: its own, a part that was split from it, or a
// caller that has lost track of where it inlined them.
struct ProbedSymbol {
  std::string_view name;
  u64 address = 0;
  ProbedBody body;
};

bool has_probes(const BinaryCounts& counts);

// Throws Error.
std::vector<ProbedSymbol> read_probes(const BinaryCounts& counts, Diagnostics& diagnostics);

}  // namespace bt::analysis::pgo
