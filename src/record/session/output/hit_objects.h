#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <map>
#include <vector>

#include "base/error.h"
#include "formats/perfdata/path_counts.h"
#include "formats/perfdata/writer_records.h"
#include "record/session/output/mapped_files.h"

namespace bt::record {

struct HitObject {
  std::string path;
  BuildId build_id;  // empty if no record gave it
  perfdata::CpuMode mode = perfdata::CpuMode::kUser;
  i32 pid = 0;  // of a process that mapped it
  u64 start = 0;
};

// Finds the binaries that a recording's samples point into. Records of different CPUs arrive out of
// order, so time is ignored: the answer may hold an object too many, but never one too few.
class HitObjects {
 public:
  // Any record but a sample.
  void note(const perfdata::Record& record);
  void note(const perfdata::Attr& event, const perfdata::Sample& sample);
  // For a kernel object, whose record has no room for its build id.
  void note_build_id(std::string_view path, const BuildId& id);
  std::vector<HitObject> list(bool all) const;

 private:
  struct Mapping {
    u64 start, end;
    size_t object;
    auto operator<=>(const Mapping&) const = default;
    template <class Hash>
    friend Hash AbslHashValue(Hash hash, const Mapping& mapping) {
      return Hash::combine(std::move(hash), mapping.start, mapping.end, mapping.object);
    }
  };
  struct Process {
    absl::flat_hash_set<Mapping> mappings;
    absl::flat_hash_set<u64> pages;
    absl::flat_hash_set<i32> parents;  // several once a pid has been used again
    bool needs_everything = false;     // its stacks are unwound later, through any object
  };

  void note_mapping(const perfdata::Record& record);
  void mark_hits(i32 pid, const Process& process, std::vector<bool>& hit) const;

  perfdata::PathCounts path_;
  std::vector<HitObject> objects_;
  std::map<std::pair<std::string, std::string>, size_t> object_by_path_and_id_;
  absl::flat_hash_map<i32, Process> processes_;
};

// Gives the objects their build ids, and drops those that have none.
void identify_objects(std::vector<HitObject>& objects, const MappedFiles& files = {});
// The BUILD_ID feature.
perfdata::ByteWriter encode_build_ids(std::span<const HitObject> objects);
// Copies the objects into the build-id cache. Warns of what cannot be kept.
void cache_objects(Diagnostics& diagnostics, std::span<const HitObject> objects,
                   const MappedFiles& files = {});

// The code that the running kernel brings: its own, its modules' and the vDSO.
inline constexpr std::string_view kKernelName = "[kernel.kallsyms]";
inline constexpr std::string_view kVdsoName = "[vdso]";

// The kernel's text and each module's. Empty if the kernel hides its addresses from this user.
std::vector<perfdata::MappingToWrite> kernel_mappings(std::string_view kallsyms);

// This process's vDSO, which is that of every process of its word size.
Bytes own_vdso();

}  // namespace bt::record
