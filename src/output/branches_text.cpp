#include "output/branches_text.h"

#include "base/text.h"
#include "output/aligned_table.h"
#include "output/figures.h"

namespace bt::output {
namespace {

using analysis::BranchKind;
using analysis::CodePlace;
using analysis::SourceBranch;

constexpr size_t kMostTargets = 8;
constexpr size_t kLineColumn = 7;

std::string function_label(const CodePlace& place) {
  return place.function.empty() ? "[unknown]"
                                : place.function + (place.inlined ? " (inlined)" : "");
}

std::optional<std::string> line_text(const CodePlace& place, source::Finder* sources) {
  if (!sources || place.line == 0) return std::nullopt;
  const source::File& file = sources->find(place.object, place.address, place.path);
  // Another version's line would be a plausible lie.
  if (!file.found() || file.state == source::File::State::kDifferent) return std::nullopt;
  return std::string(trim(file.text.line(place.line)));
}

std::optional<u64> mispredicts(const SourceBranch& branch) {
  return branch.mispredicted_share() ? std::optional(branch.taken.mispredicted) : std::nullopt;
}

double share_of(const SourceBranch& branch, u64 count) {
  return percent_of(count, branch.taken.executions) / 100;
}

void add_targets(const SourceBranch& branch, bool full_paths, AlignedTable& table) {
  u64 rest = branch.taken.executions;
  const size_t shown = std::min(branch.targets.size(), kMostTargets);
  for (const auto& [target, count] : std::span(branch.targets).first(shown)) {
    table.add_note(kLineColumn,
                   fmt::format("{:>6} -> {} {}", share_text(share_of(branch, count)),
                               function_label(target), line_label(target, full_paths)));
    rest -= count;
  }
  if (rest)
    table.add_note(kLineColumn,
                   fmt::format("{:>6} -> {}", share_text(share_of(branch, rest)),
                               counted(branch.targets.size() - shown, "other target")));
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

}  // namespace

std::string line_label(const CodePlace& place, bool full_path) {
  if (place.line == 0) return fmt::format("{}+{:#x}", place.object_name, place.address);
  return fmt::format("{}:{}", full_path ? place.path : base_name(place.path), place.line);
}

std::optional<double> taken_share(const SourceBranch& branch) {
  const bool can_fall_through =
      branch.kind == BranchKind::kConditional || branch.kind == BranchKind::kUnknown;
  return can_fall_through ? branch.taken_share() : std::nullopt;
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
    out.print("# Executions of branches: {}\n", view.executions);
    if (view.is_made_in_software) out << kSoftwareBranchesNote;
    if (view.is_exact) out << "# Every branch that was decoded of the trace is counted.\n";
    out << "#\n";
  }
  AlignedTable table({{"Executions"},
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
    const std::optional<double> trips = branch.mean_trips();
    const std::optional<u64> missed = mispredicts(branch);
    table.add_row({std::to_string(branch.executions()), share_text(taken_share(branch)),
                   missed ? std::to_string(*missed) : "-", share_text(branch.mispredicted_share()),
                   rounded_text(branch.taken.mean_cycles()),
                   trips ? fmt::format("{:.1f}", *trips) : "-", std::string(branch.kind_name()),
                   line_label(branch.place, view.full_paths) + target_label(branch),
                   function_label(branch.place),
                   line_text(branch.place, view.sources).value_or("")});
    if (branch.is_indirect()) add_targets(branch, view.full_paths, table);
  }
  table.print(!quiet, out);
}

void write_branches(const BranchesView& view, JsonWriter& json) {
  json.begin_object().member("executions", view.executions);
  json.member("exact", view.is_exact);
  json.member("time_weighted", view.is_made_in_software).key("branches").begin_array();
  for (const SourceBranch& branch : view.branches) {
    write_place(branch.place, json.begin_object());
    json.member("column", branch.column ? std::optional(branch.column) : std::nullopt);
    json.member("text", line_text(branch.place, view.sources));
    const std::string_view kind = branch.kind_name();
    json.member("kind", kind == "-" ? std::nullopt : std::optional(kind));
    json.member("copies", branch.addresses.size()).member("executions", branch.executions());
    json.member("taken", branch.taken.executions);
    json.member("not_taken",
                branch.shows_not_taken ? std::optional(branch.not_taken) : std::nullopt);
    json.member("taken_rate", taken_share(branch)).member("mispredicts", mispredicts(branch));
    json.member("mispredict_rate", branch.mispredicted_share());
    json.member("cycles", branch.taken.mean_cycles()).member("trip_count", branch.mean_trips());
    json.key("targets").begin_array();
    for (const auto& [target, count] : branch.targets) {
      write_place(target, json.begin_object());
      json.member("count", count).member("share", share_of(branch, count)).end_object();
    }
    json.end_array().end_object();
  }
  json.end_array().end_object();
}

}  // namespace bt::output
