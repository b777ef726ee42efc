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

std::string AlignedTable::line_of(const std::vector<std::string>& cells) const {
  TextBuffer out;
  print_line(kGap, cells, out);
  return std::string(out.view().substr(0, out.size() - 1));
}

std::vector<std::string> AlignedTable::header_cells() const {
  std::vector<std::string> cells;
  cells.reserve(columns_.size());
  for (const Column& column : columns_) cells.emplace_back(column.header);
  return cells;
}

std::string AlignedTable::headers() const { return line_of(header_cells()); }

void AlignedTable::print(bool with_headers, TextBuffer& out) const {
  if (with_headers) {
    std::vector<std::string> dots;
    dots.reserve(widths_.size());
    for (const size_t width : widths_) dots.emplace_back(width, '.');
    print_line("# ", header_cells(), out);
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
