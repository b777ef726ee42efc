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

// "file.c:12"; without a line, "program+0x1c".
std::string line_label(const analysis::CodePlace& place, bool full_path);
// Where a direct branch leads: just the line, if that is in the same file.
std::string target_label(const analysis::SourceBranch& branch);
// Only a branch that can go either way has a rate.
std::optional<double> taken_share(const analysis::SourceBranch& branch);

void print_branches(const BranchesView& view, bool quiet, TextBuffer& out);
// One object. What was not recorded is null.
void write_branches(const BranchesView& view, JsonWriter& json);

}  // namespace bt::output
