#include "profile/collect/same_work.h"

#include <cmath>

namespace bt::profile {
namespace {

constexpr double kMostStrayShare = 0.02;
constexpr double kWidestProcessor = 10;  // instructions per cycle
// Below this, the kernel's ticks and a program's start hide what its time says.
constexpr double kTellingSeconds = 0.2;
// The translator slows a program that takes a branch this often, in cycles, by more than so much.
constexpr double kDenseBranches = 30;
constexpr double kLeastSlowdown = 1.25;
// No host makes a program faster than this by being calmer.
constexpr double kBestLuck = 0.5;

std::string difference_of(const perfdata::TwoRuns& facts, const Overlay& overlay) {
  const auto& [first, second] = facts.runs;
  if (first.status != second.status)
    return fmt::format("the first ended with status {}, the second with {}", first.status,
                       second.status);
  const auto samples = static_cast<double>(overlay.samples);
  if (const auto stray = static_cast<double>(overlay.stray_samples);
      stray > kMostStrayShare * samples + 2)
    return fmt::format("{:.0f}% of the first one's time went to code that the second never ran",
                       100 * stray / samples);
  const double most_cycles = (samples + 4 * std::sqrt(samples) + 16) * overlay.cycles_per_sample;
  if (overlay.samples && static_cast<double>(overlay.instructions) > kWidestProcessor * most_cycles)
    return "the second ran more instructions than the first had time for";

  const double alone = static_cast<double>(first.user_time) / 1e9;
  const double traced = static_cast<double>(second.user_time) / 1e9;
  if (alone < kTellingSeconds) return "";
  if (traced < kBestLuck * alone)
    return fmt::format("the first took {:.2f} s, and the second only {:.2f} s although traced",
                       alone, traced);
  const bool is_dense = static_cast<double>(overlay.taken_branches) * kDenseBranches >
                        samples * overlay.cycles_per_sample;
  if (overlay.watches_clock && is_dense && traced < kLeastSlowdown * alone)
    return "the program watches the clock and took no longer when traced, so it seems to run for a "
           "set time";
  return "";
}

}  // namespace

std::string why_not_same_work(const stream::RecordingTotals& totals, const Overlay& overlay) {
  if (!totals.two_runs || !totals.gaps.empty() || totals.damaged_records)
    return "the second run's trace is incomplete";
  if (static_cast<double>(totals.lost_samples) >
      kMostStrayShare * static_cast<double>(overlay.samples))
    return "samples of the first run were lost";
  const std::string difference = difference_of(*totals.two_runs, overlay);
  return difference.empty() ? "" : "the two runs did different work: " + difference;
}

}  // namespace bt::profile
