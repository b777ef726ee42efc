#include "profile/sample_filter.h"

#include <cmath>

#include "base/text.h"

namespace bt::profile {
namespace {

bool within(const std::vector<Interval>& intervals, u64 value) {
  return intervals.empty() || std::ranges::any_of(intervals, [value](const Interval& interval) {
           return interval.first <= value && value <= interval.last;
         });
}

u64 parse_seconds(std::string_view text) {
  if (text.empty()) return 0;
  const size_t dot = std::min(text.find('.'), text.size());
  std::string fraction(text.substr(std::min(dot + 1, text.size())));
  const bool too_fine = fraction.size() > 9;
  fraction.resize(9, '0');
  const auto seconds = parse_unsigned(text.substr(0, dot));
  const auto nanoseconds = parse_unsigned(fraction);
  if (!seconds || !nanoseconds || too_fine || *seconds >= UINT64_MAX / kNanosecondsPerSecond)
    fail("--time: '{}' is not a time in seconds", text);
  return *seconds * kNanosecondsPerSecond + *nanoseconds;
}

double parse_share(std::string_view text) {
  const auto percent =
      text.ends_with('%') ? parse_double(text.substr(0, text.size() - 1)) : std::nullopt;
  if (!percent || *percent < 0 || *percent > 100) fail("--time: '{}' is not a percentage", text);
  return *percent / 100;
}

Interval parse_slice(std::string_view text, Interval whole) {
  const size_t sign = text.find_first_of("/-");
  double from = 0;
  double to = parse_share(text.substr(0, sign));
  if (sign != std::string_view::npos && text[sign] == '-') {
    from = std::exchange(to, parse_share(text.substr(sign + 1)));
  } else if (sign != std::string_view::npos) {
    const auto number = static_cast<double>(parse_unsigned(text.substr(sign + 1)).value_or(0));
    from = to * (number - 1);
    to *= number;
  }
  if (from < 0 || to > 1 + 1e-9 || from >= to)
    fail("--time: '{}' is no slice of the recording", text);
  const auto at = [&](double share) {
    return whole.first + std::llround(share * static_cast<double>(whole.last - whole.first));
  };
  return {at(from), to >= 1 ? whole.last : at(to) - 1};
}

}  // namespace

bool SampleFilter::covers_cpu(i32 cpu) const { return within(cpus, static_cast<u32>(cpu)); }

bool SampleFilter::covers_moment(const perfdata::SampleIdentity& sample) const {
  return covers_cpu(sample.cpu) && within(times, sample.time);
}

bool SampleFilter::covers_thread(const perfdata::SampleIdentity& sample,
                                 std::string_view comm) const {
  return (pids.empty() || pids.contains(sample.pid)) &&
         (tids.empty() || tids.contains(sample.tid)) && (comms.empty() || comms.contains(comm));
}

void SampleFilter::warn_of_no_match(Diagnostics& diagnostics) const {
  std::string given;
  for (const auto& [option, is_absent] : {std::pair("--comms", comms.empty()),
                                          {"--pid", pids.empty()},
                                          {"--tid", tids.empty()},
                                          {"--cpu", cpus.empty()},
                                          {"--time", times.empty()}})
    if (!is_absent) append_item(given, option, " and ");
  if (!given.empty()) diagnostics.warn("nothing that was recorded passes {}", given);
}

std::vector<Interval> parse_time_ranges(std::string_view text,
                                        const std::function<perfdata::TimeSpan()>& find_span) {
  std::vector<Interval> intervals;
  if (text.find('%') != std::string_view::npos) {
    const perfdata::TimeSpan span = find_span();
    if (span.empty())
      fail("--time: the recording does not say when it began and ended; give seconds instead");
    const Interval whole{span.first, span.last};
    for (const std::string_view slice : split(text, ","))
      intervals.push_back(parse_slice(slice, whole));
    return intervals;
  }
  for (const std::string_view range : split(text, " ")) {
    const size_t comma = std::min(range.find(','), range.size());
    const u64 first = parse_seconds(range.substr(0, comma));
    const u64 last = parse_seconds(range.substr(std::min(comma + 1, range.size())));
    if (last != 0 && last < first) fail("--time: '{}' ends before it starts", range);
    intervals.push_back({first, last ? last : UINT64_MAX});
  }
  return intervals;
}

}  // namespace bt::profile
