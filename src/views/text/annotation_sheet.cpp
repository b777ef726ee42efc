#include "views/text/annotation_sheet.h"

#include "analysis/branches/branch_ways.h"
#include "base/path.h"
#include "base/text.h"
#include "binary/symbols/object.h"
#include "views/text/figures.h"
#include "views/text/listing_text.h"

namespace bt::text {
namespace {

using analysis::AnnotatedFunction;
using analysis::AnnotatedLine;
using analysis::CodeOrigin;
using analysis::LineNumbering;
using profile::Weight;

constexpr size_t kMostLanes = 8;
constexpr size_t kNumberWidth = 6;

std::string branch_text(const analysis::BranchSite& site) {
  const auto share = site.taken_share();
  std::string text = share ? fmt::format("taken:{} of {}", share_text(share), site.seen())
                           : "taken:" + counted(site.taken.total(), "time");
  if (site.mispredicted_share())
    text += ", mispredicts:" + marked(std::to_string(site.mispredicted.total()), site.is_modelled);
  if (site.effort.cycles_each()) text += ", cycles:" + cycles_text(site.effort);
  if (site.timed.total()) text += ", cycles:" + rounded_text(site.mean_cycles());
  return text;
}

// Such as " 25.0% -> line 12, 75.0% -> line 14", for a branch on a line of this file.
std::string site_ways_text(const analysis::BranchSite& site, const source::File* file) {
  const auto ways = analysis::find_ways(site.place.object, site.address);
  if (!ways || !file || !site.taken_share()) return "";
  std::string text;
  for (const auto& [end, is_taken] : *ways) {
    const bool is_here = normal_path(end.path) == normal_path(printable(file->recorded_path));
    append_item(text,
                way_text(site.way_share(is_taken), is_here ? "" : base_name(end.path), end.line));
  }
  return " " + text;
}

}  // namespace

StyledLine instruction_text(const analysis::CodeLine& instruction, const Appearance& appearance) {
  StyledLine text(instruction.text);
  if (!instruction.remark.empty())
    text.add(fmt::format(" <{}>", appearance.name(instruction.remark)), Tone::kDim);
  return text;
}

AnnotationSheet::AnnotationSheet(const analysis::Annotation& annotation,
                                 const AnnotationStyle& style, const IsOpen& is_open)
    : annotation_(annotation), style_(style) {
  add_heading();
  if (style.numbering != LineNumbering::kAbsolute) column_names_.add("  From");
  if (style.numbering != LineNumbering::kRelative) column_names_.add("  Line");
  column_names_.add("   Source");
  add_lines(annotation.function, 0, is_open);
}

AnnotationSheet::AnnotationSheet(const analysis::Annotation& annotation,
                                 const AnnotationStyle& style,
                                 std::span<const analysis::CodeLine> code)
    : annotation_(annotation), style_(style), shows_code_(true) {
  style_.children = false;
  add_heading();
  column_names_.add("  Source and instructions");
  const size_t address_width = fmt::format("{:x}", code.back().address).size();
  for (size_t i = 0; i < code.size(); ++i) {
    const analysis::CodeLine& instruction = code[i];
    if (i > 0 && code[i - 1].address + code[i - 1].length != instruction.address)
      rows_.push_back({.figures = figures({}, {}), .text = StyledLine(" ...", Tone::kDim)});
    add_origins(i > 0 ? code[i - 1].origins : std::span<const CodeOrigin>(), instruction.origins);
    StyledLine text(fmt::format(" {:>{}x}:  ", instruction.address, address_width), Tone::kDim);
    text.add(instruction_text(instruction, style_.appearance));
    if (const auto branch = annotation.branches.find(instruction.address);
        branch != annotation.branches.end())
      text.add(fmt::format("  ({})", branch_text(*branch->second)), Tone::kArrow);
    const auto executions = annotation.executions.find(instruction.address);
    rows_.push_back(
        {.subject = {.instruction = &instruction},
         .period = instruction.weight.period,
         .figures = figures(instruction.weight, {},
                            {executions == annotation.executions.end() ? 0 : executions->second}),
         .text = std::move(text)});
  }
  add_arrows();
}

void AnnotationSheet::add_heading() {
  const AnnotatedFunction& function = annotation_.function;
  const auto share = [this](const Weight& weight) {
    return style_.by_samples ? percent_of(weight.samples, style_.total.samples)
                             : percent_of(weight.period, style_.total.period);
  };
  StyledLine& title = heading_.emplace_back(style_.appearance.name(function.name), Tone::kTitle);
  title.add(fmt::format(" in {}: {:.2f}% of {} ({})", printable(annotation_.object->short_name()),
                        share(function.total), printable(style_.event),
                        counted(function.total.samples, "sample")));
  if (annotation_.inlined.samples)
    title.add(fmt::format(", with {:.2f}% inlined into it", share(annotation_.inlined)));
  if (function.effort.instructions_per_cycle()) title.add(", IPC " + ipc_text(function.effort));
  if (function.file && function.file->found())
    heading_.emplace_back(printable(function.file->path), Tone::kDim);
  if (style_.software_branches && !annotation_.branches.empty())
    heading_.emplace_back("Branch figures were made in software, and are time-weighted.",
                          Tone::kDim);
  if (std::ranges::any_of(annotation_.branches,
                          [](auto& branch) { return branch.second->is_modelled; }))
    heading_.emplace_back(std::string(kModelledNote), Tone::kDim);
  note_problem(function.file);
  if (!style_.cycles_note.empty()) heading_.emplace_back(style_.cycles_note, Tone::kDim);

  if (style_.children) column_names_.add("Children");
  column_names_.add(style_.local ? "   Local" : " Percent");
  if (style_.shows_samples) column_names_.add("   Samples");
  if (style_.shows_period) column_names_.add("         Period");
  if (!style_.cycles_note.empty())
    column_names_.add(shows_code_ ? "  Executions" : "  Executions  Cycles    IPC");
}

void AnnotationSheet::note_problem(const source::File* file) {
  if (!file || std::ranges::count(noted_, file)) return;
  noted_.push_back(file);
  if (!file->problem().empty()) heading_.emplace_back(file->problem(), Tone::kWarning);
}

double AnnotationSheet::percent(const Weight& weight) const {
  const AnnotatedFunction& function = annotation_.function;
  const Weight& whole = !style_.local     ? style_.total
                        : style_.children ? function.children
                                          : function.total;
  return style_.by_samples ? percent_of(weight.samples, whole.samples)
                           : percent_of(weight.period, whole.period);
}

StyledLine AnnotationSheet::figures(const Weight& total, const Weight& children,
                                    const profile::Effort& effort) const {
  StyledLine line;
  const auto add_percent = [&](const Weight& weight) {
    if (weight.samples)
      line.add(fmt::format("{:7.2f}%", percent(weight)), tone_of_percent(percent(weight)));
    else
      line.add_blanks(8);
  };
  const auto add_number = [&](u64 number, size_t width) {
    line.add(fmt::format(" {:>{}}", total.samples ? std::to_string(number) : "", width - 1));
  };
  if (style_.children) add_percent(children);
  add_percent(total);
  if (style_.shows_samples) add_number(total.samples, 10);
  if (style_.shows_period) add_number(total.period, 15);
  if (style_.cycles_note.empty()) return line;
  line.add(fmt::format(" {:>11}", effort.executions ? std::to_string(effort.executions) : ""));
  if (shows_code_) return line;
  const bool ran = effort.instructions;
  line.add(
      fmt::format(" {:>7} {:>6}", ran ? cycles_text(effort) : "", ran ? ipc_text(effort) : ""));
  return line;
}

// `first_line` is 0 for a line outside its function's text, and `line` for a row without one.
std::string AnnotationSheet::number_text(u32 line, u32 first_line) const {
  const auto padded = [](bool is_known, u32 number) {
    return fmt::format(" {:>{}}", is_known ? std::to_string(number) : "", kNumberWidth - 1);
  };
  return (style_.numbering != LineNumbering::kAbsolute ? padded(first_line, line - first_line)
                                                       : "") +
         (style_.numbering != LineNumbering::kRelative ? padded(line, line) : "");
}

// Inlined code stands to the right, so that the first column adds up to the function's cost.
StyledLine AnnotationSheet::margin(size_t depth) const {
  StyledLine line;
  if (depth > 0) line.add(figures({}, {})).add(number_text(0, 0));
  for (size_t i = 0; i < depth; ++i) line.add(style_.appearance.unicode ? " │" : " |", Tone::kDim);
  return line;
}

void AnnotationSheet::add_lines(const AnnotatedFunction& function, size_t depth,
                                const IsOpen& is_open) {
  for (size_t i = 0; i < function.lines.size(); ++i) {
    const AnnotatedLine& line = function.lines[i];
    const bool is_in_text =
        depth == 0 ? i < function.lines_of_text
                   : line.file && line.file == function.file && line.number >= function.first_line;
    const bool opened = !line.inlined.empty() && is_open(line, depth);
    StyledLine text(number_text(line.number, is_in_text ? function.first_line : 0),
                    line.has_code ? Tone::kPlain : Tone::kDim);
    text.add(line.inlined.empty() ? "   " : opened ? " - " : " + ", Tone::kArrow);
    note_problem(line.file);
    const std::string words = line.file ? source_line(line.file, line.number) : "[code of no line]";
    if (!is_in_text && line.file && line.file->found())
      text.add(file_and_line(line.file, line.number) + "  ", Tone::kDim);
    text.add(depth == 0 && is_in_text ? std::string_view(words) : trim(words),
             line.has_code ? Tone::kPlain : Tone::kDim);
    rows_.push_back({.subject = {.line = &line},
                     .period = (style_.children ? line.children : line.total).period,
                     .depth = depth,
                     .figures = margin(depth).add(figures(line.total, line.children, line.effort)),
                     .text = std::move(text)});

    for (const u64 address : line.branches) {
      const analysis::BranchSite& site = *annotation_.branches.at(address);
      rows_.push_back(
          {.depth = depth + 1,
           .figures = margin(depth).add(figures({}, {})).add(number_text(0, 0)),
           .text = StyledLine(fmt::format("     ^ branch at {:x} ({}){}", address,
                                          branch_text(site), site_ways_text(site, line.file)),
                              Tone::kArrow)});
    }
    if (opened)
      for (const AnnotatedFunction& inlined : line.inlined)
        add_inlined(inlined, depth + 1, is_open);
  }
}

void AnnotationSheet::add_inlined(const AnnotatedFunction& function, size_t depth,
                                  const IsOpen& is_open) {
  StyledLine text;
  text.add(" " + style_.appearance.name(function.name), Tone::kTitle).add(" (inlined)");
  if (function.file) text.add("  " + file_and_line(function.file, function.first_line), Tone::kDim);
  rows_.push_back({.subject = {.inlined = &function},
                   .depth = depth,
                   .figures = margin(depth),
                   .text = std::move(text)});
  add_lines(function, depth, is_open);
}

// The function's own line, and the innermost inlined one, each when it changes.
void AnnotationSheet::add_origins(std::span<const CodeOrigin> before,
                                  std::span<const CodeOrigin> now) {
  const auto add = [this](const CodeOrigin& origin, bool is_inlined) {
    note_problem(origin.file);
    const std::string name = style_.appearance.name(origin.function);
    const std::string absolute = file_and_line(origin.file, origin.line);
    const std::string relative = fmt::format("{}:{}", name, origin.line - origin.first_line);
    const std::string label = style_.numbering == LineNumbering::kAbsolute || !origin.first_line
                                  ? (is_inlined ? name + " " + absolute : absolute)
                              : style_.numbering == LineNumbering::kBoth ? relative + " " + absolute
                                                                         : relative;
    StyledLine text(is_inlined ? "   " + label + " (inlined)" : " " + label, Tone::kDim);
    if (origin.file && origin.file->found())
      text.add("  ").add(trim(source_line(origin.file, origin.line)), Tone::kTitle);
    rows_.push_back({.figures = figures({}, {}), .text = std::move(text)});
  };
  if (now.empty()) return;
  const bool is_new_line =
      before.empty() || before.front() != now.front() || (before.size() > 1 && now.size() == 1);
  if (is_new_line) add(now.front(), false);
  if (now.size() > 1 && (is_new_line || before.back() != now.back())) add(now.back(), true);
}

void AnnotationSheet::add_arrows() {
  absl::flat_hash_map<u64, size_t> row_at;
  for (size_t i = 0; i < rows_.size(); ++i)
    if (const auto* instruction = rows_[i].subject.instruction) row_at[instruction->address] = i;
  std::vector<ArrowGutter::Arrow> arrows;
  for (size_t i = 0; i < rows_.size(); ++i) {
    const analysis::CodeLine* instruction = rows_[i].subject.instruction;
    if (!instruction || !instruction->is_direct() || instruction->is_call()) continue;
    const auto target = row_at.find(instruction->target);
    if (target == row_at.end()) continue;
    rows_[i].arrow = arrows.size();
    rows_[i].target = target->second;
    arrows.push_back({i, target->second});
  }
  gutter_.emplace(std::move(arrows), kMostLanes, style_.appearance.unicode);
}

StyledLine AnnotationSheet::line(size_t row, std::optional<size_t> bright_arrow) const {
  StyledLine line = rows_[row].figures;
  if (gutter_) gutter_->draw(row, bright_arrow, line.add(" "));
  line.add(rows_[row].text).trim_end();
  return line;
}

}  // namespace bt::text
