#pragma once

#include <optional>
#include <string>

#include "profile/branch_tally.h"

// How numbers read in every view. What is unknown reads "-".
namespace bt::output {

inline constexpr std::string_view kSoftwareBranchesNote =
    "# Branch stacks were made in software, and are time-weighted: not execution counts.\n";

inline double percent_of(u64 part, u64 whole) {
  return whole ? 100.0 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

// 0.976 gives "97.6%". Only all and nothing read as 100.0% and 0.0%.
std::string share_text(std::optional<double> share);
std::string rounded_text(std::optional<double> value);
// 8164 gives "8K".
std::string abbreviated(u64 count);

// Such as " (predicted:50.6%, abort:3, cycles:1, removed loops:12954)"; empty with nothing to say.
std::string branch_notes(const profile::BranchTally& tally);

}  // namespace bt::output
