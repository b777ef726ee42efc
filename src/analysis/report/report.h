#pragma once

#include <functional>

#include "analysis/report/call_tree.h"
#include "analysis/report/labeller.h"
#include "profile/profile.h"
#include "profile/selection.h"

// The model behind `report`: entries with their costs, and the paths that their trees are made of.
namespace bt::analysis {

// The frames that a report shows as a chain, innermost first: none if no chain was recorded.
void expand_chain(const profile::Profile& profile, const profile::Stack& stack,
                  std::vector<u32>& frames);

// Frames of a chain that show as one node.
struct FrameRun {
  u32 first = 0;  // a position in the chain: its innermost
  u32 count = 1;
  bool same_line = true;
};

// Joins the frames of direct recursion. If lines are shown, the innermost stays apart: it is at
// another line than the recursive call.
void fold_recursion(const profile::Profile& profile, std::span<const u32> frames, bool with_lines,
                    std::vector<FrameRun>& runs);

enum class ReportKind : u8 { kSamples, kBranches, kBranchHistory };

struct ChainOptions {
  enum class Style : u8 { kNone, kGraph, kFractal, kFlat, kFolded };

  Style style = Style::kGraph;
  double threshold_percent = 0.5;
  bool callers_first = false;
  bool with_lines = false;
  bool folds_recursion = false;
};

struct ReportOptions {
  ReportKind kind = ReportKind::kSamples;
  std::vector<Field> keys;   // what tells entries apart; no figures
  std::vector<Field> order;  // what they are sorted by
  bool children = false;
  bool groups = true;  // events recorded as a group share a table
  bool all_events_as_group = false;
  bool hierarchy = false;
  bool relative_percentages = false;  // of what passes the filters, not of everything
  double percent_limit = 0;
  ChainOptions chains;
  LabelOptions labels;
  names::CodeFilter filter;
  std::function<bool(const std::string&)> is_parent;  // for the key `parent`
  bool excludes_other = false;                        // drop samples without such a parent

  bool has(Field field) const { return std::ranges::count(order, field); }
  // The model judges branches that were not taken too, so with its verdicts they are counted.
  bool shows_verdicts() const {
    return kind == ReportKind::kBranches && (has(Field::kMispredict) || has(Field::kPredicted));
  }
};

struct Cost {
  profile::Weight self;
  u64 children = 0;  // the period of samples with this entry anywhere on their stack
};

struct Entry {
  std::vector<Label> cells;  // by key; in a hierarchy, the keys down to its level
  std::vector<Cost> costs;   // by event of the table
  profile::BranchTally branches;
  profile::Effort effort;    // of its own instructions
  std::vector<Path> paths;   // of the table's first event; none where no chain could show
  std::vector<Entry> below;  // the next level of a hierarchy
  u32 height = 0;            // with children: the most frames that were below it on a stack
};

// One event, or a group of them side by side.
struct Table {
  std::vector<u32> events;
  std::vector<profile::Weight> totals;  // what percentages are of
  std::vector<Entry> entries;
};

struct Report {
  ReportOptions options;
  Vocabulary vocabulary;
  std::vector<Table> tables;
  std::vector<Label> labels;  // what paths and tree nodes refer to
  std::vector<std::shared_ptr<const SequenceStore>> path_storage;

  // The period that an entry's chains add up to at most.
  u64 chain_period(const Entry& entry) const {
    return options.children ? entry.costs[0].children : entry.costs[0].self.period;
  }
  // The least period of a chain that is shown; 0 where the threshold is relative.
  double least_chain_period(const Table& table) const;
  bool can_show_chains(const Table& table, const Entry& entry) const;
  TreeNode tree_of(const Table& table, const Entry& entry) const;
};

// The profile must be loaded with all that the keys and chains need.
Report make_report(const profile::Profile& profile, const ReportOptions& options);

}  // namespace bt::analysis
