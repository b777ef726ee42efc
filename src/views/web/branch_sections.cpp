#include <absl/container/flat_hash_set.h>

#include "analysis/spelled_stacks.h"
#include "base/error.h"
#include "views/text/branches_text.h"
#include "views/text/figures.h"
#include "views/web/shared_tables.h"

namespace bt::web {
namespace {

using analysis::Field;
using analysis::TreeNode;
using Form = analysis::Label::Form;

constexpr size_t kMostBranches = 5000;
constexpr size_t kMostTargets = 8;
constexpr size_t kMostWalks = 50;
// As shares of a line's samples: the least for a second way at a fork, and for any way at all.
constexpr double kLeastFork = 0.02;
constexpr double kLeastWay = 0.0002;
constexpr u32 kContextLines = 14;

void write_figure(std::string_view name, const std::optional<analysis::Estimate>& figure,
                  std::string_view text, JsonWriter& json) {
  json.key(name).begin_object().member("text", text);
  if (!figure || text == "-") return void(json.key("value").null().end_object());
  json.member("value", figure->is_bound ? figure->low : figure->value);
  json.member("low", figure->low).member("high", figure->high).member("weak", figure->is_weak);
  json.end_object();
}

void write_branch(const analysis::SourceBranch& branch, double all_cycles, SharedTables& tables,
                  JsonWriter& json) {
  const analysis::CodePlace& place = branch.place;
  json.begin_object().member("line", place.line).key("file");
  json.value(place.line ? tables.show(tables.finder().find(place.object, place.address, place.path),
                                      place.line, place.line)
                        : SharedTables::kNoFile);
  json.member("name", tables.text(place.label.empty() ? "[unknown]" : place.label));
  json.member("place", text::line_label(place, false));
  json.member("target", text::target_label(branch)).member("kind", branch.kind_name());
  json.member("executions", branch.seen());
  const auto missed = branch.mispredicted_share();
  const auto taken = branch.taken_rate();
  const auto cycles = branch.mean_cycles();
  const auto trips = branch.mean_trips();
  json.member("mispredicts", missed ? std::optional(branch.mispredicted.total()) : std::nullopt);
  write_figure("taken", taken, text::share_text(taken), json);
  write_figure("mispredicted", missed, text::marked(text::share_text(missed), branch.is_modelled),
               json);
  std::optional<analysis::Estimate> cost;
  if (branch.miss_cycles && all_cycles > 0)
    cost = analysis::exactly(*branch.miss_cycles / all_cycles);
  write_figure("cost", cost,
               cost ? text::marked(fmt::format("{:.1f}%", 100 * cost->value), true) : "-", json);
  write_figure(
      "cycles", cycles,
      branch.effort.executions ? text::cycles_text(branch.effort) : text::rounded_text(cycles),
      json);
  write_figure("ipc", analysis::estimate_ipc(branch.effort), text::ipc_text(branch.effort), json);
  write_figure("trips", trips, text::trips_text(trips), json);
  json.key("targets").begin_array();
  for (const auto& [name, share] : text::target_rows(branch, kMostTargets, {}))
    json.begin_object().member("name", name).member("share", share).end_object();
  json.end_array().end_object();
}

class WalkWriter {
 public:
  WalkWriter(const analysis::Report& report, const profile::Profile& profile, SharedTables& tables,
             JsonWriter& json)
      : report_(report), profile_(profile), tables_(tables), json_(json) {
    for (const u32 location : analysis::rank_locations(profile).examples)
      if (!profile_.locations[location].is_return_address)
        location_by_path_.try_emplace(profile_.frames[profile_.frame_at(location)].path, location);
  }

  void write(const analysis::Entry& entry) {
    const profile::Weight& weight = entry.costs[0].self;
    const auto period = static_cast<double>(weight.period);
    const TreeNode root = analysis::build_call_tree(entry.paths, {kLeastWay * period},
                                                    report_.labels, report_.vocabulary);
    if (std::ranges::none_of(root.children, [&](const TreeNode& way) { return is_branch(way, 0); }))
      return;
    analysis::Label label = entry.cells[0];
    if (label.form == Form::kLine && entry.cells[1].name) {
      label.form = Form::kNameLine;
      label.name = entry.cells[1].name;
    }
    json_.begin_object().member("total", weight.period).member("samples", weight.samples);
    tables_.write_label(number_of(label), json_.key("label"));
    json_.key("histories");
    write_tree(root, kLeastFork * period);
    json_.end_object();
  }

 private:
  bool is_branch(const TreeNode& node, size_t i) const {
    return report_.labels[node.labels[i]].form != Form::kCallChain;
  }

  u32 number_of(const analysis::Label& label) {
    const auto location = location_by_path_.find(label.file);
    if (label.form == Form::kNameLine && location != location_by_path_.end() &&
        shown_.insert({label.file, label.number}).second) {
      const source::File& file = tables_.finder().find(profile_.locations[location->second].object,
                                                       profile_.places[location->second].address,
                                                       profile_.texts[label.file]);
      const u64 line = label.number;
      const u64 end = file.found() ? std::max<u64>(file.text.line_count(), line) : UINT32_MAX;
      tables_.show(file, line > kContextLines ? line - kContextLines : 1,
                   std::min(line + kContextLines, end));
    }
    return tables_.label(report_.vocabulary, label);
  }

  // The commonest way is followed to its end, however rare it becomes.
  void write_tree(const TreeNode& node, double least_fork) {
    size_t length = 0;
    while (length < node.labels.size() && is_branch(node, length)) ++length;
    json_.begin_object().member("total", node.total.period).key("labels").begin_array();
    for (size_t i = 0; i < length; ++i) json_.value(number_of(report_.labels[node.labels[i]]));
    json_.end_array().key("notes").begin_array();
    for (size_t i = 0; i < length; ++i) {
      const std::string notes = text::branch_notes(node.link(i).tally);
      json_.value(tables_.text(notes.empty() ? notes : notes.substr(2, notes.size() - 3)));
    }
    json_.end_array().key("children").begin_array();
    bool is_first = true;
    for (const TreeNode& child : node.children)
      if (length == node.labels.size() && is_branch(child, 0) &&
          (std::exchange(is_first, false) || static_cast<double>(child.total.period) >= least_fork))
        write_tree(child, least_fork);
    json_.end_array().end_object();
  }

  const analysis::Report& report_;
  const profile::Profile& profile_;
  SharedTables& tables_;
  JsonWriter& json_;
  absl::flat_hash_map<profile::TextId, u32> location_by_path_;
  absl::flat_hash_set<std::pair<u32, u64>> shown_;
};

}  // namespace

void write_branches(const Page& page, SharedTables& tables, JsonWriter& json, Progress& progress) {
  json.key("branches");
  if (!page.branches) return void(json.null());
  const std::vector<analysis::SourceBranch> branches = analysis::merge_by_source(
      analysis::find_branch_sites(*page.branches), page.branches->naming, page.filter, progress);
  const size_t shown = std::min(branches.size(), kMostBranches);
  const profile::Profile& profile = *page.branches;
  json.begin_object().member("leftOut", branches.size() - shown);
  json.member("note", profile.efforts.empty()
                          ? std::string(text::software_branches_note(profile.event().attr))
                          : text::cycles_note(profile));
  json.member("modelledNote", profile.is_modelled() ? text::kModelledNote : "");
  json.member("countTitle", text::count_title(!profile.runs.empty()));
  json.key("rows").begin_array();
  const double cycles = profile.timed_cycles();
  for (size_t i = 0; i < shown; ++i) write_branch(branches[i], cycles, tables, json);
  json.end_array().end_object();
}

void write_walks(const Page& page, SharedTables& tables, JsonWriter& json) {
  json.key("walks").begin_array();
  if (page.histories) {
    const analysis::Report report =
        report_on(*page.histories,
                  {.kind = analysis::ReportKind::kBranchHistory,
                   .keys = {Field::kSourceLine, Field::kSymbol, Field::kDso},
                   .order = {Field::kOverhead, Field::kSourceLine, Field::kSymbol, Field::kDso},
                   .chains = {.threshold_percent = 0},
                   .filter = page.filter});
    WalkWriter writer(report, *page.histories, tables, json);
    const std::vector<analysis::Entry>& entries = report.tables[0].entries;
    for (size_t i = 0; i < std::min(entries.size(), kMostWalks); ++i) writer.write(entries[i]);
    const u64 total = report.tables[0].totals[0].period;
    json.end_array().member("walkPeriod", total);
  } else {
    json.end_array().member("walkPeriod", 0);
  }
}

}  // namespace bt::web
