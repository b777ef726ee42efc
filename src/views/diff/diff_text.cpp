#include "base/text.h"
#include "binary/names/spelling.h"
#include "views/diff/diff.h"
#include "views/text/aligned_table.h"
#include "views/text/figures.h"

namespace bt::diff {
namespace {

using Cells = std::vector<std::string>;

std::string change_text(double percent, bool is_noise) {
  return fmt::format("{}{:+.2f}%", is_noise ? "~" : "", percent);
}

std::string period_text(const Subject& subject, u64 period) {
  if (!subject.event().attr.is_clock()) return fmt::format("{} events", period);
  return fmt::format("{:.3f} s", static_cast<double>(period) / 1e9);
}

// "file.c:15", or "file.c:15 (was 12)" where the line has moved.
std::string place_text(const Names& names) {
  const CodeName& name = names.latest();
  if (!name.line) return "??:0";
  const CodeName& first = names.sides[kOld] ? *names.sides[kOld] : name;
  const std::string text = fmt::format("{}:{}", name.file, name.line);
  if (first.file != name.file) return fmt::format("{} (was {}:{})", text, first.file, first.line);
  return first.line == name.line ? text : fmt::format("{} (was {})", text, first.line);
}

std::string shown_name(CodeName name, bool is_short) {
  if (is_short) name.function = names::shortened_name(name.function);
  return describe(name);
}

template <class Row>
void print_rest(std::span<const Row> rest, const auto& is_noise, TextBuffer& out) {
  if (rest.empty()) return;
  const size_t changed = std::ranges::count_if(rest, std::not_fn(is_noise));
  out.print("# ... and {} more, {}\n", rest.size(),
            changed ? fmt::format("{} of them beyond noise", changed) : "all within noise");
}

void print_costs(const std::vector<CostRow>& rows, bool by_line, size_t limit, bool short_names,
                 TextBuffer& out) {
  std::vector<text::AlignedTable::Column> columns{
      {"Change"}, {"Old"}, {"New"}, {"Shared Object", false}};
  if (by_line) columns.push_back({"Source:Line", false});
  columns.push_back({"Symbol", false});
  text::AlignedTable table(columns);
  const size_t shown = std::min(rows.size(), limit);
  for (const auto& [names, change, key] : std::span(rows).first(shown)) {
    Cells cells{change_text(change.percent(), change.is_noise)};
    for (const Side side : kSides)
      cells.push_back(names.sides[side] ? fmt::format("{:.2f}%", change.percents[side]) : "-");
    cells.push_back(names.latest().object);
    if (by_line) cells.push_back(place_text(names));
    cells.push_back(shown_name(names.latest(), short_names));
    table.add_row(std::move(cells));
  }
  table.print(true, out << '\n');
  print_rest(
      std::span(rows).subspan(shown), [](auto& row) { return row.change.is_noise; }, out);
}

void print_branches(const std::vector<BranchRow>& rows, size_t limit, bool short_names,
                    TextBuffer& out) {
  text::AlignedTable table(
      {{"Change"},
       {"Taken: old"},
       {"new"},
       {"Change"},
       {"Mispredicts: old"},
       {"new"},
       {std::ranges::all_of(rows, &BranchRow::is_exact) ? "Executions: old" : "Seen: old"},
       {"new"},
       {"Source:Line", false},
       {"Symbol", false}});
  const size_t shown = std::min(rows.size(), limit);
  for (const BranchRow& row : std::span(rows).first(shown)) {
    Cells cells;
    for (const auto& [rate, is_modelled] :
         {std::pair(row.taken, false), {row.mispredicted, row.is_modelled}}) {
      cells.push_back(text::marked(
          rate ? fmt::format("{}{:+.1f}", rate->is_noise ? "~" : "", rate->points()) : "-",
          is_modelled));
      for (const Side side : kSides)
        cells.push_back(
            text::marked(rate ? text::share_text(rate->percents[side] / 100) : "-", is_modelled));
    }
    for (const Side side : kSides) cells.push_back(std::to_string(row.executions[side]));
    cells.push_back(place_text(row.names) + (row.is_turned ? " (turned)" : ""));
    cells.push_back(shown_name(row.names.latest(), short_names));
    table.add_row(std::move(cells));
    std::string ways;
    for (const auto& [line, percents] : row.ways)
      append_item(ways, fmt::format("{} to {} -> line {}", text::share_text(percents[kOld] / 100),
                                    text::share_text(percents[kNew] / 100), line));
    if (!ways.empty()) table.add_note(8, std::move(ways));
  }
  out << '\n';
  if (std::ranges::any_of(rows, &BranchRow::is_modelled))
    out << "# " << text::kModelledNote << '\n';
  table.print(true, out);
  print_rest(
      std::span(rows).subspan(shown), [](auto& row) { return row.is_noise(); }, out);
}

}  // namespace

std::string describe(const CodeName& name) {
  if (name.line_offset) return fmt::format("{}:{}", name.function, *name.line_offset);
  if (name.line || name.file.empty()) return name.function;
  return fmt::format("{} ({})", name.function, name.file);
}

void print_text(const Diff& diff, size_t limit, bool short_names, TextBuffer& out) {
  for (const Side side : kSides) {
    const Subject& subject = diff.subjects[side];
    const profile::Weight& weight = diff.total.sums[side].weight;
    const size_t runs = subject.inputs.size();
    out.print("# {}: {}{}, {} of {}{} {}\n", side == kOld ? "Old" : "New", subject.inputs[0].name,
              runs > 1 ? fmt::format(" and {} more", runs - 1) : "",
              period_text(subject, weight.period / runs), subject.event().name,
              runs > 1 ? " each," : "",
              subject.event().attr.is_exact_count() ? "counted exactly"
                                                    : "in " + counted(weight.samples, "sample"));
  }
  const bool shares = diff.scale.compares_shares();
  if (!shares) out.print("# Total: {}\n", change_text(diff.total.percent(), diff.total.is_noise));
  out.print("# Costs {}are percentages of {}. ~ marks a change within sampling noise.\n",
            diff.children ? "include callees and " : "",
            shares ? "each recording's own total" : "the old total");
  if (diff.functions) print_costs(*diff.functions, false, limit, short_names, out);
  if (diff.lines) print_costs(*diff.lines, true, limit, short_names, out);
  if (diff.branches) print_branches(*diff.branches, limit, short_names, out);
}

}  // namespace bt::diff
