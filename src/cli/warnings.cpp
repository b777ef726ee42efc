#include "cli/warnings.h"

#include "base/error.h"
#include "doctor/diagnose.h"
#include "output/figures.h"

namespace bt::cli {
namespace {

constexpr double kNotablePercent = 1;

}  // namespace

void warn_of_losses(const profile::Recording& recording) {
  const perfdata::Reader& reader = recording.reader();
  const profile::RecordingTotals totals = recording.totals();
  const u64 samples =
      reader.statistics().records[static_cast<size_t>(perfdata::RecordType::kSample)];
  const u64 skipped = reader.statistics().samples_of_unknown_events + totals.damaged_records;
  for (const doctor::Finding& finding : doctor::check_losses(recording)) {
    if (finding.kind == doctor::Finding::Kind::kDamaged) {
      const std::string damage = finding.problem.substr(finding.problem.find(": ") + 2);
      if (totals.traced_branches) {
        warn("{}: {}; read the trace up to there", reader.name(), damage);
        continue;
      }
      if (samples <= skipped) fail("{}: {}", reader.name(), damage);
      const u64 unread = reader.estimate_unread_samples();
      warn("{}: {}; read {}{}", reader.name(), damage, counted(samples, "sample"),
           unread ? fmt::format(", and about {} more could not be saved", unread) : "");
    } else if (finding.kind == doctor::Finding::Kind::kLost) {
      warn("{}: lost {} while recording ({:.1f}%); a lower -F or a larger -m helps", reader.name(),
           counted(finding.samples, "sample"), finding.percent);
    } else if (finding.samples == 0 && finding.percent > 0) {
      warn("{}: {}; {}", reader.name(), finding.problem, finding.cure);
    } else if (finding.percent > kNotablePercent) {
      warn("{}: {}", reader.name(), finding.sentence());
    }
  }
  for (const auto& [code, count] : totals.gaps)
    warn("{}: {} in the trace: {}; `script --itrace=e` says where", reader.name(),
         counted(count, "gap"), trace::Gap{code}.message());
  if (output::percent_of(totals.late_records, samples) > kNotablePercent)
    warn("{}: {} came out of time order", reader.name(), counted(totals.late_records, "record"));
}

void warn_of_unknowns(const profile::Profile& profile) {
  std::vector<doctor::Finding> findings = doctor::diagnose(profile);
  std::erase_if(findings, [](const doctor::Finding& finding) {
    return finding.is_loss() || finding.is_minor || finding.percent <= kNotablePercent;
  });
  if (findings.empty()) return;
  const size_t others = findings.size() - 1;
  warn("{}; `backtrail doctor` has the cure{}", findings[0].sentence(),
       others ? ", and " + counted(others, "more problem") : "");
}

void warn_of_samples_not_mine(const profile::Profile& profile, const analysis::IsMine& is_mine) {
  if (!is_mine) return;
  const analysis::StackFrames frames(profile, is_mine);
  u64 total = 0;
  u64 foreign = 0;
  for (const profile::Stack& stack : profile.stacks) {
    total += stack.weight().samples;
    if (!frames.is_mine(frames.charged(stack))) foreign += stack.weight().samples;
  }
  if (foreign == total)
    warn("--mine: no frame's source is under that path; -s srcfile --full-source-path lists them");
  else if (const double percent = output::percent_of(foreign, total); percent > kNotablePercent)
    warn(
        "--mine: {:.1f}% of the samples have no frame under that path, and stay where they fell; "
        "recording with --call-graph dwarf finds more callers",
        percent);
}

}  // namespace bt::cli
