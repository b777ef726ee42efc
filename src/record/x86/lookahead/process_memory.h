#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <vector>

#include "base/file.h"

namespace bt::record {

struct MemoryRegion {
  u64 start = 0;
  u64 end = 0;
  u32 protection = 0;  // PROT_*
  bool shared = false;

  bool contains(u64 address) const { return start <= address && address < end; }
};

// Reads a traced process's memory, and never writes it. Valid until the process's next exec.
class ProcessMemory {
 public:
  explicit ProcessMemory(pid_t thread);

  // `thread` is any living thread of the process.
  std::optional<MemoryRegion> region_at(pid_t thread, u64 address);
  // The range lies within one page.
  bool read(pid_t thread, const MemoryRegion& region, u64 address, std::span<u8> out) const;
  // Only for what is known not to be a device's memory. It ignores the protection.
  bool read_private(u64 address, std::span<u8> out) const;

  // Code that is mapped privately and read-only from a file on disk is fixed: short of writing to
  // /proc/PID/mem, a program changes it only by mmap or mprotect. The caller, who hears of those,
  // gives a version number that no other state of any process has had, or 0.
  void set_code_version(u64 version);
  u64 code_version() const { return code_version_; }
  // Only for regions that region_at() has returned.
  bool is_fixed_code(u64 address, size_t size) const;

 private:
  std::optional<MemoryRegion> queried_region_at(u64 address);
  std::string name_at(u64 address) const;
  bool is_on_disk(u64 address) const;
  std::optional<MemoryRegion> listed_region_at(pid_t thread, u64 address);

  FileDescriptor memory_;
  FileDescriptor maps_;
  u64 code_version_ = 0;
  std::vector<MemoryRegion> fixed_code_;
  // For kernels that cannot be asked about one address.
  bool can_query_ = true;
  std::vector<MemoryRegion> listed_;
  std::chrono::steady_clock::time_point listed_at_;
};

}  // namespace bt::record
