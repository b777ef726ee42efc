#include "formats/perfdata/omissions.h"

#include <bit>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace bt::perfdata {
namespace {

u64 count_of(const Reader& reader, RecordType type) {
  return reader.statistics().records[static_cast<size_t>(type)];
}

void add_unknown_bits(const Attr& attr, std::set<std::string>& unknown) {
  const auto add = [&](std::string_view what, u64 bits, u64 last_known) {
    for (bits &= ~(2 * last_known - 1); bits; bits &= bits - 1)
      unknown.insert(fmt::format("bit {} of {}", std::countr_zero(bits), what));
  };
  add("sample_type", attr.sample_type, field::kWeightStruct);
  add("an event's flags", attr.flags, u64{1} << static_cast<int>(AttrFlag::kLastKnown));
  if (attr.samples(field::kRead)) add("read_format", attr.read_format, read_format::kLost);
  if (attr.samples(field::kBranchStack))
    add("branch_sample_type", attr.branch_sample_type, branch_filter::kCounters);
  if (attr.uses_later_fields) unknown.insert("an event's fields after config4");
}

std::string unknown_parts(const Reader& reader) {
  std::set<std::string> unknown;
  for (const Event& event : reader.header().events) add_unknown_bits(event.attr, unknown);
  // A pipe ends its features with an empty one of the next free number.
  for (const auto& [feature, content] : reader.header().features)
    if (feature > Feature::kLastKnown && !content.empty())
      unknown.insert(fmt::format("feature {}", static_cast<u32>(feature)));
  for (u32 type = 0; type < reader.statistics().records.size(); ++type)
    if (const u64 count = count_of(reader, RecordType{type});
        count && record_type_name(RecordType{type}).empty())
      unknown.insert(counted(count, "record") +
                     (type ? fmt::format(" of type {}", type) : " of type 0 or above 255"));
  std::string text;
  for (const std::string& part : unknown) append_item(text, part);
  return text;
}

}  // namespace

void Omissions::note(const Record& record) {
  constexpr u64 kPartial = 4;
  if (record.type() == RecordType::kMmap || record.type() == RecordType::kMmap2)
    cut_mapping_lists_ += (record.misc & misc::kMmapListCut) != 0;
  if (record.type() == RecordType::kAux)
    partial_trace_pieces_ += (record.body().skip(16).read<u64>() & kPartial) != 0;
}

std::vector<Omissions::Omission> Omissions::list(const Reader& reader) const {
  const Header& header = reader.header();
  const auto any_event = [&](const auto& holds) {
    return std::ranges::any_of(header.events, holds, &Event::attr);
  };
  std::vector<Omission> found;
  if (const std::string unknown = unknown_parts(reader); !unknown.empty())
    found.push_back({"what this version does not know is left out: " + unknown,
                     "check the figures against the tool that recorded it"});
  if (any_event([](const Attr& attr) { return attr.samples(field::kAux); }))
    found.push_back({"the pieces of trace inside its samples (--aux-sample) are not decoded",
                     "have `perf inject --itrace` decode them"});
  if (any_event([](const Attr& attr) { return attr.is(AttrFlag::kAuxOutput); }))
    found.push_back({"the samples inside its trace (aux-output) are left out",
                     "have `perf inject --itrace=o` extract them"});
  if (cut_mapping_lists_)
    found.push_back({fmt::format("the recorder gave up {} on listing what a process had mapped",
                                 counted(cut_mapping_lists_, "time")),
                     "record with a larger --proc-map-timeout"});
  if (partial_trace_pieces_)
    found.push_back({fmt::format("the kernel marked {} of its trace as having holes",
                                 counted(partial_trace_pieces_, "piece")),
                     "record while no virtual machine runs on those CPUs"});
  if (const u64 errors = count_of(reader, RecordType::kAuxtraceError))
    found.push_back({"the trace that its samples were made from had " + counted(errors, "error"),
                     "`perf script --itrace=e` on that trace says where"});
  if (count_of(reader, RecordType::kSample)) return found;
  if (header.features.contains(Feature::kStat))
    found.push_back(
        {"it holds the counts of `perf stat record`", "read it with `perf stat report`"});
  if (header.features.contains(Feature::kDirFormat) && reader.files().size() == 1)
    found.push_back({"it is the head of a recording whose samples are in data.0 and its siblings",
                     "give the whole directory"});
  return found;
}

}  // namespace bt::perfdata
