#include "analysis/report/entry_builder.h"

#include "base/parallel.h"

namespace bt::analysis {

CellRows::CellRows(std::span<const Field> keys, FieldSource source, size_t count,
                   const std::function<Label(Field, size_t)>& cell)
    : row_of_(count) {
  for (size_t position = 0; position < keys.size(); ++position)
    if (info_of(keys[position]).source == source) positions_.push_back(position);
  if (positions_.empty()) return;
  Interner<std::vector<Label>> rows;
  parallel_ranges(count, 4096, [&](size_t begin, size_t end) {
    std::vector<Label> row;
    std::vector<Label> previous;
    for (size_t index = begin; index < end; ++index) {
      row.clear();
      for (const size_t position : positions_)
        row.push_back(cell(info_of(keys[position]).of_code, index));
      row_of_[index] = row == previous ? row_of_[index - 1] : rows.intern(row);
      row.swap(previous);
    }
  });
  rows_ = rows.take();
}

void CellRows::fill(u32 row, std::vector<Label>& cells) const {
  for (size_t i = 0; i < positions_.size(); ++i) cells[positions_[i]] = rows_[row][i];
}

ChainSpeller::ChainSpeller(Report& report)
    : profile_(report.vocabulary.profile), frame_labels_(profile_.frames.size()) {
  LabelOptions options = report.options.labels;
  options.is_beside_binary = false;
  const Labeller labeller(profile_, options);
  const bool with_lines = report.options.chains.with_lines;
  const bool has_histories = report.options.kind == ReportKind::kBranchHistory;
  if (has_histories) end_labels_.resize(profile_.locations.size());
  if (with_lines && report.options.chains.folds_recursion)
    lineless_labels_.resize(frame_labels_.size());
  Interner<Label> labels;
  parallel_ranges(profile_.frames.size(), 4096, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const profile::Frame& frame = profile_.frames[i];
      Label label = labeller.chain_node(frame, with_lines);
      frame_labels_[i] = labels.intern(label);
      if (!lineless_labels_.empty())
        lineless_labels_[i] = labels.intern(labeller.chain_node(frame, false));
      if (!has_histories || profile_.frame_at(frame.location) != i) continue;
      // A branch's end is a line of the source, however that line was compiled.
      label.inlined = false;
      label.is_branch_end = true;
      end_labels_[frame.location] = labels.intern(label);
    }
  });
  gap_ = labels.intern(Label{Label::Form::kGap});
  no_history_ = labels.intern(Label{Label::Form::kNoHistory});
  call_chain_ = labels.intern(Label{Label::Form::kCallChain});
  report.labels = labels.take();
}

void ChainSpeller::spell_history(const profile::Stack& stack, StraightRuns& runs,
                                 std::vector<u32>& labels) const {
  const profile::Edge* newer = nullptr;
  for (const u32 number : stack.history()) {
    const profile::Edge& edge = profile_.edges[number];
    if (newer && !runs.connects(edge.to, newer->from)) labels.push_back(gap_);
    labels.push_back(end_labels_[edge.to]);
    labels.push_back(end_labels_[edge.from]);
    newer = &edge;
  }
  const perfdata::Attr& event = profile_.events[profile_.event_of(stack)].attr;
  if (!newer && (event.has_software_branches() || event.is_from_trace))
    labels.push_back(no_history_);
  if (stack.has_chain()) labels.push_back(call_chain_);
}

}  // namespace bt::analysis
