#pragma once

#include "analysis/source_branches.h"
#include "base/json_writer.h"
#include "source/finder.h"

// The two forms of `branches`.
namespace bt::output {

struct BranchesView {
  std::span<const analysis::SourceBranch> branches;
  u64 executions = 0;  // of all branches, also those that are not shown
  bool is_made_in_software = false;
  bool is_exact = false;  // from a trace
  bool full_paths = false;
  source::Finder* sources = nullptr;  // null leaves the lines' text out
};

void print_branches(const BranchesView& view, bool quiet, TextBuffer& out);
// One object. What was not recorded is null.
void write_branches(const BranchesView& view, JsonWriter& json);

}  // namespace bt::output
