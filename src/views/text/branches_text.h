#pragma once

#include "analysis/branches/block_costs.h"
#include "analysis/branches/source_branches.h"
#include "analysis/report/report.h"
#include "analysis/report/summary.h"
#include "base/json_writer.h"
#include "binary/source/finder.h"
#include "views/text/aligned_table.h"

// The two forms of `branches`.
namespace bt::text {

struct BranchesView {
  std::span<const analysis::SourceBranch> branches;
  u64 executions = 0;  // of all branches, also those that are not shown
  std::string_view software_note;
  bool is_exact = false;  // from a trace
  bool is_modelled = false;
  // If the program was run twice.
  std::string cycles_note;
  double cycles = 0;  // of all its own code
  double gigahertz = 0;
  bool full_paths = false;
  bool short_names = false;
  source::Finder* sources = nullptr;  // null leaves the lines' text out
};

// "file.c:12"; without a line, "program+0x1c".
std::string line_label(const analysis::CodePlace& place, bool full_path);
// Trimmed. Nothing if it is missing, or of another version. `sources` may be null.
std::optional<std::string> line_text(const analysis::CodePlace& place, source::Finder* sources);
// Where a direct branch leads: just the line, if that is in the same file.
std::string target_label(const analysis::SourceBranch& branch);

// "25.0% -> line 12, 75.0% -> line 14"; empty unless the ways and their rates are known.
std::string ways_text(const analysis::SourceBranch& branch);
inline constexpr std::string_view kSplitLoopNote =
    "the compiler split this loop, so its trips are unknown";
// "loop of file.c:12, unrolled 4 times: 7 trips 20 times".
std::string loop_text(const analysis::LoopForm& form, const analysis::TripDistribution& trips,
                      bool full_paths);

// Where an indirect branch went, as names and shares. Those past the first `most` share a row.
std::vector<std::pair<std::string, std::string>> target_rows(const analysis::SourceBranch& branch,
                                                             size_t most, const BranchesView& view);

// What the branches to fix were chosen by, as a sentence; and a branch's figure for that.
std::string_view basis_note(analysis::BranchesToFix::Basis basis);
std::string harm_text(const analysis::SourceBranch& branch, analysis::BranchesToFix::Basis basis,
                      double all_cycles);

// Has all that the profile says. `branches` is left to the caller.
BranchesView view_of_branches(const profile::Profile& profile);
// What a reader of the figures must know, a sentence each.
std::vector<std::string> branches_notes(const BranchesView& view);
// A row for each branch, and notes below it. Without `with_notes`, those are only its targets.
AlignedTable branches_table(const BranchesView& view, bool with_notes);

void print_branches(const BranchesView& view, bool quiet, TextBuffer& out);
// One object. What was not recorded is null.
void write_branches(const BranchesView& view, JsonWriter& json);

// `report --total-cycles`, on standard output. Of the options, it takes the labels and the limit.
void print_block_costs(std::span<const analysis::BlockTable> tables,
                       const analysis::Vocabulary& vocabulary,
                       const analysis::ReportOptions& options, bool quiet);

}  // namespace bt::text
