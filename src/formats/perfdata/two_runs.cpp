#include "formats/perfdata/two_runs.h"

#include "formats/perfdata/intel_pt.h"

namespace bt::perfdata {
namespace {

constexpr u64 kTwoRunsKind = 0x62740010;

}  // namespace

std::optional<TwoRuns> TwoRuns::parse(const Record& record) {
  ByteReader in = record.body();
  if (record.type() != RecordType::kEventUpdate || in.read<u64>() != kTwoRunsKind) return {};
  in.skip(8);
  TwoRuns facts;
  for (Run& run : facts.runs) run = {in.read<u64>(), in.read<u64>()};
  facts.hertz = in.read<u64>();
  facts.misprediction_cycles = in.read<u64>();
  return facts;
}

void TwoRuns::append_to(ByteWriter& out, u64 event_id) const {
  out.begin_record(RecordType::kEventUpdate).put<u64>(kTwoRunsKind).put<u64>(event_id);
  for (const Run& run : runs) out.put<u64>(run.status).put<u64>(run.user_time);
  out.put<u64>(hertz).put<u64>(misprediction_cycles).end_record();
}

bool has_two_runs(const Header& header) {
  return header.events.size() > 1 && header.events.back().name == intel_pt::kSoftwareEventName &&
         !header.any_event(&Attr::is_exact_count);
}

}  // namespace bt::perfdata
