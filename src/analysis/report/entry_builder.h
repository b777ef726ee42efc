#pragma once

#include "analysis/branches/straight_runs.h"
#include "analysis/report/report.h"

// What the builders of the different kinds of report share.
namespace bt::analysis {

// Where an event's figures go.
struct Column {
  u32 table = 0;
  u32 member = 0;
};

// Numbers the distinct rows of cells that one source, such as a frame, gives to some of the keys.
class CellRows {
 public:
  // `cell(field, index)` is asked for the keys of that source, for each index below `count`.
  CellRows(std::span<const Field> keys, FieldSource source, size_t count,
           const std::function<Label(Field, size_t)>& cell);

  size_t size() const { return std::max<size_t>(rows_.size(), 1); }
  u32 row_of(size_t index) const { return row_of_[index]; }
  // Writes a row's cells into their places among all keys.
  void fill(u32 row, std::vector<Label>& cells) const;

 private:
  std::vector<size_t> positions_;
  std::vector<u32> row_of_;
  std::vector<std::vector<Label>> rows_;
};

// Add unsorted entries, told apart by `keys`, to the report's tables.
void add_sample_entries(Report& report, std::span<const Field> keys,
                        std::span<const Column> columns);
void add_branch_entries(Report& report, std::span<const Field> keys,
                        std::span<const Column> columns);

// The label numbers of a profile's frames and branch ends, and the paths spelled with them.
class ChainSpeller {
 public:
  // Fills the report's labels.
  explicit ChainSpeller(Report& report);

  u32 label_of(u32 frame) const { return frame_labels_[frame]; }
  u32 label_of(const FrameRun& run, std::span<const u32> frames) const {
    const u32 outermost = frames[run.first + run.count - 1];
    return run.same_line || lineless_labels_.empty() ? frame_labels_[outermost]
                                                     : lineless_labels_[outermost];
  }
  // Appends a stack's branches, newest first, and what parts them from its call chain.
  void spell_history(const profile::Stack& stack, StraightRuns& runs,
                     std::vector<u32>& labels) const;

 private:
  const profile::Profile& profile_;
  std::vector<u32> frame_labels_;
  std::vector<u32> lineless_labels_;  // for recursion through several lines
  std::vector<u32> end_labels_;       // by location

  u32 gap_ = 0;
  u32 no_history_ = 0;
  u32 call_chain_ = 0;
};

}  // namespace bt::analysis
