#pragma once

#include "analysis/pgo/source_counts.h"
#include "base/text_buffer.h"

// The files that optimizers read, each of one binary.
namespace bt::pgo {

using analysis::pgo::BinaryCounts;

// For gcc -fauto-profile.
void write_gcov(const analysis::pgo::GccCounts& counts, TextBuffer& out);
// LLVM's sample profile, as text.
void write_llvm(const analysis::pgo::SourceCounts& counts, TextBuffer& out);
// For go build -pgo.
void write_go(const analysis::pgo::SourceCounts& counts, TextBuffer& out);
// For llvm-bolt. Throws Error.
void write_fdata(const BinaryCounts& counts, TextBuffer& out);

// Branches and ranges by address, for perf2bolt and llvm-profgen.
void write_bolt(const BinaryCounts& counts, TextBuffer& out);
void write_llvm_profgen(const BinaryCounts& counts, TextBuffer& out);

}  // namespace bt::pgo
