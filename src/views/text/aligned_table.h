#pragma once

#include <string>
#include <vector>

#include "base/text_buffer.h"

namespace bt::text {

// Rows of text under perf's kind of header, each column as wide as its widest cell.
class AlignedTable {
 public:
  struct Column {
    std::string_view header;
    bool is_figure = true;  // aligned right
  };

  explicit AlignedTable(std::vector<Column> columns);

  void add_row(std::vector<std::string> cells);
  // A line under the last row. It starts at a column, and widens none.
  void add_note(size_t column, std::string text) {
    rows_.back().notes.emplace_back(column, std::move(text));
  }
  void print(bool with_headers, TextBuffer& out) const;

  // Its lines one by one, for a screen.
  std::string headers() const;
  std::string row(size_t index) const { return line_of(rows_[index].cells); }
  const std::vector<std::pair<size_t, std::string>>& notes(size_t index) const {
    return rows_[index].notes;
  }

 private:
  struct Row {
    std::vector<std::string> cells;
    std::vector<std::pair<size_t, std::string>> notes;
  };

  std::string line_of(const std::vector<std::string>& cells) const;
  std::vector<std::string> header_cells() const;
  void print_line(std::string_view start, const std::vector<std::string>& cells,
                  TextBuffer& out) const;

  std::vector<Column> columns_;
  std::vector<size_t> widths_;
  std::vector<Row> rows_;
};

}  // namespace bt::text
