#pragma once

#include <linux/perf_event.h>

#include <string>
#include <vector>

#include "formats/perfdata/attr.h"

namespace bt::record {

// The bits of perf_event_attr that only a recorder needs, beside perfdata::AttrFlag.
enum class OpenFlag : u8 {
  kDisabled = 0,
  kPinned = 2,
  kExcludeIdle = 7,
  kMmap = 8,
  kComm = 9,
  kEnableOnExec = 12,
  kTask = 13,
  kWatermark = 14,
  kMmapData = 17,
  kMmap2 = 23,
  kCommExec = 24,
  kContextSwitch = 26,
  kKsymbol = 29,
  kBpfEvent = 30,
  kBuildId = 34,
};

template <class Flag>
void set_flag(perfdata::Attr& attr, Flag flag, bool on = true) {
  const int bit = static_cast<int>(flag);
  attr.flags = (attr.flags & ~(u64{1} << bit)) | u64{on} << bit;
}

inline void set_precise_ip(perfdata::Attr& attr, unsigned level) {
  const int bit = static_cast<int>(perfdata::AttrFlag::kPreciseIp);
  attr.flags = (attr.flags & ~(u64{3} << bit)) | u64{level} << bit;
}

// An event to open.
struct Event {
  std::string name;
  perfdata::Attr attr;
  std::vector<int> cpus;      // those that its PMU serves; empty for all
  bool most_precise = false;  // precise_ip is lowered until the kernel accepts it
  bool levels_given = false;  // the user chose among u, k and h
  bool has_own_rate = false;  // by its terms
  bool is_member = false;     // of the group of the event before it
  bool reads_counts = false;  // :S
  bool starts_disabled = false;
  std::string group_name;
  std::string filter;
  std::string cgroup;
  size_t list = 0;      // which -e it came from
  size_t position = 0;  // among the events that the user named

  bool is_dummy() const {
    return attr.type == perfdata::EventType::kSoftware && attr.config == PERF_COUNT_SW_DUMMY;
  }
  bool is_hardware(u64 which) const {
    return attr.type == perfdata::EventType::kHardware && static_cast<u32>(attr.config) == which;
  }
};

// The events that the arguments of -e name, or the default event if there are none. On a hybrid
// CPU, a hardware event becomes one for each kind of core.
std::vector<Event> parse_events(std::span<const std::string> lists);

}  // namespace bt::record
