#pragma once

#include "analysis/pgo/executed_code.h"

namespace bt::analysis::pgo {

// GCC leaves a mark in the line table where each statement began, and keeps it in place when it
// moves the statement's instructions into busier or rarer blocks, or removes them.
class StatementMarks {
 public:
  using Frames = std::span<const symbols::dwarf::SourceFrame>;  // innermost first

  explicit StatementMarks(const symbols::Object& object) : object_(object) {}

  // In the order of the code, with the executions of the instruction that follows the mark.
  void for_each(const CountedFunction& function,
                const std::function<void(Frames frames, u64 count)>& visit);

 private:
  using LineRow = symbols::dwarf::LineRow;
  using LineTable = symbols::dwarf::LineTable;

  const std::vector<LineRow>& marks_of(const LineTable& table);
  void find_frames(const CountedFunction& function, const LineRow& mark, std::string_view file);

  const symbols::Object& object_;
  std::map<const LineTable*, std::vector<LineRow>> marks_;  // each by address
  std::vector<symbols::dwarf::SourceFrame> found_;
  std::vector<symbols::dwarf::SourceFrame> nearby_;
};

}  // namespace bt::analysis::pgo
