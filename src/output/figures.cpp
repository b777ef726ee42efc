#include "output/figures.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace bt::output {

std::string share_text(std::optional<double> share) {
  if (!share) return "-";
  const bool is_exact = *share == 0 || *share >= 1;
  return fmt::format("{:.1f}%", is_exact ? 100 * *share : std::clamp(100 * *share, 0.1, 99.9));
}

std::string rounded_text(std::optional<double> value) {
  return value ? std::to_string(std::llround(*value)) : "-";
}

std::string abbreviated(u64 count) {
  char unit = ' ';
  for (const char larger : {'K', 'M', 'G'}) {
    if (count <= 1000) break;
    count /= 1000;
    unit = larger;
  }
  return std::to_string(count) + unit;
}

std::string branch_notes(const profile::BranchTally& tally) {
  std::string notes;
  const auto add = [&](std::string_view name, const std::string& value) {
    notes.append(notes.empty() ? " (" : ", ").append(name).append(":").append(value);
  };
  if (tally.mispredicted) add("predicted", share_text(tally.predicted_share()));
  if (tally.aborts) add("abort", std::to_string(tally.aborts));
  if (tally.timed) add("cycles", rounded_text(tally.mean_cycles()));
  if (tally.removed_loops) add("removed loops", std::to_string(tally.removed_loops));
  if (tally.timed_iterations) add("cycles/iteration", rounded_text(tally.cycles_per_iteration()));
  return notes.empty() ? notes : notes + ")";
}

}  // namespace bt::output
