#include "profile/finding.h"

#include <fmt/format.h>

#include "replay/stream/recording.h"
#include "replay/trace/path.h"

namespace bt::profile {

std::string_view Finding::kind_name() const {
  static constexpr std::string_view kNames[] = {"damaged",         "lost",
                                                "no-samples",      "kernel-time",
                                                "left-out",        "throttled",
                                                "missing",         "other-build",
                                                "stripped",        "unmapped",
                                                "uncovered",       "reused-addresses",
                                                "bad-debug-info",  "no-lines",
                                                "cut-by-copy",     "cut-by-depth",
                                                "untouched-stack", "signal-stack",
                                                "switched-stack",  "no-register",
                                                "unseen-waits",    "no-deferred-frames",
                                                "no-unwind-rule",  "no-frame-pointers",
                                                "skipped-callers", "hybrid"};
  static_assert(std::size(kNames) == static_cast<size_t>(Kind::kHybrid) + 1);
  return kNames[static_cast<size_t>(kind)];
}

std::string Finding::sentence() const {
  if (samples == 0) return problem;
  if (percent < 0.05) return "under 0.1% of the samples " + problem;
  return fmt::format("{:.1f}% of the samples {}", percent, problem);
}

// Samples that are not in the recording.
namespace {

std::string damage_of(const stream::Recording& recording) {
  std::string damage;
  for (const std::string& problem : recording.reader().problems())
    append_item(damage, problem, "; ");
  if (const u64 records = recording.totals().damaged_records)
    append_item(damage, "skipped " + counted(records, "damaged record"), "; ");
  if (const u64 strays = recording.reader().statistics().samples_of_unknown_events)
    append_item(damage, "skipped " + counted(strays, "sample") + " of no known event", "; ");
  return damage;
}

}  // namespace

std::vector<Finding> check_losses(const stream::Recording& recording) {
  const perfdata::Reader& reader = recording.reader();
  const perfdata::ReadStatistics& statistics = reader.statistics();
  const stream::RecordingTotals totals = recording.totals();
  const u64 read = statistics.records[static_cast<size_t>(perfdata::RecordType::kSample)];
  std::vector<Finding> findings;
  const auto add = [&](Finding::Kind kind, u64 missing, u64 present, std::string problem,
                       std::string cure) {
    const double all = static_cast<double>(missing) + static_cast<double>(present);
    findings.push_back({kind, missing, missing ? 100 * static_cast<double>(missing) / all : 0, "",
                        std::move(problem), std::move(cure)});
  };

  if (const std::string damage = damage_of(recording); !damage.empty()) {
    const u64 skipped =
        std::min(read, totals.damaged_records + statistics.samples_of_unknown_events);
    const u64 missing = skipped + reader.estimate_unread_samples();
    add(Finding::Kind::kDamaged, missing, read - skipped,
        (missing ? "could not be read from the file: " : "the file is incomplete: ") + damage,
        "copy it again, or record again; end a recording with Ctrl-C, not with SIGKILL");
  }
  if (totals.lost_samples)
    add(Finding::Kind::kLost, totals.lost_samples, read, "were lost while recording",
        "record with a lower -F, or with larger buffers (-m)");
  const auto add_shortfall = [&](Finding::Kind kind, double percent,
                                 perfdata::Shortfall shortfall) {
    findings.push_back(
        {kind, 0, percent, "", std::move(shortfall.problem), std::move(shortfall.cure)});
  };
  const bool has_trace = statistics.records[static_cast<size_t>(perfdata::RecordType::kAuxtrace)];
  if (read == 0 && findings.empty() && !has_trace) {
    add_shortfall(Finding::Kind::kNoSamples, 100,
                  perfdata::explain_no_samples(reader.header().events[0], totals.cpu_time));
  } else if (const auto missing =
                 totals.cpu_time.value_or(perfdata::CpuTime()).notable_missing_percent()) {
    add_shortfall(Finding::Kind::kKernelTime, *missing,
                  perfdata::explain_missing_kernel_time(*missing));
  }
  if (const perfdata::Throttling& throttling = recording.throttling(); throttling.count())
    add(Finding::Kind::kThrottled, throttling.missed_samples(), read,
        fmt::format("(an estimate) were not taken: the kernel throttled sampling {}",
                    counted(throttling.count(), "time")),
        "record with a lower -F, or raise kernel.perf_event_max_sample_rate");
  for (auto& [problem, cure] : recording.omissions().list(reader))
    add(Finding::Kind::kLeftOut, 0, 0, std::move(problem), std::move(cure));
  return findings;
}

void warn_of_losses(const stream::Recording& recording, Diagnostics& diagnostics) {
  const perfdata::Reader& reader = recording.reader();
  const stream::RecordingTotals totals = recording.totals();
  const u64 samples =
      reader.statistics().records[static_cast<size_t>(perfdata::RecordType::kSample)];
  const u64 skipped = reader.statistics().samples_of_unknown_events + totals.damaged_records;
  const auto warn = [&](const std::string& text) {
    diagnostics.add(Diagnostic::Kind::kFinding, reader.name() + ": " + text);
  };
  for (const Finding& finding : check_losses(recording)) {
    if (finding.kind == Finding::Kind::kDamaged) {
      const std::string damage = damage_of(recording);
      if (totals.traced_branches) {
        warn(fmt::format("{}; read the trace up to there", damage));
        continue;
      }
      if (samples <= skipped) fail("{}: {}", reader.name(), damage);
      const u64 unread = reader.estimate_unread_samples();
      warn(
          fmt::format("{}; read {}{}", damage, counted(samples, "sample"),
                      unread ? fmt::format(", and about {} more could not be saved", unread) : ""));
    } else if (finding.kind == Finding::Kind::kLost) {
      warn(fmt::format("lost {} while recording ({:.1f}%); a lower -F or a larger -m helps",
                       counted(finding.samples, "sample"), finding.percent));
    } else if (finding.kind == Finding::Kind::kLeftOut ||
               (finding.samples == 0 && finding.percent > 0)) {
      warn(fmt::format("{}; {}", finding.problem, finding.cure));
    } else if (finding.percent > Finding::kNotablePercent) {
      warn(finding.sentence());
    }
  }
  for (const std::string& path : recording.machine().objects().misread())
    warn(fmt::format(
        "the build id of {} came after its samples, and is not that of the file that was read; "
        "what was printed or unwound from that file by then may be wrong",
        path));
  for (const auto& [code, count] : totals.gaps)
    warn(fmt::format("{} in the trace: {}; `script --itrace=e` says where", counted(count, "gap"),
                     trace::Gap{code}.message()));
  if (samples && 100 * totals.late_records > Finding::kNotablePercent * samples)
    warn(fmt::format("{} came out of time order", counted(totals.late_records, "record")));
}

}  // namespace bt::profile
