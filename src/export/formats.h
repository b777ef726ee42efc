#pragma once

#include "base/whole_file.h"
#include "flame/flame_stacks.h"
#include "profile/symbolize.h"

// The writers of `export`. Each takes a symbolized profile that holds only what is to be written.
namespace bt::exports {

void write_folded(const merge::MergedProfile& merged, const flame::FlameOptions& options,
                  WholeFile& file);
void write_flame_graph(const merge::MergedProfile& merged, u32 event,
                       const flame::FlameOptions& options, WholeFile& file);

void write_pprof(const merge::MergedProfile& merged, WholeFile& file);

// The profile must keep threads and times apart.
void write_firefox(const merge::MergedProfile& merged, u32 event, WholeFile& file);

void write_stack_rows(const merge::MergedProfile& merged, std::string_view label, WholeFile& file);
// This one filters for itself, and uses up the profile's transfers.
void write_branch_rows(merge::MergedProfile& merged, const profile::CodeFilter& filter,
                       const profile::SymbolizeOptions& naming, std::string_view label,
                       WholeFile& file);

// These need transfers with their ranges. They throw Error if no branch was in `binary`.
void write_bolt(const merge::MergedProfile& merged, const symbols::ElfFile& binary,
                WholeFile& file);
void write_llvm_profgen(const merge::MergedProfile& merged, const symbols::ElfFile& binary,
                        WholeFile& file);

}  // namespace bt::exports
