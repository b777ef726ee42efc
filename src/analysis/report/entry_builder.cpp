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

}  // namespace bt::analysis
