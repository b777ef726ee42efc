#include "cli/warnings.h"

#include "base/error.h"
#include "base/text.h"
#include "output/figures.h"

namespace bt::cli {
namespace {

constexpr double kNotablePercent = 1;
constexpr size_t kMostObjects = 5;

}  // namespace

void warn_of_losses(const profile::Recording& recording) {
  const perfdata::Reader& reader = recording.reader();
  const profile::RecordingTotals totals = recording.totals();
  const u64 strays = reader.statistics().samples_of_unknown_events;
  const u64 samples =
      reader.statistics().records[static_cast<size_t>(perfdata::RecordType::kSample)];
  std::string damage;
  const auto add = [&](const std::string& problem) {
    damage.append(damage.empty() ? "" : "; ").append(problem);
  };
  for (const std::string& problem : reader.problems()) add(problem);
  if (totals.damaged_records) add("skipped " + counted(totals.damaged_records, "damaged record"));
  if (strays) add("skipped " + counted(strays, "sample") + " of no known event");
  if (!damage.empty() && samples <= strays + totals.damaged_records && !totals.traced_branches)
    fail("{}: {}", reader.name(), damage);
  if (!damage.empty())
    warn("{}: {}; read {}", reader.name(), damage,
         totals.traced_branches ? "the trace up to there" : counted(samples, "sample"));
  for (const auto& [code, count] : totals.gaps)
    warn("{}: {} in the trace: {}; `script --itrace=e` says where", reader.name(),
         counted(count, "gap"), trace::Gap{code}.message());

  if (totals.lost_samples)
    warn("{}: lost {} while recording ({:.1f}%); a lower -F or a larger -m helps", reader.name(),
         counted(totals.lost_samples, "sample"),
         output::percent_of(totals.lost_samples, samples + totals.lost_samples));
  if (output::percent_of(totals.late_records, samples) > kNotablePercent)
    warn("{}: {} came out of time order", reader.name(), counted(totals.late_records, "record"));
}

void warn_of_unknowns(const profile::Profile& profile) {
  u64 total = 0;
  absl::flat_hash_map<const symbols::Object*, u64> unnamed;
  for (const profile::Stack& stack : profile.stacks) {
    total += stack.weight().samples;
    u64& count = unnamed[profile.locations[stack.location()].object];
    if (!profile.frames_at(stack.location())[0].function) count += stack.weight().samples;
  }
  std::vector<std::pair<double, std::string>> findings;
  for (const auto& [object, count] : unnamed) {
    const double percent = output::percent_of(count, total);
    if (object && !object->debug_info_problem().empty())
      findings.emplace_back(0, fmt::format("{} lacks lines: {}", object->identity().path,
                                           object->debug_info_problem()));
    if (percent <= kNotablePercent) continue;
    std::string cause = object ? object->why_unnamed() : "the recording shows nothing mapped there";
    if (cause.empty()) cause = "none of its symbols covers them";
    findings.emplace_back(-percent,
                          fmt::format("{:.1f}% of the samples, in {}, have no name: {}", percent,
                                      object ? object->identity().path : "[unknown]", cause));
  }
  std::ranges::sort(findings);
  for (size_t i = 0; i < std::min(findings.size(), kMostObjects); ++i)
    warn("{}", findings[i].second);
}

}  // namespace bt::cli
