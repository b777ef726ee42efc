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
  kMmapData = 17,
  kMmap2 = 23,
  kCommExec = 24,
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

  bool is_hardware(u64 which) const {
    return attr.type == perfdata::EventType::kHardware && static_cast<u32>(attr.config) == which;
  }
};

// The events that the arguments of -e name, or the default event if there are none. On a hybrid
// CPU, a hardware event becomes one for each kind of core.
std::vector<Event> parse_events(std::span<const std::string> lists);

}  // namespace bt::record
