#include "formats/perfdata/features.h"

#include "base/error.h"

namespace bt::perfdata {
namespace {

void apply_event_descriptions(ByteReader in, Header& header) {
  const u32 count = in.read<u32>();
  const u32 attr_size = in.read<u32>();
  for (u32 i = 0; i < count; ++i) {
    const u32 id_count = in.skip(attr_size).read<u32>();
    const std::string_view name = read_feature_string(in);
    const Words ids = in.words(id_count);
    if (ids.empty() && header.piped) continue;  // perf calls those by their attributes
    const Event* event = ids.empty() ? nullptr : header.event_with_id(ids[0]);
    const u32 index = event ? event->index : i;
    if (index < header.events.size() && !name.empty()) header.events[index].name = name;
  }
}

void apply_groups(ByteReader in, Header& header) {
  u64 next_free = 0;
  for (u32 count = in.read<u32>(); count > 0; --count) {
    const std::string_view name = read_feature_string(in);
    const u64 leader = in.read<u32>();
    const u64 end = leader + in.read<u32>();
    if (leader < next_free || end <= leader || end > header.events.size())
      fail("a group names events that it cannot have");
    header.events[leader].group_name = name == "{anon_group}" ? "" : name;
    for (next_free = leader; next_free < end; ++next_free) header.events[next_free].leader = leader;
  }
}

void apply_build_ids(ByteReader in, Header& header) {
  while (!in.done()) header.build_ids.push_back(read_build_id_entry(in));
}

}  // namespace

std::string_view read_feature_string(ByteReader& in) { return in.padded_string(in.read<u32>()); }

BuildIdEntry read_build_id_entry(ByteReader& in) {
  const u16 flags = in.skip(4).read<u16>();
  ByteReader body = in.slice(in.read<u16>() - u64{kRecordHeaderSize});
  const Bytes id = body.skip(4).bytes(24);
  size_t size = BuildId::kRecordedSize;
  if (flags & misc::kBuildIdSize) size = std::min<size_t>(size, id[BuildId::kRecordedSize]);
  return {static_cast<CpuMode>(flags & misc::kCpuModeMask), BuildId(id.first(size)),
          std::string(body.padded_string(body.remaining()))};
}

std::vector<std::pair<u32, std::string_view>> read_pmu_names(const Header& header) {
  std::vector<std::pair<u32, std::string_view>> names;
  try {
    ByteReader in = header.feature(Feature::kPmuMappings);
    for (u32 count = in.read<u32>(); count > 0; --count) {
      const u32 type = in.read<u32>();
      names.emplace_back(type, read_feature_string(in));
    }
  } catch (const Error&) {
    return names;
  }
  return names;
}

std::vector<std::string> apply_features(Header& header) {
  std::vector<std::string> damaged;
  const auto apply = [&](Feature which, const char* name, void (*parse)(ByteReader, Header&)) {
    try {
      if (const ByteReader in = header.feature(which); !in.done()) parse(in, header);
    } catch (const Error&) {
      damaged.emplace_back(name);
    }
  };
  apply(Feature::kEventDesc, "event names", apply_event_descriptions);
  apply(Feature::kGroupDesc, "event groups", apply_groups);
  apply(Feature::kBuildId, "build ids", apply_build_ids);
  return damaged;
}

}  // namespace bt::perfdata
