#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/build_id.h"
#include "base/file.h"

namespace bt::archive {
class Archive;
}

namespace bt::symbols {

// A file, or other source of code, as a recording describes it.
struct ObjectIdentity {
  enum class Kind : u8 {
    kFile,
    kVdso,
    kGenerated,  // anonymous memory with code in it
    kKernel,
    kModule,
    kKernelGenerated,  // one function that is in no file, such as a BPF program
    kMemory,           // no code: a heap or a stack
    kJitDump,          // the functions that a jitdump file describes
  };

  Kind kind = Kind::kFile;
  std::string path;
  BuildId build_id;
  u64 inode = 0;
  u64 inode_generation = 0;
  // Those that the recording lists for the path, if the mapping itself had none.
  std::vector<BuildId> possible_build_ids;
  bool executable = false;
  // The first mapping that was seen.
  i32 pid = 0;
  u64 mapped_address = 0;
  u64 mapped_offset = 0;
  u64 mapped_length = 0;
  // For the kernel: a symbol whose run-time address, in mapped_offset, tells where it was loaded.
  std::string anchor;

  // Its offsets are run-time addresses.
  bool is_placed_by_address() const {
    return kind == Kind::kKernel || kind == Kind::kGenerated || kind == Kind::kMemory;
  }
  // A kernel whose recorder was not allowed to see where it was loaded.
  bool is_at_unknown_address() const {
    return kind == Kind::kKernel && mapped_address == 0 && mapped_offset == 0;
  }
  bool is_generated() const { return kind == Kind::kGenerated || kind == Kind::kJitDump; }
  // Where an archive keeps one of its files.
  std::string packed_name(std::string_view role) const;
  bool in_kernel() const {
    return kind == Kind::kKernel || kind == Kind::kModule || kind == Kind::kKernelGenerated;
  }
};

// Where to look for files, and what is known of the machine that made the recording.
struct Search {
  std::string symfs;  // put before every recorded path
  std::string vmlinux;
  std::string kallsyms;
  bool uses_cache = false;  // of what earlier runs resolved

  std::string architecture;
  std::string hostname;
  std::string os_release;
  i64 recording_time = 0;  // when it ended, in seconds since 1970
  i64 recording_span = 0;  // in seconds, rounded up; 0 if unknown
  bool has_monotonic_times = false;
  std::shared_ptr<const archive::Archive> archive;  // null unless the recording came in one

  std::optional<MappedMemory> read_packed(std::string_view name) const;

  // perf's build-id cache.
  std::string cache_directory() const;
  // Whether the recording names this machine and its running kernel.
  bool recorded_here() const;
  // Also true if it names no machine, as one that was never finished.
  bool may_be_here() const { return hostname.empty() ? !archive : recorded_here(); }
  // The ELF machine of `architecture`; 0 if unknown.
  u16 machine() const;
};

}  // namespace bt::symbols
