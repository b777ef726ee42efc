#include "analysis/pgo/statement_marks.h"

#include "base/text.h"

namespace bt::analysis::pgo {

void StatementMarks::for_each(const CountedFunction& function,
                              const std::function<void(Frames, u64)>& visit) {
  const LineTable& table = function.entry.unit->lines();
  const std::vector<LineRow>& marks = marks_of(table);
  for (const CountedInstruction& instruction : function.code)
    for (const LineRow& mark :
         std::ranges::equal_range(marks, instruction.address, {}, &LineRow::address)) {
      const symbols::dwarf::SourceFile* file = table.file(mark.file);
      if (!file) continue;
      find_frames(function, mark, base_name(file->name));
      if (!found_.empty()) visit(found_, instruction.count);
    }
}

const std::vector<symbols::dwarf::LineRow>& StatementMarks::marks_of(const LineTable& table) {
  const auto [entry, is_new] = marks_.try_emplace(&table);
  std::vector<LineRow>& marks = entry->second;
  if (is_new) {
    table.for_each_row([&](const LineRow& row) {
      if (row.is_statement && !row.ends_sequence && row.line) marks.push_back(row);
    });
    std::ranges::stable_sort(marks, {}, &LineRow::address);
  }
  return marks;
}

// A mark stands between two instructions, and may belong to any function that is inlined at either.
// It is taken for the one that begins nearest above its line.
void StatementMarks::find_frames(const CountedFunction& function, const LineRow& mark,
                                 std::string_view file) {
  found_.clear();
  for (const u64 address : {mark.address, mark.address - 1}) {
    object_.frames_at(address, nearby_);
    if (nearby_.empty() || nearby_.back().entry != function.entry) continue;
    for (auto frame = nearby_.begin(); frame != nearby_.end(); ++frame) {
      const symbols::dwarf::Function& candidate = frame->function;
      if (candidate.file() && base_name(candidate.file()->name) == file &&
          candidate.first_line <= mark.line &&
          (found_.empty() || candidate.first_line > found_[0].function.first_line))
        found_.assign(frame, nearby_.end());
    }
  }
  if (found_.empty()) return;
  found_[0].line = mark.line;
  found_[0].column = mark.column;
  found_[0].discriminator = mark.discriminator;
}

}  // namespace bt::analysis::pgo
