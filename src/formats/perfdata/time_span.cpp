#include "formats/perfdata/time_span.h"

#include "formats/perfdata/reader.h"

namespace bt::perfdata {

TimeSpan TimeSpan::stated_in(const Header& header) {
  ByteReader in = header.feature(Feature::kSampleTime);
  if (in.remaining() < 16) return {};
  const TimeSpan span{in.read<u64>(), in.read<u64>()};
  return span.first <= span.last && span.last < kMadeUpTimes ? span : TimeSpan();
}

TimeSpan measure_span(const std::string& path) {
  Reader reader(path);
  SpanFinder finder;
  for (Record record; reader.next(record);) finder.note(record);
  return finder.span();
}

}  // namespace bt::perfdata
