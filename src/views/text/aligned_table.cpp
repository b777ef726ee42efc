#include "views/text/aligned_table.h"

#include <algorithm>

namespace bt::text {
namespace {

constexpr std::string_view kGap = "  ";
// A rare long name should not push all other rows apart.
constexpr size_t kWidestColumn = 60;

}  // namespace

AlignedTable::AlignedTable(std::vector<Column> columns) : columns_(std::move(columns)) {
  for (const Column& column : columns_) widths_.push_back(column.header.size());
}

void AlignedTable::add_row(std::vector<std::string> cells) {
  for (size_t i = 0; i < cells.size(); ++i)
    if (cells[i].size() <= kWidestColumn) widths_[i] = std::max(widths_[i], cells[i].size());
  rows_.push_back({std::move(cells)});
}

void AlignedTable::print_line(std::string_view start, const std::vector<std::string>& cells,
                              TextBuffer& out) const {
  for (size_t i = 0; i < cells.size(); ++i) {
    const int width = static_cast<int>(widths_[i]);
    (out << (i ? kGap : start)).padded(cells[i], columns_[i].is_figure ? width : -width);
  }
  out.truncate(out.view().find_last_not_of(' ') + 1);
  out << '\n';
}

void AlignedTable::print(bool with_headers, TextBuffer& out) const {
  if (with_headers) {
    std::vector<std::string> headers;
    std::vector<std::string> dots;
    for (size_t i = 0; i < columns_.size(); ++i) {
      headers.emplace_back(columns_[i].header);
      dots.emplace_back(widths_[i], '.');
    }
    print_line("# ", headers, out);
    print_line("# ", dots, out);
    out << "#\n";
  }
  for (const Row& row : rows_) {
    print_line(kGap, row.cells, out);
    for (const auto& [column, text] : row.notes) {
      for (size_t i = 0; i < column; ++i) out.repeat(' ', kGap.size() + widths_[i]);
      out << kGap << text << '\n';
    }
    out.flush_if_large();
  }
}

}  // namespace bt::text
