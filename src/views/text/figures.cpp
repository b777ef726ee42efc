#include "views/text/figures.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace bt::text {

std::string share_text(std::optional<double> share) {
  if (!share) return "-";
  // A rare outcome keeps its first digit.
  const double rarer = 100 * std::min(*share, 1 - *share);
  const int decimals =
      rarer > 0 && rarer < 0.095 ? static_cast<int>(-std::floor(std::log10(rarer / 0.95))) : 1;
  return fmt::format("{:.{}f}%", 100 * *share, std::min(decimals, 12));
}

std::string rounded_text(std::optional<double> value) {
  return value ? std::to_string(std::llround(*value)) : "-";
}

std::string share_text(const std::optional<analysis::Estimate>& share) {
  return share ? (share->is_weak ? "~" : "") + share_text(std::optional(share->value)) : "-";
}

std::string rounded_text(const std::optional<analysis::Estimate>& mean) {
  return mean ? (mean->is_weak ? "~" : "") + rounded_text(std::optional(mean->value)) : "-";
}

std::string cost_text(std::optional<double> share) {
  return share ? marked(fmt::format("{:.1f}%", 100 * *share), true) : "-";
}

bool counts_exactly(const profile::Profile& profile) {
  const perfdata::Attr& event = profile.event().attr;
  return event.is_exact_count() ||
         (event.is_from_trace && profile.total().samples == profile.total().period);
}

std::string few_samples_note(const profile::Profile& profile) {
  constexpr u64 kEnoughSamples = 1000;
  const u64 samples = profile.total().samples;
  if (!samples || samples >= kEnoughSamples || counts_exactly(profile) ||
      profile.event().attr.is_off_cpu)
    return "";
  // Two standard errors of a share of a half, which has the widest.
  return fmt::format("With {}, a share may be off by {:.0f} points. Record for longer.",
                     counted(samples, "sample"), 100 / std::sqrt(static_cast<double>(samples)));
}

std::string cycles_text(const profile::Effort& effort) {
  const std::optional<double> cycles = effort.cycles_each();
  if (!cycles) return "-";
  return fmt::format("{}{:.{}f}", effort.is_weak() ? "~" : "", *cycles, *cycles < 9.95 ? 1 : 0);
}

std::string ipc_text(const profile::Effort& effort) {
  const std::optional<double> rate = effort.instructions_per_cycle();
  return rate ? fmt::format("{}{:.2f}", effort.is_weak() ? "~" : "", *rate) : "-";
}

std::string marked(std::string figure, bool is_modelled) {
  if (is_modelled && figure != "-") figure += '*';
  return figure;
}

std::string cycles_note(const profile::Profile& profile) {
  if (profile.efforts.empty()) return "";
  const bool is_time =
      profile.events[profile.contexts[profile.efforts[0].context].event].attr.is_clock();
  return fmt::format(
      "Cycles are means: the first run's {} over the second run's executions.",
      !is_time ? "cycles"
      : profile.inputs.size() > 1
          ? "time"
          : fmt::format("time, at {:.2f} GHz,", profile.inputs[0].clock.value().gigahertz));
}

// Every loop is above 1 or so, and a bound that low would look like a finding.
std::string trips_text(const std::optional<analysis::Estimate>& trips) {
  if (trips && !trips->is_bound)
    return fmt::format("{}{:.1f}", trips->is_weak ? "~" : "", trips->value);
  return trips && trips->low >= 2 ? fmt::format(">{:.0f}", std::floor(trips->low)) : "-";
}

std::string way_text(const std::optional<analysis::Estimate>& share, std::string_view other_file,
                     u32 line) {
  return fmt::format("{} -> {}{}{}", share_text(share), other_file,
                     other_file.empty() ? "line " : ":", line);
}

std::string_view count_title(bool is_exact) { return is_exact ? "Executions" : "Seen"; }

std::string_view software_branches_note(const perfdata::Attr& event) {
  if (event.has_paths())
    return "Branches were found in software. Their counts are time-weighted: not execution counts.";
  if (!event.has_software_branches()) return "";
  return "Branches were found in software, and these samples lie at the end of their stacks: cost "
         "is misplaced, and counts are time-weighted. Record again.";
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
  if (tally.mispredicted)
    add("predicted", marked(share_text(tally.predicted_share()), tally.modelled));
  if (tally.passed_mispredicted)
    add("missed on the way",
        marked(share_text(profile::ratio(tally.passed_mispredicted, tally.executions)), true));
  if (tally.aborts) add("abort", std::to_string(tally.aborts));
  if (tally.timed) add("cycles", rounded_text(tally.mean_cycles()));
  if (tally.removed_loops) add("removed loops", std::to_string(tally.removed_loops));
  if (tally.timed_iterations) add("cycles/iteration", rounded_text(tally.cycles_per_iteration()));
  return notes.empty() ? notes : notes + ")";
}

}  // namespace bt::text
