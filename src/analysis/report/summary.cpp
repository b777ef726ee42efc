#include "analysis/report/summary.h"

#include "binary/symbols/object.h"

namespace bt::analysis {
namespace {

// Adds up weights by line.
class PlaceSums {
 public:
  explicit PlaceSums(const profile::Profile& profile) : profile_(profile) {}

  void add(const profile::Frame& frame, profile::TextId blocked_in, const profile::Weight& weight) {
    Sum& sum = sums_[{frame.function, profile_.places[frame.location].object,
                      frame.line ? frame.path : 0, frame.line, blocked_in}];
    if (!sum.frame || is_better_example(profile_, frame, *sum.frame)) sum.frame = &frame;
    sum.blocked_in = blocked_in;
    sum.weight += weight;
  }

  std::vector<CostlyPlace> heaviest() const {
    std::vector<Sum> sums;
    sums.reserve(sums_.size());
    for (const auto& [key, sum] : sums_) sums.push_back(sum);
    const auto rank = [this](const Sum& sum) {
      const auto text = [this](profile::TextId id) { return std::string_view(profile_.texts[id]); };
      return std::tuple(~sum.weight.period, text(sum.frame->label()), text(sum.frame->path),
                        sum.frame->line, text(profile_.places[sum.frame->location].object),
                        text(sum.blocked_in));
    };
    const size_t count = std::min(sums.size(), kSummaryRows);
    std::ranges::partial_sort(sums, sums.begin() + count, {}, rank);
    std::vector<CostlyPlace> places;
    for (const Sum& sum : std::span(sums).first(count))
      places.push_back(
          {code_place_of(profile_, *sum.frame), sum.weight, profile_.texts[sum.blocked_in]});
    return places;
  }

 private:
  struct Sum {
    const profile::Frame* frame = nullptr;
    profile::TextId blocked_in = 0;
    profile::Weight weight;
  };

  const profile::Profile& profile_;
  absl::flat_hash_map<std::tuple<const profile::Function*, u32, u32, u32, u32>, Sum> sums_;
};

bool is_of_the_system(const profile::Profile& profile, const profile::Frame& frame) {
  const symbols::Object* object = profile.locations[frame.location].object;
  if (!object || object->identity().in_kernel()) return true;
  const std::string_view binary = object->identity().path;
  return binary.starts_with("/usr/lib") || binary.starts_with("/lib") ||
         profile.texts[frame.path].starts_with("/usr/include/");
}

void add_wait(const profile::Profile& waits, const profile::Stack& stack, PlaceSums& sums) {
  profile::TextId called = 0;
  for (const u32 location : stack.locations()) {
    for (const profile::Frame& frame : waits.frames_at(location)) {
      if (!frame.function) continue;
      if (!is_of_the_system(waits, frame)) return sums.add(frame, called, stack.weight());
      called = frame.name();
    }
  }
  sums.add(waits.frames[waits.frame_at(stack.location())], 0, stack.weight());
}

}  // namespace

std::vector<CostlyPlace> hottest_lines(const profile::Profile& profile) {
  PlaceSums sums(profile);
  for (const profile::Stack& stack : profile.stacks)
    sums.add(profile.frames[profile.frame_at(stack.location())], 0, stack.weight());
  return sums.heaviest();
}

std::vector<CostlyPlace> longest_waits(const profile::Profile& waits) {
  PlaceSums sums(waits);
  for (const profile::Stack& stack : waits.stacks) add_wait(waits, stack, sums);
  return sums.heaviest();
}

BranchesToFix branches_to_fix(std::span<const SourceBranch> branches) {
  using enum BranchesToFix::Basis;
  // Beside the worst branch, one that does a hundredth of its harm is not worth fixing.
  constexpr double kLeastOfWorst = 0.01;
  BranchesToFix chosen;
  for (const SourceBranch& branch : branches)
    chosen.basis = std::min(chosen.basis, branch.miss_cycles            ? kCost
                                          : branch.mispredicted_share() ? kMispredicts
                                                                        : kRarerWay);
  const auto harm = [&](size_t row) -> double {
    const SourceBranch& branch = branches[row];
    if (chosen.basis == kCost) return branch.miss_cycles.value_or(0);
    if (chosen.basis == kMispredicts) return static_cast<double>(branch.mispredicted.total());
    const std::optional<Estimate> rate = branch.taken_rate();
    return rate ? std::min(rate->value, 1 - rate->value) * static_cast<double>(branch.seen()) : 0;
  };
  std::vector<std::pair<double, size_t>> ranked;
  ranked.reserve(branches.size());
  for (size_t row = 0; row < branches.size(); ++row) ranked.emplace_back(-harm(row), row);
  std::ranges::sort(ranked);
  for (const auto& [less, row] : ranked)
    if (chosen.rows.size() < kSummaryRows && less < 0 && less <= kLeastOfWorst * ranked[0].first)
      chosen.rows.push_back(row);
  return chosen;
}

std::optional<u32> event_of_waits(const profile::Profile& profile) {
  for (const perfdata::Event& event : profile.events)
    if (event.attr.is_off_cpu && profile.totals[event.index].samples) return event.index;
  return std::nullopt;
}

}  // namespace bt::analysis
