#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/build_id.h"
#include "base/byte_reader.h"
#include "formats/perfdata/attr.h"

namespace bt::archive {
class Archive;
}

namespace bt::perfdata {

struct Event {
  u32 index = 0;
  Attr attr;
  std::vector<u64> ids;
  std::string name;
  u32 leader = 0;  // the index of its group's first event; its own without a group
  std::string group_name;
  bool swapped = false;

  // Byte offsets from a sample's start, for ordering it without parsing it. 0 when absent.
  u8 ip_offset = 0;
  u8 tid_offset = 0;
  u8 time_offset = 0;
  // The size of the sample identity that ends every other kernel record.
  u8 trailer_size = 0;
};

struct BuildIdEntry {
  CpuMode mode = CpuMode::kUnknown;
  BuildId id;
  std::string path;
};

// Everything that a recording says about itself. It does not change once samples flow.
class Header {
 public:
  static constexpr size_t kMaxEvents = 65536;

  bool swapped = false;
  bool piped = false;
  u32 version = 2;
  u64 data_offset = 0;
  u64 data_size = 0;
  i64 modified = 0;                                 // the file's time, in seconds since 1970
  std::shared_ptr<const archive::Archive> archive;  // that it came in, or null
  std::deque<Event> events;
  std::vector<BuildIdEntry> build_ids;
  std::map<Feature, std::vector<u8>> features;

  void add_event(const Attr& attr, std::vector<u64> ids);
  void add_id(u64 id, u32 event) { event_by_id_.emplace(id, event); }
  // Null when no event has this id.
  const Event* event_with_id(u64 id) const;
  // The event that a kernel record belongs to, or null.
  const Event* event_of(Bytes record, bool is_sample) const;

  bool any_event(bool (Attr::*property)() const) const {
    return std::ranges::any_of(events,
                               [&](const Event& event) { return (event.attr.*property)(); });
  }

  // Empty when the feature is absent.
  ByteReader feature(Feature which) const;
  std::string text_feature(Feature which) const;

 private:
  std::unordered_map<u64, u32> event_by_id_;
  // All events of a recording keep their id in the same place.
  u8 id_offset_in_sample_ = 0;
  u8 id_offset_from_end_ = 0;
};

// Checks the first 16 bytes, and notes the byte order, version and form in `header`.
void read_magic(Bytes start, Header& header);

// Reads the events and features of a recording in file form, and returns its records.
// What is wrong with the file but does not stop it from being read goes to `problems`.
Bytes read_file_header(Bytes file, Header& header, std::vector<std::string>& problems);

// In pipe form the header arrives as records. Takes in those, and ignores any other.
void apply_header_record(RecordType type, Bytes record, Header& header);

// The feature sections that say what events are called and which binaries ran.
std::string_view read_feature_string(ByteReader& in);
// One entry of the build id feature, which is also the build id record of a pipe.
BuildIdEntry read_build_id_entry(ByteReader& in);

// The recorded machine's event sources, with their type numbers; those before any damage.
std::vector<std::pair<u32, std::string_view>> read_pmu_names(const Header& header);

// Fills in the header's event names, groups and build ids. Returns the names of the features
// that were damaged; what came before the damage is kept.
std::vector<std::string> apply_features(Header& header);

}  // namespace bt::perfdata
