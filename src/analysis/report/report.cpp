#include "analysis/report/report.h"

#include <algorithm>

#include "analysis/report/entry_builder.h"

namespace bt::analysis {
namespace {

using profile::Weight;

std::vector<Column> lay_out_tables(Report& report) {
  const ReportOptions& options = report.options;
  const profile::Profile& profile = report.vocabulary.profile;
  const auto& events = profile.events;
  std::vector<Column> columns;
  for (const perfdata::Event& event : events) {
    const u32 leader = options.all_events_as_group ? 0
                       : options.groups            ? event.leader
                                                   : event.index;
    if (leader == event.index) report.tables.emplace_back();
    const u32 number = leader == event.index ? report.tables.size() - 1 : columns[leader].table;
    Table& table = report.tables[number];
    columns.push_back({number, static_cast<u32>(table.events.size())});
    table.events.push_back(event.index);
    const bool with_passes = options.shows_verdicts() && profile.is_modelled();
    const u64 branches =
        profile.branch_totals[event.index] + (with_passes ? profile.pass_totals[event.index] : 0);
    table.totals.push_back(options.kind == ReportKind::kBranches ? Weight{branches, branches}
                                                                 : profile.totals[event.index]);
  }
  return columns;
}

void total_what_passed(Report& report, std::span<const Column> columns) {
  Report plain{report.options, report.vocabulary, report.tables};
  plain.options.children = false;
  plain.options.chains.style = ChainOptions::Style::kNone;
  (plain.options.kind == ReportKind::kBranches ? add_branch_entries : add_sample_entries)(plain, {},
                                                                                          columns);
  for (size_t number = 0; number < report.tables.size(); ++number) {
    std::vector<Weight>& totals = report.tables[number].totals;
    std::ranges::fill(totals, Weight());
    for (const Entry& entry : plain.tables[number].entries)
      for (size_t member = 0; member < totals.size(); ++member)
        totals[member] += entry.costs[member].self;
  }
}

// Heavier entries first, and labels in ascending order.
std::partial_ordering compare_by(Field field, const Entry& a, const Entry& b,
                                 const Report& report) {
  const auto by_cost = [&](auto figure) {
    for (size_t member = 0; member < a.costs.size(); ++member)
      if (const auto order = figure(b.costs[member]) <=> figure(a.costs[member]); order != 0)
        return order;
    return std::strong_ordering::equal;
  };
  switch (field) {
    case Field::kOverhead:
    case Field::kPeriod:
      return by_cost([](const Cost& cost) { return cost.self.period; });
    case Field::kChildren:
      return by_cost([](const Cost& cost) { return cost.children; });
    case Field::kSamples:
      return by_cost([](const Cost& cost) { return cost.self.samples; });
    case Field::kPredicted:
      return b.branches.predicted_share_with_passed() <=> a.branches.predicted_share_with_passed();
    case Field::kIpc:
      return b.effort.instructions_per_cycle() <=> a.effort.instructions_per_cycle();
    case Field::kInstructions:
      return b.effort.instructions <=> a.effort.instructions;
    case Field::kAborts:
      return b.branches.aborts <=> a.branches.aborts;
    case Field::kMeanCycles:
      return b.branches.mean_cycles() <=> a.branches.mean_cycles();
    default: {
      const size_t key =
          std::ranges::find(report.options.keys, field) - report.options.keys.begin();
      if (key >= a.cells.size()) return std::partial_ordering::equivalent;
      return report.vocabulary.compare(a.cells[key], b.cells[key]);
    }
  }
}

void limit_and_sort(std::vector<Entry>& entries, const Table& table, const Report& report) {
  std::erase_if(entries, [&](const Entry& entry) {
    for (size_t member = 0; member < entry.costs.size(); ++member) {
      const Cost& cost = entry.costs[member];
      const auto period =
          static_cast<double>(report.options.children ? cost.children : cost.self.period);
      if (100 * period >=
              report.options.percent_limit * static_cast<double>(table.totals[member].period) &&
          (period > 0 || report.options.percent_limit == 0))
        return false;
    }
    return true;
  });
  std::vector<Entry*> order;
  order.reserve(entries.size());
  for (Entry& entry : entries) order.push_back(&entry);
  std::ranges::sort(order, [&](const Entry* a, const Entry* b) {
    for (const Field field : report.options.order) {
      const std::partial_ordering result = compare_by(field, *a, *b, report);
      if (result != 0) return result < 0;
      // Of two entries with the same total, the caller comes first.
      if (field == Field::kChildren && a->height != b->height) return a->height > b->height;
    }
    return false;
  });
  std::vector<Entry> sorted;
  sorted.reserve(entries.size());
  for (Entry* entry : order) sorted.push_back(std::move(*entry));
  entries = std::move(sorted);
}

// Whether a function was always inlined depends on what else an entry is told apart by.
std::vector<Label> identity_of(std::span<const Label> cells) {
  std::vector<Label> identity(cells.begin(), cells.end());
  for (Label& cell : identity) cell.inlined = false;
  return identity;
}

void nest(std::vector<Entry> lower, std::vector<Entry>& upper) {
  absl::flat_hash_map<std::vector<Label>, Entry*> by_cells;
  for (Entry& entry : upper) by_cells[identity_of(entry.cells)] = &entry;
  for (Entry& entry : lower) {
    const auto above =
        by_cells.find(identity_of(std::span(entry.cells).first(entry.cells.size() - 1)));
    if (above != by_cells.end()) above->second->below.push_back(std::move(entry));
  }
}

}  // namespace

double Report::least_chain_period(const Table& table) const {
  if (options.chains.style == ChainOptions::Style::kFractal) return 0;
  return options.chains.threshold_percent / 100 * static_cast<double>(table.totals[0].period);
}

bool Report::can_show_chains(const Table& table, const Entry& entry) const {
  return static_cast<double>(chain_period(entry)) >= least_chain_period(table);
}

TreeNode Report::tree_of(const Table& table, const Entry& entry) const {
  const bool is_relative = options.chains.style == ChainOptions::Style::kFractal;
  const TreeThreshold threshold{least_chain_period(table),
                                is_relative ? options.chains.threshold_percent / 100 : 0};
  return build_call_tree(entry.paths, threshold, labels, vocabulary);
}

Report make_report(const profile::Profile& profile, const ReportOptions& options) {
  Report report{options, {profile, options.labels.short_names}};
  report.options.labels.is_beside_binary = !options.labels.is_uniform &&
                                           options.kind != ReportKind::kBranches &&
                                           std::ranges::count(options.keys, Field::kDso);
  const std::vector<Column> columns = lay_out_tables(report);
  if (options.relative_percentages) total_what_passed(report, columns);
  const auto add_entries =
      options.kind == ReportKind::kBranches ? add_branch_entries : add_sample_entries;

  // Each level of a hierarchy is a report of its own, since children do not add up across entries.
  for (size_t depth = options.keys.size();
       depth == options.keys.size() || (options.hierarchy && depth > 0); --depth) {
    std::vector<std::vector<Entry>> lower;
    lower.reserve(report.tables.size());
    for (Table& table : report.tables) lower.push_back(std::exchange(table.entries, {}));
    add_entries(report, std::span(options.keys).first(depth), columns);
    for (size_t number = 0; number < lower.size(); ++number) {
      Table& table = report.tables[number];
      limit_and_sort(table.entries, table, report);
      if (!lower[number].empty()) nest(std::move(lower[number]), table.entries);
    }
    if (depth == 0) break;
  }
  return report;
}

void expand_chain(const profile::Profile& profile, const profile::Stack& stack,
                  std::vector<u32>& frames) {
  frames.clear();
  for (const u32 location : stack.has_chain() ? stack.locations() : Sequence()) {
    const profile::Place& place = profile.places[location];
    for (u32 i = 0; i < place.frame_count; ++i) frames.push_back(place.first_frame + i);
  }
}

void fold_recursion(const profile::Profile& profile, std::span<const u32> frames, bool with_lines,
                    std::vector<FrameRun>& runs) {
  const auto recurs = [&](u32 position) {
    if (position == 0) return false;
    const profile::Frame& caller = profile.frames[frames[position]];
    const profile::Frame& callee = profile.frames[frames[position - 1]];
    return caller.function && caller.function == callee.function &&
           profile.locations[caller.location].object == profile.locations[callee.location].object;
  };
  runs.clear();
  for (u32 position = 0; position < frames.size(); ++position) {
    if (!recurs(position) || (with_lines && !recurs(position - 1))) {
      runs.push_back({position});
      continue;
    }
    const profile::Frame& frame = profile.frames[frames[position]];
    const profile::Frame& inner = profile.frames[frames[position - 1]];
    ++runs.back().count;
    runs.back().same_line &= frame.line && frame.line == inner.line && frame.path == inner.path;
  }
}

}  // namespace bt::analysis
