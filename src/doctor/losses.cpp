// Samples that are not in the recording, or not in one table.
#include <map>

#include "base/error.h"
#include "doctor/diagnose.h"
#include "profile/profile.h"
#include "profile/recording.h"

namespace bt::doctor {
namespace {

using Kind = Finding::Kind;

void append(std::string& list, std::string_view separator, std::string_view item) {
  list.append(list.empty() ? "" : separator).append(item);
}

// "cpu_atom/cycles/P" gives "cycles"; any other event gives nothing.
std::string_view hybrid_event_name(std::string_view name) {
  for (const std::string_view prefix :
       {"cpu_core/", "cpu_atom/", "cpu_lowpower/", "armv8_", "armv9_", "apple_"}) {
    if (!name.starts_with(prefix) || name.find('/') == name.npos) continue;
    name.remove_prefix(name.find('/') + 1);
    return name.substr(0, name.find('/'));
  }
  return "";
}

}  // namespace

std::vector<Finding> check_losses(const profile::Recording& recording) {
  const perfdata::Reader& reader = recording.reader();
  const perfdata::ReadStatistics& statistics = reader.statistics();
  const profile::RecordingTotals totals = recording.totals();
  const u64 read = statistics.records[static_cast<size_t>(perfdata::RecordType::kSample)];
  std::vector<Finding> findings;
  const auto add = [&](Kind kind, u64 missing, u64 present, std::string problem, std::string cure) {
    const double all = static_cast<double>(missing) + static_cast<double>(present);
    findings.push_back({kind, missing, missing ? 100 * static_cast<double>(missing) / all : 0, "",
                        std::move(problem), std::move(cure)});
  };

  std::string damage;
  for (const std::string& problem : reader.problems()) append(damage, "; ", problem);
  if (totals.damaged_records)
    append(damage, "; ", "skipped " + counted(totals.damaged_records, "damaged record"));
  if (const u64 strays = statistics.samples_of_unknown_events)
    append(damage, "; ", "skipped " + counted(strays, "sample") + " of no known event");
  if (!damage.empty()) {
    const u64 skipped =
        std::min(read, totals.damaged_records + statistics.samples_of_unknown_events);
    const u64 missing = skipped + reader.estimate_unread_samples();
    add(Kind::kDamaged, missing, read - skipped,
        (missing ? "could not be read from the file: " : "the file is incomplete: ") + damage,
        "copy it again, or record again; end a recording with Ctrl-C, not with SIGKILL");
  }
  if (totals.lost_samples)
    add(Kind::kLost, totals.lost_samples, read, "were lost while recording",
        "record with a lower -F, or with larger buffers (-m)");
  const auto add_shortfall = [&](Kind kind, double percent, perfdata::Shortfall shortfall) {
    findings.push_back(
        {kind, 0, percent, "", std::move(shortfall.problem), std::move(shortfall.cure)});
  };
  const bool has_trace = statistics.records[static_cast<size_t>(perfdata::RecordType::kAuxtrace)];
  if (read == 0 && findings.empty() && !has_trace) {
    add_shortfall(Kind::kNoSamples, 100,
                  perfdata::explain_no_samples(reader.header().events[0], totals.cpu_time));
  } else if (const auto missing =
                 totals.cpu_time.value_or(perfdata::CpuTime()).notable_missing_percent()) {
    add_shortfall(Kind::kKernelTime, *missing, perfdata::explain_missing_kernel_time(*missing));
  }
  if (const perfdata::Throttling& throttling = recording.throttling(); throttling.count())
    add(Kind::kThrottled, throttling.missed_samples(), read,
        fmt::format("(an estimate) were not taken: the kernel throttled sampling {}",
                    counted(throttling.count(), "time")),
        "record with a lower -F, or raise kernel.perf_event_max_sample_rate");
  return findings;
}

void check_hybrid(const profile::Profile& profile, std::vector<Finding>& findings) {
  if (!profile.recording) return;
  std::vector<u64> samples(profile.totals.size());
  for (const profile::Stack& stack : profile.stacks)
    samples[profile.contexts[stack.context()].event] += stack.weight().samples;
  struct Split {
    u64 all = 0;
    u64 most = 0;
    std::string events;
  };
  std::map<std::string_view, Split> splits;
  for (const perfdata::Event& event : profile.recording->header().events) {
    const std::string_view name = hybrid_event_name(event.name);
    if (name.empty() || event.index >= samples.size()) continue;
    Split& split = splits[name];
    split.all += samples[event.index];
    split.most = std::max(split.most, samples[event.index]);
    append(split.events, " and ", event.name);
  }
  for (const auto& [name, split] : splits)
    if (split.all > split.most)
      findings.push_back(
          {Kind::kHybrid, split.all - split.most, 0, "",
           fmt::format("are in a table of their own: {} is split over kinds of core, as {}", name,
                       split.events),
           "see them side by side with `report --group`, pin the program to one kind of core with "
           "taskset, or record with -e cpu-clock"});
}

}  // namespace bt::doctor
