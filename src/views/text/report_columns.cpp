#include "views/text/report_columns.h"

#include "base/text.h"
#include "views/text/figures.h"

namespace bt::text {
namespace {

using analysis::Entry;
using analysis::Field;

constexpr size_t kLevelIndent = 3;

bool is_cost(Field field) { return field <= Field::kPeriod; }
bool is_percentage(Field field) { return field <= Field::kChildren; }
size_t cost_width(Field field) { return is_percentage(field) ? 8 : 12; }

size_t least_width(Field field) {
  const Field plain = analysis::info_of(field).of_code;
  if (plain == Field::kAddress || plain == Field::kIp) return 18;
  return field == Field::kTime ? 12 : 0;
}

bool is_source_line(Field field) { return analysis::info_of(field).of_code == Field::kSourceLine; }

// With a mark where it is cut. Part of a line's number would be another line's.
std::string cut_cell(std::string_view text, size_t width, bool keeps_number) {
  const size_t sign = text.find_last_of(":+");
  const bool has_room = keeps_number && sign != text.npos && text.size() - sign < width;
  const std::string_view number = has_room ? text.substr(sign) : "";
  return fmt::format("{}>{}", cut_to(text, width - 1 - number.size()), number);
}

}  // namespace

ReportColumns::ReportColumns(const analysis::Report& report, const analysis::Table& table,
                             const ColumnStyle& style)
    : report_(report), table_(table), style_(style), gap_(style.separator) {
  if (gap_.empty()) gap_ = "  ";
  const std::vector<Field>& keys = report.options.keys;
  for (const Field field : style.fields) {
    const analysis::FieldInfo& info = analysis::info_of(field);
    Column column{field,
                  field == Field::kOverhead && report.options.children ? "Self" : info.header};
    column.width = is_cost(field) ? cost_width(field) * table.events.size()
                                  : std::max(column.header.size(), least_width(field));
    column.key = std::ranges::find(keys, field) - keys.begin();
    column.is_figure = info.source == analysis::FieldSource::kFigure;
    columns_.push_back(column);
  }
  widen_for(table.entries);
  for (size_t i = 0; i < std::min(columns_.size(), style.widths.size()); ++i) {
    if (style.widths[i] == 0) continue;
    columns_[i].width = style.widths[i] * (is_cost(columns_[i].field) ? table.events.size() : 1);
    columns_[i].is_cut = !columns_[i].is_figure;
  }
}

void ReportColumns::widen_for(const std::vector<Entry>& entries) {
  for (const Entry& entry : entries) {
    for (Column& column : columns_)
      if (!is_cost(column.field) && (column.is_figure || column.key < entry.cells.size()))
        column.width = std::max(column.width, text_of(column, entry).size());
    widen_for(entry.below);
  }
}

void ReportColumns::fit(size_t screen_width) {
  constexpr size_t kNarrowest = 14;
  // The last column runs on to the right, so only its start needs room.
  constexpr size_t kStartOfLast = 40;
  if (columns_.empty() || report_.options.hierarchy) return;
  const std::span<Column> inner = std::span(columns_).first(columns_.size() - 1);
  size_t used = gap_.size() + std::min(columns_.back().width, kStartOfLast);
  for (const Column& column : inner) used += gap_.size() + column.width;
  for (; used > screen_width && !inner.empty(); --used) {
    Column& widest = *std::ranges::max_element(
        inner, {}, [](const Column& column) { return column.is_figure ? 0 : column.width; });
    if (widest.is_figure || widest.width <= kNarrowest) break;
    --widest.width;
    widest.is_cut = widest.marks_cut = true;
  }
  // The end of a source line must be in sight too.
  Column& last = columns_.back();
  const size_t start = used - std::min(last.width, kStartOfLast);
  if (!is_source_line(last.field) || start + last.width <= screen_width) return;
  last.width = std::max(screen_width - std::min(start, screen_width), kNarrowest);
  last.is_cut = last.marks_cut = true;
}

std::string ReportColumns::cost_text(const Column& column, const Entry& entry) const {
  std::string text;
  const size_t width = style_.separator.empty() ? column.width / entry.costs.size() : 0;
  for (size_t member = 0; member < entry.costs.size(); ++member) {
    const analysis::Cost& cost = entry.costs[member];
    const u64 number = column.field == Field::kChildren  ? cost.children
                       : column.field == Field::kSamples ? cost.self.samples
                                                         : cost.self.period;
    const std::string figure =
        is_percentage(column.field)
            ? fmt::format("{:.2f}%", percent_of(number, table_.totals[member].period))
            : std::to_string(number);
    text.append(std::max(width, figure.size() + 1) - figure.size(), ' ').append(figure);
  }
  return text;
}

std::string ReportColumns::text_of(const Column& column, const Entry& entry) const {
  const profile::BranchTally& branches = entry.branches;
  if (is_cost(column.field)) return cost_text(column, entry);
  if (column.field == Field::kPredicted)
    return marked(share_text(branches.predicted_share_with_passed()), branches.modelled);
  if (column.field == Field::kIpc) return ipc_text(entry.effort);
  if (column.field == Field::kInstructions)
    return entry.effort.instructions ? std::to_string(entry.effort.instructions) : "-";
  if (column.field == Field::kMeanCycles) return rounded_text(branches.mean_cycles());
  const perfdata::Attr& event = report_.vocabulary.profile.events[table_.events[0]].attr;
  const bool has_flags = !(event.branch_sample_type & perfdata::branch_filter::kNoFlags);
  if (column.field == Field::kAborts)
    return (branches.predicted_share() && has_flags) || branches.aborts
               ? std::to_string(branches.aborts)
               : "-";
  if (branches.modelled && !has_flags &&
      (column.field == Field::kAbort || column.field == Field::kInTransaction))
    return "-";
  std::string text = marked(report_.vocabulary.text(entry.cells[column.key]),
                            column.field == Field::kMispredict && branches.modelled);
  // A program that splits the row must not find the separator inside a name.
  const std::string& separator = style_.separator;
  for (size_t at = 0; !separator.empty() && (at = text.find(separator, at)) != std::string::npos;
       ++at)
    text.replace(at, separator.size(), ".");
  return text;
}

size_t ReportColumns::hierarchy_indent() const {
  return kLevelIndent * (std::max<size_t>(report_.options.keys.size(), 1) - 1);
}

void ReportColumns::print_headers(TextBuffer& out) const {
  if (report_.options.hierarchy) return print_hierarchy_headers(out);
  std::string_view before = "# ";
  for (const Column& column : columns_) {
    const int width = static_cast<int>(column.width);
    out << std::exchange(before, gap_);
    out.padded(column.is_cut ? cut_to(column.header, column.width) : column.header,
               is_cost(column.field) ? width : -width);
  }
  out << '\n';
  if (!style_.separator.empty()) return;
  before = "# ";
  for (const Column& column : columns_)
    (out << std::exchange(before, gap_)).repeat('.', column.width);
  out << "\n#\n";
}

void ReportColumns::print_hierarchy_headers(TextBuffer& out) const {
  const size_t start = (out << "# ").size();
  out.repeat(' ', hierarchy_indent());
  std::string keys;
  for (const Column& column : columns_) {
    if (column.is_figure)
      out.padded(column.header, static_cast<int>(column.width)) << gap_;
    else
      append_item(keys, trim(column.header), " / ");
  }
  const size_t figures_width = std::max(out.size() - start, gap_.size()) - gap_.size();
  out << keys << "\n# ";
  (out.repeat('.', figures_width) << gap_).repeat('.', keys.size()) << "\n#\n";
}

Tone ReportColumns::tone_of(const Column& column, const Entry& entry) const {
  if (!is_percentage(column.field)) return Tone::kPlain;
  const analysis::Cost& cost = entry.costs[0];
  return tone_of_percent(
      percent_of(column.field == Field::kChildren ? cost.children : cost.self.period,
                 table_.totals[0].period));
}

StyledLine ReportColumns::row(const Entry& entry) const {
  StyledLine line;
  const bool is_level = report_.options.hierarchy && !entry.cells.empty();
  if (is_level) line.add_blanks(kLevelIndent * (entry.cells.size() - 1));
  std::string_view before = style_.separator.empty() ? gap_ : "";
  for (const Column& column : columns_) {
    if (is_level && !column.is_figure && column.key + 1 != entry.cells.size()) continue;
    line.add(std::exchange(before, gap_));
    if (is_level && !column.is_figure && style_.separator.empty())
      line.add_blanks(hierarchy_indent());
    std::string text = text_of(column, entry);
    if (column.marks_cut && text.size() > column.width)
      text = cut_cell(text, column.width, is_source_line(column.field));
    const bool ends_ragged = (is_level || &column == &columns_.back()) &&
                             analysis::info_of(column.field).of_code != Field::kDso &&
                             analysis::info_of(column.field).source == analysis::FieldSource::kCode;
    // As in perf, a last column of names is not padded.
    const std::string_view shown =
        column.is_cut ? cut_to(text, column.width) : std::string_view(text);
    line.add(shown, tone_of(column, entry));
    if (!ends_ragged && shown.size() < column.width) line.add_blanks(column.width - shown.size());
  }
  return line;
}

}  // namespace bt::text
