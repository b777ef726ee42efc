// The entries of `report -b`: every recorded branch counts once.
#include "analysis/report/entry_builder.h"

namespace bt::analysis {
namespace {

using Transfers = std::vector<std::pair<profile::Transfer, u64>>;

// The branches of a trace, taken or not, with the model's verdicts as their flags.
Transfers with_verdicts(const profile::Profile& profile) {
  absl::flat_hash_map<profile::Way, u64> misses;
  for (const auto& [way, count] : profile.misses) misses[way] += count;
  absl::flat_hash_map<profile::Way, u64> executions;
  for (const auto& [way, count] : profile.passes) executions[way] += count;
  for (const auto& [transfer, count] : profile.transfers)
    executions[{transfer.context, transfer.edge, true}] += count;
  Transfers transfers;
  for (const auto& [way, count] : executions) {
    const u64 missed = std::min(misses[way], count);
    for (const auto& [is_missed, part] : {std::pair(true, missed), {false, count - missed}})
      if (const auto flags = static_cast<u32>(perfdata::BranchFlags::of_prediction(is_missed).bits);
          part)
        transfers.push_back({{.context = way.context, .edge = way.edge, .flag_bits = flags}, part});
  }
  return transfers;
}

}  // namespace

void add_branch_entries(Report& report, std::span<const Field> keys,
                        std::span<const Column> columns) {
  const profile::Profile& profile = report.vocabulary.profile;
  const Labeller labeller(profile, report.options.labels);
  const bool is_judged = report.options.shows_verdicts() && profile.is_modelled();
  const Frozen<Transfers::value_type> transfers =
      is_judged ? with_verdicts(profile) : profile.transfers;

  const auto code_cell = [&](Field field, size_t location) {
    return labeller.cell(field, profile.frames[profile.frame_at(location)]);
  };
  const CellRows contexts(
      keys, FieldSource::kContext, profile.contexts.size(),
      [&](Field field, size_t i) { return Labeller::cell(field, profile.contexts[i]); });
  const CellRows sources(keys, FieldSource::kBranchSource, profile.locations.size(), code_cell);
  const CellRows targets(keys, FieldSource::kBranchTarget, profile.locations.size(), code_cell);
  // As in perf, the keys of plain code describe a branch's target.
  const CellRows code(keys, FieldSource::kCode, profile.locations.size(), code_cell);

  absl::flat_hash_map<u32, u32> flag_numbers;
  std::vector<perfdata::BranchFlags> flags;
  for (const auto& [transfer, count] : transfers)
    if (flag_numbers.try_emplace(transfer.flag_bits, flags.size()).second)
      flags.push_back(transfer.flags());
  const CellRows kinds(keys, FieldSource::kBranch, flags.size(),
                       [&](Field field, size_t i) { return Labeller::cell(field, flags[i]); });

  const std::vector<bool> covered = frames_covered(profile, report.options.filter);
  absl::flat_hash_map<std::array<u32, 6>, size_t> positions;
  for (const auto& [transfer, count] : transfers) {
    const profile::Edge& edge = profile.edges[transfer.edge];
    if (!covered[profile.frame_at(edge.from)] && !covered[profile.frame_at(edge.to)]) continue;
    const profile::Context& context = profile.contexts[transfer.context];

    const Column column = columns[context.event];
    Table& table = report.tables[column.table];
    const std::array<u32, 6> rows = {contexts.row_of(transfer.context),
                                     sources.row_of(edge.from),
                                     targets.row_of(edge.to),
                                     code.row_of(edge.to),
                                     kinds.row_of(flag_numbers[transfer.flag_bits]),
                                     column.table};
    const auto [position, is_new] = positions.try_emplace(rows, table.entries.size());
    if (is_new) {
      Entry& entry = table.entries.emplace_back(
          Entry{std::vector<Label>(keys.size()), std::vector<Cost>(table.events.size())});
      const CellRows* parts[] = {&contexts, &sources, &targets, &code, &kinds};
      for (size_t i = 0; i < std::size(parts); ++i) parts[i]->fill(rows[i], entry.cells);
    }
    Entry& entry = table.entries[position->second];
    entry.costs[column.member].self += {count, count};
    entry.branches += profile::BranchTally::of(transfer.flags(), count);
    if (is_judged) entry.branches.modelled += count;
  }
}

}  // namespace bt::analysis
