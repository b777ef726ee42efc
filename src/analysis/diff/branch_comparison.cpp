#include "analysis/diff/branch_comparison.h"

#include <cmath>
#include <map>

#include "analysis/branches/straight_runs.h"
#include "base/error.h"
#include "base/text.h"
#include "binary/symbols/dwarf/debug_info.h"

namespace bt::diff {
namespace {

using analysis::BranchKind;
using analysis::CodePlace;
using analysis::SourceBranch;

bool counts_from_function(const CodePlace& place) {
  return place.first_line && place.line >= place.first_line;
}

std::string exact_key_of(const CodePlace& place) {
  return fmt::format("\n{}\n{}", place.object ? build_id_of(*place.object).hex() : "",
                     place.address);
}

// Without a line, only the same build has the same branch.
std::string key_of(const CodePlace& place, Side side, const Matcher& matcher) {
  const std::string_view object = matcher.object_key(place.object_name);
  if (!place.line) return std::string(object) + exact_key_of(place);
  if (!counts_from_function(place))
    return fmt::format("{}\n{}\n{}:{}", object, place.function, base_name(place.path), place.line);
  return fmt::format(
      "{}\n{}\n{}+{}", object, place.function,
      matcher.file_key(place.object_name, place.function, place.path),
      matcher.line_key(side, place.object_name, place.function, place.line - place.first_line));
}

// Where a conditional branch goes if taken, and if not. Builds differ in which is which.
struct Ways {
  struct Way {
    std::string_view function;
    i64 line_offset = 0;
    u32 column = 0;

    auto operator<=>(const Way&) const = default;
  };

  Way taken;
  Way not_taken;

  static Way way_to(const symbols::Object& object, u64 address) {
    std::vector<symbols::dwarf::SourceFrame> frames;
    object.frames_at(address, frames);
    if (frames.empty() || !frames[0].line) return {};
    return {frames[0].function.name, i64{frames[0].line} - frames[0].function.first_line,
            frames[0].column};
  }

  static Ways of(const SourceBranch& branch) {
    const CodePlace& place = branch.place;
    if (branch.kind != BranchKind::kConditional || !analysis::can_decode(place.object)) return {};
    const auto instruction = analysis::instruction_at(*place.object, place.address);
    if (!instruction) return {};
    return {way_to(*place.object, instruction->target),
            way_to(*place.object, place.address + instruction->length)};
  }
};

std::string key_of(const SourceBranch& branch, Side side, const Matcher& matcher) {
  std::string key =
      fmt::format("{}\n{}\n", key_of(branch.place, side, matcher), static_cast<int>(branch.kind));
  if (branch.kind == BranchKind::kJump || branch.kind == BranchKind::kCall)
    return key + key_of(branch.targets[0].first, side, matcher);
  if (!branch.taken_rate()) return key;
  const Ways ways = Ways::of(branch);
  // If the source does not tell its ways apart, a rate can be compared only within one build.
  if (ways.taken == ways.not_taken) return key + exact_key_of(branch.place);
  for (const Ways::Way& way :
       {std::min(ways.taken, ways.not_taken), std::max(ways.taken, ways.not_taken)})
    key += fmt::format(
        "{}+{}\n", way.function,
        matcher.line_key(side, branch.place.object_name, way.function, way.line_offset));
  return key;
}

bool jumps_to_earlier_way(const SourceBranch* branch) {
  const Ways ways = Ways::of(*branch);
  return ways.taken < ways.not_taken;
}

CodeName name_of(const CodePlace& place, bool full_paths) {
  CodeName name{place.object_name, place.function, full_paths ? place.path : place.file,
                place.line};
  if (counts_from_function(place)) name.line_offset = place.line - place.first_line;
  if (!place.line)
    name.function += fmt::format("{}{:#x}", name.function.empty() ? "" : " at ", place.address);
  return name;
}

// As many as would give a range this wide, by Wilson's interval.
double trials_behind(const analysis::Estimate& share) {
  const double bound = share.value < 0.5 ? *share.high : share.low;
  return std::max(1.0, 6 * bound * (1 - bound) / std::pow(bound - share.value, 2));
}

// The entries of one branch stack often come from one loop and go the same way. So all of them
// together count as one trial, which errs towards calling a change noise.
RateChange judge(const BothSides<RecordedBranches>& sides, BothSides<analysis::Estimate> shares,
                 BothSides<u64> counts) {
  RateChange change;
  BothSides<Rate> rates;
  for (const Side side : kSides) {
    const double trials = sides[side].has_paths
                              ? trials_behind(shares[side])
                              : static_cast<double>(counts[side]) / sides[side].per_sample;
    rates[side] = {shares[side].value * trials, trials};
    change.percents[side] = 100 * shares[side].value;
  }
  const bool is_exact =
      std::ranges::all_of(shares, [](auto& share) { return share.low == share.high; });
  change.chance = is_exact ? shares[kOld].value == shares[kNew].value
                           : chance_of_rates(rates[kOld], rates[kNew]);
  return change;
}

// The counts are exact, but a branch's misses also depend on where other code happens to lie.
RateChange judge_modelled(BothSides<const SourceBranch*> branches) {
  constexpr u64 kMostTrials = 2000;
  RateChange change;
  BothSides<Rate> rates;
  for (const Side side : kSides) {
    const double share = branches[side]->mispredicted_share().value().value;
    const auto trials = static_cast<double>(std::min(branches[side]->seen(), kMostTrials));
    rates[side] = {share * trials, trials};
    change.percents[side] = 100 * share;
  }
  change.chance = chance_of_rates(rates[kOld], rates[kNew]);
  return change;
}

BranchRow compare(const SourceBranch& a, const SourceBranch& b,
                  const BothSides<RecordedBranches>& sides, bool full_paths) {
  BranchRow row{{{name_of(a.place, full_paths), name_of(b.place, full_paths)}},
                b.kind_name(),
                {a.seen(), b.seen()},
                std::max(a.evidence, b.evidence) == analysis::Evidence::kExact};
  row.is_turned = jumps_to_earlier_way(&a) != jumps_to_earlier_way(&b);
  if (a.taken_rate() && b.taken_rate())
    row.taken =
        judge(sides,
              {*a.taken_share(), row.is_turned ? b.taken_share()->of_the_rest() : *b.taken_share()},
              row.executions);
  const auto stays_in_file = [&](const auto& way) { return way.end.path == b.place.path; };
  if (row.taken && std::ranges::all_of(b.ways, stays_in_file)) {
    const auto [before, after] = row.taken->percents;
    for (const auto& [end, is_taken] : b.ways)
      row.ways.push_back({end.line, is_taken != row.is_turned
                                        ? BothSides<double>{before, after}
                                        : BothSides<double>{100 - before, 100 - after}});
  }
  if (!a.mispredicted_share() || !b.mispredicted_share() || a.is_modelled != b.is_modelled)
    return row;
  row.is_modelled = a.is_modelled;
  // The model has a verdict on every call and return, and misses most only while it is cold.
  constexpr u64 kTellingMisses = 100;
  if (row.is_modelled &&
      (row.taken || std::max(a.mispredicted.total(), b.mispredicted.total()) >= kTellingMisses))
    row.mispredicted = judge_modelled({&a, &b});
  if (!row.is_modelled && !row.is_turned)  // hardware records predictions only for the taken way
    row.mispredicted =
        judge(sides, {*a.mispredicted_share(), *b.mispredicted_share()},
              {(a.mispredicted + a.predicted).total(), (b.mispredicted + b.predicted).total()});
  return row;
}

double importance_of(const BranchRow& row) {
  double points = 0;
  for (const auto& change : {row.taken, row.mispredicted})
    if (change) points = std::max(points, std::abs(change->points()));
  return points * static_cast<double>(row.executions[kOld] + row.executions[kNew]);
}

}  // namespace

std::vector<BranchRow> compare_branches(const BothSides<RecordedBranches>& sides,
                                        const Matcher& matcher, bool full_paths) {
  std::map<std::string, BothSides<std::vector<const SourceBranch*>>> alike;
  for (const Side side : kSides)
    for (const SourceBranch& branch : sides[side].branches)
      alike[key_of(branch, side, matcher)][side].push_back(&branch);

  std::vector<BranchRow> rows;
  for (auto& [key, branches] : alike) {
    // Several of one line match by their order in it, or else by their very columns.
    const auto place_in_line = [](const SourceBranch* branch) {
      return std::pair(branch->column, jumps_to_earlier_way(branch));
    };
    for (const Side side : kSides) std::ranges::stable_sort(branches[side], {}, place_in_line);
    for (size_t i = 0; i < branches[kOld].size(); ++i) {
      const SourceBranch& before = *branches[kOld][i];
      const auto after =
          branches[kOld].size() == branches[kNew].size()
              ? branches[kNew].begin() + i
              : std::ranges::find(branches[kNew], place_in_line(&before), place_in_line);
      if (after == branches[kNew].end()) continue;
      BranchRow row = compare(before, **after, sides, full_paths);
      if (row.taken || row.mispredicted) rows.push_back(std::move(row));
    }
  }
  double tests = 0;
  for (const BranchRow& row : rows) tests += row.taken.has_value() + row.mispredicted.has_value();
  for (BranchRow& row : rows)
    for (std::optional<RateChange>* change : {&row.taken, &row.mispredicted})
      if (*change) (*change)->is_noise = is_noise((*change)->chance, tests);
  std::ranges::stable_sort(rows, {}, [](const BranchRow& row) {
    return std::pair(row.is_noise(), -importance_of(row));
  });
  return rows;
}

}  // namespace bt::diff
