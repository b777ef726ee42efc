#pragma once

#include "analysis/pgo/executed_code.h"
#include "base/interner.h"

// Counts as compilers look them up: by function, by the calls that were inlined on the way, and by
// line from the function's first. So they still fit when other code has changed.
namespace bt::analysis::pgo {

struct FunctionName {
  std::string_view symbol;
  std::string_view file;  // without folders; empty for a compiler that goes by the symbol alone

  BT_COMPARED_BY(FunctionName, symbol, file)
  auto operator<=>(const FunctionName&) const = default;
};

struct Position {
  u32 line = 0;  // below the function's first, wrapping around at 16 bits; or a probe's number
  u32 discriminator = 0;

  static Position of(const symbols::dwarf::SourceFrame& frame, u32 discriminator) {
    return {static_cast<u16>(frame.line - frame.function.first_line), discriminator};
  }
  auto operator<=>(const Position&) const = default;
};

// A function, or one place where it was inlined.
struct Instance {
  struct Line {
    u64 count = 0;
    std::map<FunctionName, u64> targets;  // of its calls
  };

  u64 entries = 0;
  u64 weight = 0;  // executed bytes or probes, with all that was inlined; only LLVM has it
  std::optional<u64> checksum;  // only with probes
  std::map<Position, Line> lines;
  std::map<std::pair<Position, FunctionName>, Instance> inlined;
};

using SourceCounts = std::map<FunctionName, Instance>;

// By the rules of llvm-profgen. These throw Error.
SourceCounts count_for_llvm(const BinaryCounts& counts, Diagnostics& diagnostics);
SourceCounts count_by_probes(const BinaryCounts& counts, Diagnostics& diagnostics);
// Go needs only the calls among them.
SourceCounts count_for_go(const BinaryCounts& counts, Diagnostics& diagnostics);

struct GccCounts {
  static constexpr u32 kOldest = 12;
  static constexpr u32 kNewest = 16;

  u32 version = 0;  // of the GCC that they are for
  SourceCounts functions;

  bool has_file_names() const { return version >= 16; }
};

// Without a version, for the GCC that built the binary.
GccCounts count_for_gcc(const BinaryCounts& counts, std::optional<u32> version,
                        Diagnostics& diagnostics);

}  // namespace bt::analysis::pgo
