#pragma once

#include <string>

#include "base/build_id.h"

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
  };

  Kind kind = Kind::kFile;
  std::string path;
  BuildId build_id;
  u64 inode = 0;
  // The first executable mapping that was seen.
  u64 mapped_address = 0;
  u64 mapped_offset = 0;
  u64 mapped_length = 0;
  // For the kernel: a symbol whose run-time address, in mapped_offset, tells where it was loaded.
  std::string anchor;

  // Its offsets are run-time addresses.
  bool is_placed_by_address() const {
    return kind == Kind::kKernel || kind == Kind::kGenerated || kind == Kind::kMemory;
  }
  bool in_kernel() const {
    return kind == Kind::kKernel || kind == Kind::kModule || kind == Kind::kKernelGenerated;
  }
};

// Where to look for files, and what is known of the machine that made the recording.
struct Search {
  std::string symfs;  // put before every recorded path
  std::string vmlinux;
  std::string kallsyms;

  std::string architecture;
  std::string hostname;
  std::string os_release;
  i64 recording_time = 0;

  // perf's build-id cache.
  std::string cache_directory() const;
  // Whether the recording names this machine and its running kernel.
  bool recorded_here() const;
  // The ELF machine of `architecture`; 0 if unknown.
  u16 machine() const;
};

}  // namespace bt::symbols
