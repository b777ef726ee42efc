#include <bit>

#include "analysis/report/summary.h"
#include "base/text.h"
#include "views/text/branches_text.h"
#include "views/text/figures.h"
#include "views/web/sections.h"

namespace bt::web {
namespace {

using analysis::SourceBranch;

constexpr size_t kMostBranches = 5000;
constexpr size_t kMostTargets = 500;
// A distribution with more numbers of trips is shown by powers of two.
constexpr size_t kMostTripRows = 12;
constexpr u32 kLinesAroundBranch = 6;

void write_share(const std::optional<analysis::Estimate>& share, JsonWriter& json) {
  write_figure("share", share, text::share_text(share), json);
}

void write_targets(const SourceBranch& branch, SharedTables& tables, JsonWriter& json) {
  json.key("targets").begin_array();
  const bool is_direct = branch.targets.size() == 1 && branch.kind != analysis::BranchKind::kReturn;
  const size_t count = is_direct || branch.is_indirect() ? branch.targets.size() : 0;
  analysis::Seen rest;
  for (size_t i = 0; i < count; ++i) {
    const auto& [target, seen] = branch.targets[i];
    if (i >= kMostTargets) {
      rest += seen;
      continue;
    }
    json.begin_object().member("place", tables.place(target));
    write_share(branch.share_of(seen), json);
    json.end_object();
  }
  json.end_array().member("isIndirect", branch.is_indirect());
  if (!rest.total()) return;
  json.key("otherTargets").begin_object().member("count", count - kMostTargets);
  write_share(branch.share_of(rest), json);
  json.end_object();
}

void write_loops(const SourceBranch& branch, JsonWriter& json) {
  json.key("loops").begin_array();
  if (branch.closes_split_loop)
    json.begin_object()
        .member("text", text::kSplitLoopNote)
        .key("trips")
        .literal("[]")
        .end_object();
  for (const auto& [form, trips] : branch.forms) {
    json.begin_object().member("text", text::loop_text(form, trips, false));
    std::map<u64, std::array<u64, 3>> rows;  // the least and most trips, and how often
    for (const auto& [count, times] : trips.times) {
      const u64 key = trips.times.size() <= kMostTripRows ? count : std::bit_floor(count);
      auto& row = rows.try_emplace(key, std::array<u64, 3>{count}).first->second;
      row[1] = count;
      row[2] += times;
    }
    json.key("trips").begin_array();
    for (const auto& [key, row] : rows) json.array(row);
    json.end_array().end_object();
  }
  json.end_array();
}

void write_branch(const SourceBranch& branch, double all_cycles, SharedTables& tables,
                  JsonWriter& json) {
  const analysis::CodePlace& place = branch.place;
  json.begin_object().member("place", tables.place(place, kLinesAroundBranch));
  json.member("name", tables.text(place.label.empty() ? "[unknown]" : place.label));
  json.member("line", place.line).member("object", tables.text(place.object_name));
  json.member("address", fmt::format("{:#x}", place.address));
  json.member("copies", branch.addresses.size());
  write_rates(branch, all_cycles, tables, json);
  const auto cycles = branch.mean_cycles();
  write_figure(
      "cycles", cycles,
      branch.effort.executions ? text::cycles_text(branch.effort) : text::rounded_text(cycles),
      json);
  write_figure("ipc", analysis::estimate_ipc(branch.effort), text::ipc_text(branch.effort), json);
  write_targets(branch, tables, json);
  write_loops(branch, json);
  json.end_object();
}

// The commonest, and any others that are worth fixing. Returns how many went.
size_t keep_few(std::vector<SourceBranch>& branches) {
  const size_t all = branches.size();
  size_t kept = std::min(all, kMostBranches);
  std::vector<size_t> worst = analysis::branches_to_fix(branches).rows;
  std::ranges::sort(worst);
  for (const size_t row : worst)
    if (row >= kMostBranches) std::swap(branches[kept++], branches[row]);
  branches.resize(kept);
  return all - kept;
}

}  // namespace

void write_figure(std::string_view name, const std::optional<analysis::Estimate>& figure,
                  std::string_view text, JsonWriter& json) {
  json.key(name).begin_object().member("text", text);
  if (!figure || text == "-") return void(json.key("value").null().end_object());
  json.member("value", figure->is_bound ? figure->low : figure->value);
  json.member("low", figure->low).member("high", figure->high).member("weak", figure->is_weak);
  json.end_object();
}

void write_rates(const SourceBranch& branch, double all_cycles, SharedTables& tables,
                 JsonWriter& json) {
  json.member("kind", branch.kind_name()).member("executions", branch.seen());
  const auto missed = branch.mispredicted_share();
  json.member("mispredicts", missed ? std::optional(branch.mispredicted.total()) : std::nullopt);
  write_figure("taken", branch.taken_rate(), text::share_text(branch.taken_rate()), json);
  write_figure("mispredicted", missed, text::marked(text::share_text(missed), branch.is_modelled),
               json);
  const std::optional<double> cost = branch.cost_share(all_cycles);
  write_figure("cost", cost ? std::optional(analysis::exactly(*cost)) : std::nullopt,
               text::cost_text(cost), json);
  write_figure("trips", branch.mean_trips(), text::trips_text(branch.mean_trips()), json);
  json.key("ways").begin_array();
  for (const auto& [end, is_taken] : branch.ways) {
    if (!branch.taken_rate()) break;
    json.begin_object().member("place", tables.place(end)).member("isTaken", is_taken);
    write_share(branch.way_share(is_taken), json);
    json.end_object();
  }
  json.end_array();
}

void write_branches(const Page& page, PageBranches branches, SharedTables& tables, JsonWriter& json,
                    Progress& progress) {
  json.member("whyNoBranches", page.why_no_branches).key("branches");
  if (branches.sites.empty()) return void(json.null());
  std::vector<SourceBranch> rows =
      page.filter().empty()
          ? std::move(branches.merged)
          : merge_by_source(branches.sites, page.samples.naming, page.filter(), progress);
  json.begin_object().member("leftOut", keep_few(rows));
  text::BranchesView view = text::view_of_branches(page.samples);
  if (view.is_exact) describe_loops(rows, page.options.request, progress);
  view.branches = rows;
  json.key("notes").array(text::branches_notes(view));
  json.member("countTitle", text::count_title(view.is_exact));
  const analysis::BranchesToFix worst = analysis::branches_to_fix(rows);
  json.member("toFixNote", text::basis_note(worst.basis)).key("toFix").begin_array();
  for (const size_t row : worst.rows) {
    json.begin_object().member("row", row);
    json.member("harm", text::harm_text(rows[row], worst.basis, view.cycles)).end_object();
  }
  json.end_array();
  json.key("rows").begin_array();
  for (const SourceBranch& branch : rows) write_branch(branch, view.cycles, tables, json);
  json.end_array().end_object();
}

}  // namespace bt::web
