#pragma once

#include <optional>
#include <string>

#include "analysis/branches/estimate.h"
#include "profile/profile.h"

// How numbers read in every view. What is unknown reads "-".
namespace bt::text {

// What a reader of these branch figures must know, as a sentence; empty for hardware's.
std::string_view software_branches_note(const perfdata::Attr& event);

// A figure that comes from the model ends in "*".
inline constexpr std::string_view kModelledNote =
    "* marks what is modelled: a simulated branch predictor's misses, not the processor's.";
std::string marked(std::string figure, bool is_modelled);
// Where the cycles of a program that was run twice come from, as a sentence; else empty.
std::string cycles_note(const profile::Profile& profile);
// For a view that has room for predictions, of stacks that were found in software.
inline constexpr std::string_view kTwiceNote =
    "For predictions and cycles without branch hardware, record with --twice.";

// Whether its event was counted, and not sampled.
bool counts_exactly(const profile::Profile& profile);
// How far off a share may be, as a sentence, if the samples are few; else empty.
std::string few_samples_note(const profile::Profile& profile);

inline double percent_of(u64 part, u64 whole) {
  return whole ? 100.0 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

// 0.976 gives "97.6%", and one in a million "0.0001%". Only all and nothing read as 100.0% and
// 0.0%.
std::string share_text(std::optional<double> share);
std::string rounded_text(std::optional<double> value);
// These put "~" before a weak figure.
std::string share_text(const std::optional<analysis::Estimate>& share);
std::string rounded_text(const std::optional<analysis::Estimate>& mean);
// What mispredictions cost, as a share of the time. It is always modelled.
std::string cost_text(std::optional<double> share);
// These have decimals while they are small.
std::string cycles_text(const profile::Effort& effort);
std::string ipc_text(const profile::Effort& effort);
// "40.0", or a bound, as in ">31".
std::string trips_text(const std::optional<analysis::Estimate>& trips);
// One way of a branch: "25.0% -> line 12", or with the file if that is another than the branch's.
std::string way_text(const std::optional<analysis::Estimate>& share, std::string_view other_file,
                     u32 line);
// A count of executions only if every branch was recorded.
std::string_view count_title(bool is_exact);
// 8164 gives "8K".
std::string abbreviated(u64 count);

// Such as " (predicted:50.6%, abort:3, cycles:1, removed loops:12954)"; empty with nothing to say.
std::string branch_notes(const profile::BranchTally& tally);

}  // namespace bt::text
