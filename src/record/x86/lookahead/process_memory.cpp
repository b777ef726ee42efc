#include "record/x86/lookahead/process_memory.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

using namespace std::chrono_literals;

// PROCMAP_QUERY of linux/fs.h, since Linux 6.11.
struct MapQuery {
  u64 size = sizeof(MapQuery);
  u64 query_flags = 0;
  u64 address = 0;
  u64 start = 0;
  u64 end = 0;
  u64 flags = 0;  // the low three bits are PROT_*
  u64 page_size = 0;
  u64 offset = 0;
  u64 inode = 0;
  u64 device = 0;
  u32 name_size = 0;
  u32 build_id_size = 0;
  char* name = nullptr;
  u64 build_id = 0;
};
constexpr auto kMapQuery = _IOWR('f', 17, MapQuery);
constexpr u64 kSharedFlag = 8;

// The vDSO's clock will have moved on when the thread reads it, so it counts as unreadable.
bool is_clock(std::string_view name) { return name.starts_with("[vvar"); }

}  // namespace

ProcessMemory::ProcessMemory(pid_t thread)
    : memory_(open_regular_file(fmt::format("/proc/{}/mem", thread))),
      maps_(open_regular_file(fmt::format("/proc/{}/maps", thread))) {}

std::optional<MemoryRegion> ProcessMemory::region_at(pid_t thread, u64 address) {
  for (const MemoryRegion& region : fixed_code_)
    if (region.contains(address)) return region;
  const auto region = can_query_ ? queried_region_at(address) : std::nullopt;
  if (!can_query_) return listed_region_at(thread, address);
  if (region && code_version_ && region->protection == (PROT_READ | PROT_EXEC) && !region->shared &&
      is_on_disk(address))
    fixed_code_.push_back(*region);
  return region;
}

void ProcessMemory::set_code_version(u64 version) {
  if (std::exchange(code_version_, version) == version) return;
  fixed_code_.clear();
  listed_at_ = {};
}

bool ProcessMemory::is_fixed_code(u64 address, size_t size) const {
  return std::ranges::any_of(fixed_code_, [&](const MemoryRegion& region) {
    return region.contains(address) && size <= region.end - address;
  });
}

std::optional<MemoryRegion> ProcessMemory::queried_region_at(u64 address) {
  MapQuery query{.address = address};
  if (ioctl(maps_.get(), kMapQuery, &query) != 0) {
    can_query_ = errno != ENOTTY;
    return std::nullopt;
  }
  u32 protection = query.flags & 7;
  if (protection == PROT_READ && query.inode == 0 && is_clock(name_at(address))) protection = 0;
  return MemoryRegion{query.start, query.end, protection, (query.flags & kSharedFlag) != 0};
}

std::string ProcessMemory::name_at(u64 address) const {
  char buffer[PATH_MAX] = {};
  MapQuery query{.address = address, .name_size = sizeof buffer, .name = buffer};
  return ioctl(maps_.get(), kMapQuery, &query) == 0 ? buffer : "";
}

// A JIT may write its code through a second mapping of a nameless or temporary file.
bool ProcessMemory::is_on_disk(u64 address) const {
  const std::string name = name_at(address);
  return name.starts_with('/') && !name.starts_with("/dev/") && !name.ends_with(" (deleted)");
}

// Reading the whole list is slow, so it may be a little out of date.
std::optional<MemoryRegion> ProcessMemory::listed_region_at(pid_t thread, u64 address) {
  const auto find = [&]() -> std::optional<MemoryRegion> {
    const auto region = std::ranges::upper_bound(listed_, address, {}, &MemoryRegion::end);
    if (region == listed_.end() || !region->contains(address)) return std::nullopt;
    return *region;
  };
  const auto now = std::chrono::steady_clock::now();
  if (now - listed_at_ > (find() ? 50ms : 2ms)) {
    listed_.clear();
    for (const perfdata::MappingToWrite& mapping : mappings_of(thread)) {
      listed_.push_back({mapping.start, mapping.start + mapping.size,
                         is_clock(mapping.path) ? 0 : mapping.protection,
                         mapping.flags == MAP_SHARED});
    }
    listed_at_ = now;
  }
  return find();
}

// process_vm_readv refuses device memory, which is always shared, and where a read has effects.
// /proc/PID/mem fails on a page that userfaultfd has yet to fill, where the other would wait for a
// thread that may be waiting for us.
bool ProcessMemory::read(pid_t thread, const MemoryRegion& region, u64 address,
                         std::span<u8> out) const {
  if (!region.shared) return read_private(address, out);
  const iovec local{out.data(), out.size()};
  const iovec remote{reinterpret_cast<void*>(address), out.size()};
  return process_vm_readv(thread, &local, 1, &remote, 1, 0) == std::ssize(out);
}

bool ProcessMemory::read_private(u64 address, std::span<u8> out) const {
  return pread(memory_.get(), out.data(), out.size(), static_cast<off_t>(address)) ==
         std::ssize(out);
}

}  // namespace bt::record
