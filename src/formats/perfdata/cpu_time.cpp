#include "formats/perfdata/cpu_time.h"

#include <fmt/format.h>

#include <algorithm>

namespace bt::perfdata {
namespace {

constexpr u64 kUpdateKind = 0x62740001;  // perf's own count from 0
constexpr u64 kMillisecond = 1'000'000;
constexpr u64 kSecond = 1000 * kMillisecond;
// The kernel divides CPU time between the levels by its ticks, of up to 10 ms.
constexpr u64 kLeastKnownTime = 30 * kMillisecond;
constexpr double kNotablePercent = 5;

constexpr const char* kHowToSampleKernel =
    "record as root or with CAP_PERFMON, or set kernel.perf_event_paranoid to 1";

}  // namespace

std::optional<CpuTime> CpuTime::parse(const Record& record) {
  ByteReader in = record.body();
  if (record.type() != RecordType::kEventUpdate || in.read<u64>() != kUpdateKind) return {};
  in.skip(8);
  return CpuTime{in.read<u64>(), in.read<u64>(), in.read<u64>() != 0};
}

void CpuTime::append_to(ByteWriter& out, u64 event_id) const {
  out.begin_record(RecordType::kEventUpdate).put<u64>(kUpdateKind).put<u64>(event_id);
  out.put<u64>(user).put<u64>(system).put<u64>(kernel_was_denied).end_record();
}

std::optional<double> CpuTime::notable_missing_percent() const {
  if (!kernel_was_denied || system < kLeastKnownTime) return std::nullopt;
  const double percent = 100 / (1 + static_cast<double>(user) / static_cast<double>(system));
  return percent > kNotablePercent ? std::optional(percent) : std::nullopt;
}

Shortfall explain_missing_kernel_time(double percent) {
  return {fmt::format("{:.0f}% of the CPU time is missing: it was spent in the kernel, which this "
                      "user may not sample",
                      percent),
          kHowToSampleKernel};
}

Shortfall explain_no_samples(const Event& event, const std::optional<CpuTime>& time) {
  const Attr& attr = event.attr;
  const auto because = [](std::string_view cause, std::string cure) {
    return Shortfall{fmt::format("there are no samples: {}", cause), std::move(cure)};
  };
  if (!time) {
    return because(fmt::format("nothing that was watched ran for a whole period of {}", event.name),
                   "record for longer, while the program is busy, or with a higher -F");
  }
  const u64 period = attr.is(AttrFlag::kFrequency) ? kSecond / std::max<u64>(attr.sample_period, 1)
                     : attr.is_clock()             ? attr.sample_period
                                                   : 0;
  if (const u64 used = time->user + time->system; used < std::max(period, kLeastKnownTime)) {
    return because(fmt::format("the program was idle or brief, and used under {} ms of CPU time",
                               used / (10 * kMillisecond) * 10 + 10),
                   "record for longer, while it is busy, or with a higher -F");
  }
  if (attr.is(AttrFlag::kExcludeKernel) && time->user < kLeastKnownTime)
    return because("the program ran in the kernel, which was not sampled",
                   time->kernel_was_denied ? kHowToSampleKernel : "leave out :u");
  return because(fmt::format("the program ran, but no thread got to a period of {}", event.name),
                 "record with a higher -F or a lower -c, or with -e cpu-clock");
}

}  // namespace bt::perfdata
