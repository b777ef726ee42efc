#include "views/text/branches_text.h"

#include "base/text.h"
#include "binary/names/spelling.h"
#include "views/text/aligned_table.h"
#include "views/text/figures.h"
#include "views/text/report_text.h"

namespace bt::text {
namespace {

using analysis::BranchKind;
using analysis::CodePlace;
using analysis::Estimate;
using analysis::SourceBranch;

constexpr size_t kMostTargets = 8;
constexpr size_t kLineColumn = 7;

std::string function_label(const CodePlace& place, const BranchesView& view) {
  if (place.label.empty()) return "[unknown]";
  return (view.short_names ? names::shortened_name(place.label) : place.label) +
         (place.inlined ? " (inlined)" : "");
}

std::optional<std::string> line_text(const CodePlace& place, source::Finder* sources) {
  if (!sources || place.line == 0) return std::nullopt;
  const source::File& file = sources->find(place.object, place.address, place.path);
  // Another version's line would be a plausible lie.
  if (!file.found() || file.state == source::File::State::kDifferent) return std::nullopt;
  return std::string(trim(file.text.line(place.line)));
}

std::optional<u64> mispredicts(const SourceBranch& branch) {
  return branch.mispredicted_share() ? std::optional(branch.mispredicted.total()) : std::nullopt;
}

void add_targets(const SourceBranch& branch, const BranchesView& view, AlignedTable& table) {
  for (const auto& [name, share] : target_rows(branch, kMostTargets, view))
    table.add_note(kLineColumn, fmt::format("{:>6} -> {}", share, name));
}

using NamedEstimate = std::pair<std::string_view, std::optional<Estimate>>;

void write_estimates(std::initializer_list<NamedEstimate> estimates, JsonWriter& json) {
  for (const auto& [name, estimate] : estimates)
    json.member(name,
                estimate && !estimate->is_bound ? std::optional(estimate->value) : std::nullopt);
  json.key("uncertainty").begin_object();
  for (const auto& [name, estimate] : estimates) {
    if (!estimate) continue;
    json.key(name).begin_object().member("low", estimate->low).member("high", estimate->high);
    json.member("weak", estimate->is_weak).end_object();
  }
  json.end_object();
}

void write_place(const CodePlace& place, JsonWriter& json) {
  const auto known = [](const std::string& text) {
    return text.empty() ? std::nullopt : std::optional<std::string_view>(text);
  };
  json.member("function", known(place.function)).member("inlined", place.inlined);
  json.member("file", known(place.path));
  json.member("line", place.line ? std::optional(place.line) : std::nullopt);
  json.member("dso", place.object_name).member("address", fmt::format("{:#x}", place.address));
}

using analysis::BlockCost;
using analysis::Field;

double mean_cycles(const BlockCost& block) {
  return static_cast<double>(block.cycles) / static_cast<double>(block.executions);
}

AlignedTable lay_out(const analysis::BlockTable& table, const analysis::Vocabulary& vocabulary,
                     const analysis::ReportOptions& options) {
  const profile::Profile& profile = vocabulary.profile;
  const analysis::Labeller labeller(profile, options.labels);
  const auto text = [&](Field field, u32 location) {
    const profile::Frame& frame = profile.frames[profile.frame_at(location)];
    const bool has_nothing = !frame.line && !profile.places[location].symbol;
    const Field shown = field == Field::kSourceLine && has_nothing ? Field::kAddress : field;
    return vocabulary.text(labeller.cell(shown, frame));
  };
  double sum_of_means = 0;
  for (const BlockCost& block : table.blocks) sum_of_means += mean_cycles(block);

  AlignedTable rows({{"Sampled Cycles%"},
                     {"Sampled Cycles"},
                     {"Avg Cycles%"},
                     {"Avg Cycles"},
                     {"Median"},
                     {"P90"},
                     {"Seen"},
                     {"[Program Block Range]", false},
                     {"Address", false},
                     {"Shared Object", false},
                     {"Symbol", false}});
  for (const BlockCost& block : table.blocks) {
    const double percent = percent_of(block.cycles, table.cycles);
    if (percent < options.percent_limit) break;
    rows.add_row({fmt::format("{:.2f}%", percent), std::to_string(block.cycles),
                  fmt::format("{:.2f}%", 100 * mean_cycles(block) / sum_of_means),
                  rounded_text(mean_cycles(block)), std::to_string(block.median),
                  std::to_string(block.ninetieth_percentile), std::to_string(block.executions),
                  fmt::format("[{} -> {}]", text(Field::kSourceLine, block.start),
                              text(Field::kSourceLine, block.end)),
                  text(Field::kAddress, block.start), text(Field::kDso, block.start),
                  text(Field::kSymbol, block.end)});
  }
  return rows;
}

}  // namespace

std::string line_label(const CodePlace& place, bool full_path) {
  if (place.line == 0) return fmt::format("{}+{:#x}", place.object_name, place.address);
  return fmt::format("{}:{}", full_path ? place.path : place.file, place.line);
}

std::vector<std::pair<std::string, std::string>> target_rows(const SourceBranch& branch,
                                                             size_t most,
                                                             const BranchesView& view) {
  std::vector<std::pair<std::string, std::string>> rows;
  if (!branch.is_indirect()) return rows;
  analysis::Seen rest = branch.taken;
  for (size_t i = 0; i < std::min(branch.targets.size(), most); ++i) {
    const auto& [target, count] = branch.targets[i];
    rows.emplace_back(function_label(target, view) + " " + line_label(target, view.full_paths),
                      share_text(std::optional(branch.share_of(count))));
    rest -= count;
  }
  if (rest.total())
    rows.emplace_back(counted(branch.targets.size() - most, "other target"),
                      share_text(std::optional(branch.share_of(rest))));
  return rows;
}

std::string target_label(const SourceBranch& branch) {
  if (branch.is_indirect() || branch.kind == BranchKind::kReturn || branch.targets.size() != 1)
    return "";
  const CodePlace& target = branch.targets[0].first;
  if (branch.kind == BranchKind::kCall) return "";
  if (target.line == 0) return fmt::format(" -> {:#x}", target.address);
  if (target.path == branch.place.path) return fmt::format(" -> {}", target.line);
  return " -> " + line_label(target, false);
}

void print_branches(const BranchesView& view, bool quiet, TextBuffer& out) {
  if (!quiet) {
    out.print("# {}: {}\n",
              view.is_exact ? "Executions of branches" : "Branches seen in the samples",
              view.executions);
    if (!view.software_note.empty()) out << "# " << view.software_note << '\n';
    out << (view.is_exact
                ? "# Every branch that was decoded of the trace is counted.\n#\n"
                : "# Figures are estimates: ~ marks a weak one, and > a lower bound.\n#\n");
  }
  AlignedTable table({{count_title(view.is_exact)},
                      {"Taken"},
                      {"Mispredicts"},
                      {"Rate"},
                      {"Cycles"},
                      {"Trips"},
                      {"Kind", false},
                      {"Source:Line", false},
                      {"Symbol", false},
                      {"Source", false}});
  for (const SourceBranch& branch : view.branches) {
    const std::optional<u64> missed = mispredicts(branch);
    table.add_row({std::to_string(branch.seen()), share_text(branch.taken_rate()),
                   missed ? std::to_string(*missed) : "-", share_text(branch.mispredicted_share()),
                   rounded_text(branch.mean_cycles()), trips_text(branch.mean_trips()),
                   std::string(branch.kind_name()),
                   line_label(branch.place, view.full_paths) + target_label(branch),
                   function_label(branch.place, view),
                   line_text(branch.place, view.sources).value_or("")});
    add_targets(branch, view, table);
  }
  table.print(!quiet, out);
}

void write_branches(const BranchesView& view, JsonWriter& json) {
  json.begin_object().member("executions", view.executions);
  json.member("exact", view.is_exact);
  json.member("time_weighted", !view.software_note.empty()).key("branches").begin_array();
  for (const SourceBranch& branch : view.branches) {
    write_place(branch.place, json.begin_object());
    json.member("column", branch.column ? std::optional(branch.column) : std::nullopt);
    json.member("text", line_text(branch.place, view.sources));
    const std::string_view kind = branch.kind_name();
    json.member("kind", kind == "-" ? std::nullopt : std::optional(kind));
    json.member("copies", branch.addresses.size()).member("executions", branch.seen());
    json.member("taken", branch.taken.total());
    json.member("not_taken",
                branch.shows_not_taken ? std::optional(branch.not_taken.total()) : std::nullopt);
    json.member("mispredicts", mispredicts(branch));
    write_estimates({{"taken_rate", branch.taken_rate()},
                     {"mispredict_rate", branch.mispredicted_share()},
                     {"cycles", branch.mean_cycles()},
                     {"trip_count", branch.mean_trips()}},
                    json);
    json.key("targets").begin_array();
    for (const auto& [target, count] : branch.targets) {
      write_place(target, json.begin_object());
      write_estimates({{"share", branch.share_of(count)}}, json.member("count", count.total()));
      json.end_object();
    }
    json.end_array().end_object();
  }
  json.end_array().end_object();
}

void print_block_costs(std::span<const analysis::BlockTable> tables,
                       const analysis::Vocabulary& vocabulary,
                       const analysis::ReportOptions& options, bool quiet) {
  TextBuffer out;
  for (const analysis::BlockTable& table : tables) {
    if (!quiet) {
      print_totals(vocabulary.profile, {&table.event, 1}, vocabulary.profile.totals[table.event],
                   out);
      out.print("# Cycles in blocks: {}\n", table.cycles);
      if (table.cycles_over_gaps)
        out.print("# Cycles between branches that cannot be one path, left out: {}\n",
                  table.cycles_over_gaps);
      out << "#\n";
    }
    lay_out(table, vocabulary, options).print(!quiet, out);
    out << '\n';
  }
  out.flush();
}

}  // namespace bt::text
