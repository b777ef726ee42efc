#include "record/x86/exact_trace/guest_code.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "record/session/target/procfs.h"

namespace bt::record::exact_trace {
namespace {

using perfdata::MappingToWrite;

u64 end_of(const MappingToWrite& mapping) { return mapping.start + mapping.size; }

bool is_changeable(const MappingToWrite& mapping) {
  return (mapping.protection & PROT_WRITE) || (mapping.flags & MAP_SHARED);
}

MappingToWrite part_of(MappingToWrite mapping, u64 start, u64 end) {
  mapping.file_offset += start - mapping.start;
  mapping.start = start;
  mapping.size = end - start;
  return mapping;
}

}  // namespace

GuestCode::GuestCode(u32 pid, int memory, u64 own_region, TraceFile& file,
                     const FunctionFinder& finder)
    : pids_{pid}, memory_(memory), own_region_(own_region), file_(file), finder_(finder) {}

void GuestCode::add_process(u32 pid) {
  pids_.push_back(pid);
  const u64 time = file_.tick();
  for (const auto& [end, mapping] : mappings_) file_.add_mapping(pid, time, mapping);
  for (const auto& [address, page] : published_)
    if (page.stored) file_.add_code(pid, time, address, page.bytes);
}

const MappingToWrite* GuestCode::find(u64 address) const {
  const auto found = mappings_.upper_bound(address);
  return found != mappings_.end() && found->second.start <= address ? &found->second : nullptr;
}

void GuestCode::refresh(u32 tid) {
  const std::vector<MappingToWrite> mappings = mappings_of(static_cast<pid_t>(tid));
  if (mappings.empty()) fail("its list of mappings cannot be read");
  for (const MappingToWrite& mapping : mappings) {
    if ((mapping.protection & PROT_EXEC) && mapping.start != own_region_ &&
        mapping.path != "[vsyscall]")
      add_unknown_parts(mapping);
  }
}

// The kernel merges neighbours, and a new record would hide the code that is stored for them.
void GuestCode::add_unknown_parts(const MappingToWrite& mapping) {
  for (u64 start = mapping.start; start < end_of(mapping);) {
    const auto next = mappings_.upper_bound(start);
    if (next != mappings_.end() && next->second.start <= start) {
      start = next->first;
      continue;
    }
    const u64 end =
        std::min(end_of(mapping), next == mappings_.end() ? ~u64{0} : next->second.start);
    MappingToWrite& part = mappings_[end] = part_of(mapping, start, end);
    part.build_id = file_.identify(pids_[0], part);
    time_ = file_.tick();
    for (const u32 pid : pids_) file_.add_mapping(pid, time_, part);
    if (finder_)
      for (const u64 entry : finder_(part)) function_entries_.insert(entry);
  }
}

bool GuestCode::forget(u64 start, u64 end) {
  bool known = false;
  for (auto it = mappings_.upper_bound(start); it != mappings_.end() && it->second.start < end;
       it = mappings_.upper_bound(start)) {
    const MappingToWrite whole = std::move(mappings_.extract(it).mapped());
    if (whole.start < start) mappings_[start] = part_of(whole, whole.start, start);
    if (end_of(whole) > end) mappings_[end_of(whole)] = part_of(whole, end, end_of(whole));
    known = true;
  }
  published_.erase(published_.lower_bound(start), published_.lower_bound(end));
  function_entries_.erase(function_entries_.lower_bound(start), function_entries_.lower_bound(end));
  return known;
}

const GuestCode::Page* GuestCode::read_page(u64 address) {
  const auto [it, added] = pages_read_.try_emplace(address);
  if (!added || pread(memory_, it->second.data(), kPageSize, address) == kPageSize)
    return &it->second;
  pages_read_.erase(it);
  return nullptr;
}

GuestCode::View GuestCode::read(u64 address) {
  size_t wanted = view_.size();
  if (const auto entry = function_entries_.upper_bound(address); entry != function_entries_.end())
    wanted = std::min(wanted, *entry - address);
  View view;
  size_t size = 0;
  while (size < wanted) {
    const u64 at = address + size;
    const MappingToWrite* mapping = find(at);
    const Page* page = mapping ? read_page(at & -kPageSize) : nullptr;
    if (!page) break;
    view.changeable |= is_changeable(*mapping);
    const size_t count = std::min(wanted - size, kPageSize - at % kPageSize);
    std::copy_n(page->begin() + at % kPageSize, count, view_.begin() + size);
    size += count;
  }
  view.bytes = {view_.data(), size};
  return view;
}

GuestCode::PublishedPage& GuestCode::published_page(u64 address) {
  const auto [it, added] = published_.try_emplace(address);
  PublishedPage& page = it->second;
  const MappingToWrite* mapping = added ? find(address) : nullptr;
  // Readers find code through a file's segments, and trust the file only by its build id.
  if (mapping && mapping->inode && !mapping->build_id.empty() && !is_changeable(*mapping)) {
    const FileDescriptor fd = open_regular_file(mapping->path);
    const ssize_t size = pread(fd.get(), page.bytes.data(), kPageSize,
                               mapping->file_offset + (address - mapping->start));
    if (size > 0) page.known = ~page.known >> (kPageSize - size);
  }
  return page;
}

GuestCode::Change GuestCode::publish(u64 address, Bytes code) {
  Change change = Change::kNone;
  for (size_t done = 0; done < code.size();) {
    PublishedPage& page = published_page((address + done) & -kPageSize);
    for (size_t at = (address + done) % kPageSize; at < kPageSize && done < code.size();
         ++at, ++done) {
      if (page.known[at] && page.bytes[at] == code[done]) continue;
      change = std::max(change, page.known[at] ? Change::kReplaced : Change::kAdded);
      page.bytes[at] = code[done];
      page.known[at] = true;
      page.stored = true;
    }
  }
  if (change != Change::kNone) {
    time_ = file_.tick();
    for (const u32 pid : pids_) file_.add_code(pid, time_, address, code);
  }
  return change;
}

}  // namespace bt::record::exact_trace
