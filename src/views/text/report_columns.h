#pragma once

#include "analysis/report/report.h"
#include "views/text/styled_line.h"

namespace bt::text {

struct ColumnStyle {
  std::vector<analysis::Field> fields;
  std::vector<size_t> widths;  // for the first columns; 0 leaves one as it is
  std::string separator;       // empty for the aligned layout
  bool colour = false;
};

// The columns of one table: their headers, widths and cells.
class ReportColumns {
 public:
  ReportColumns(const analysis::Report& report, const analysis::Table& table,
                const ColumnStyle& style);

  // Narrows the columns of names, so that each begins within a screen of this width.
  void fit(size_t screen_width);

  void print_headers(TextBuffer& out) const;
  StyledLine row(const analysis::Entry& entry) const;

 private:
  struct Column {
    analysis::Field field;
    std::string_view header;
    size_t width = 0;
    size_t key = 0;  // its position among an entry's cells
    bool is_figure = false;
    bool is_cut = false;
    bool marks_cut = false;
  };

  void widen_for(const std::vector<analysis::Entry>& entries);
  std::string text_of(const Column& column, const analysis::Entry& entry) const;
  std::string cost_text(const Column& column, const analysis::Entry& entry) const;
  Tone tone_of(const Column& column, const analysis::Entry& entry) const;
  void print_hierarchy_headers(TextBuffer& out) const;
  size_t hierarchy_indent() const;

  const analysis::Report& report_;
  const analysis::Table& table_;
  const ColumnStyle& style_;
  std::string_view gap_;
  std::vector<Column> columns_;
};

}  // namespace bt::text
