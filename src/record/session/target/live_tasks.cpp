#include "record/session/target/live_tasks.h"

#include <sys/mman.h>

#include "base/text.h"

namespace bt::record {
namespace {

void put_range(LiveProcess& process, u64 start, u64 end, std::shared_ptr<MappedSource> source) {
  for (const u64 edge : {start, end}) {
    const auto* cut = process.range_at(edge);
    if (!cut || cut->first == edge) continue;
    process.ranges[edge] = cut->second;
    process.ranges[cut->first].end = edge;
  }
  process.ranges.erase(process.ranges.lower_bound(start), process.ranges.lower_bound(end));
  process.ranges[start] = {end, std::move(source)};
}

}  // namespace

const std::pair<const u64, LiveProcess::Range>* LiveProcess::range_at(u64 address) const {
  const auto after = ranges.upper_bound(address);
  return after != ranges.begin() && address < std::prev(after)->second.end ? &*std::prev(after)
                                                                           : nullptr;
}

LiveProcess* LiveTasks::find(i32 pid) {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

void LiveTasks::apply(const perfdata::Record& record) {
  using enum perfdata::RecordType;
  if (record.type() == kMmap2) apply_mapping(record);
  if (record.type() == kFork) apply_fork(perfdata::TaskRecord::parse(record));
  if (record.type() == kExit) apply_exit(perfdata::TaskRecord::parse(record));
  if (record.type() != kComm) return;
  const auto comm = perfdata::CommRecord::parse(record);
  LiveProcess& process = processes_[comm.pid];
  if (record.misc & perfdata::misc::kCommExec) process = {};
  process.threads[comm.tid] = comm.name;
}

void LiveTasks::apply_mapping(const perfdata::Record& record) {
  const auto mmap = perfdata::MmapRecord::parse(record);
  if (record.cpu_mode() != perfdata::CpuMode::kUser || mmap.length == 0) return;
  LiveProcess& process = processes_[mmap.pid];
  auto source = std::make_shared<MappedSource>();
  source->mapping = {mmap.start,
                     mmap.length,
                     mmap.file_offset,
                     mmap.major,
                     mmap.minor,
                     mmap.inode,
                     mmap.protection,
                     mmap.flags,
                     std::string(mmap.path),
                     perfdata::CpuMode::kUser,
                     mmap.build_id};
  const u64 end = mmap.start + mmap.length;
  const auto is_memory = [](std::string_view path) {
    return path.starts_with("//") || path.starts_with("/anon_hugepage");
  };
  if (const auto* old = process.range_at(mmap.start);
      old && end <= old->second.end && is_memory(mmap.path)) {
    const std::shared_ptr<MappedSource>& there = old->second.source;
    const bool is_code = there->mapping.protection & PROT_EXEC && !is_memory(there->mapping.path);
    source->beneath = is_code ? there : there->beneath;
  }
  if (base_name(mmap.path).starts_with("jit-") && mmap.path.ends_with(".dump"))
    process.jit_dump = mmap.path;
  put_range(process, mmap.start, end, std::move(source));
}

void LiveTasks::apply_fork(const perfdata::TaskRecord& fork) {
  LiveProcess child;
  std::string name;
  if (const LiveProcess* parent = find(fork.parent_pid)) {
    if (const auto found = parent->threads.find(fork.parent_tid); found != parent->threads.end())
      name = found->second;
    if (fork.pid != fork.parent_pid) child.ranges = parent->ranges;
  }
  if (fork.pid != fork.parent_pid) processes_[fork.pid] = std::move(child);
  processes_[fork.pid].threads[fork.tid] = std::move(name);
}

void LiveTasks::apply_exit(const perfdata::TaskRecord& exit) {
  for (; !ended_.empty() && ended_.front().first + kNanosecondsPerSecond < exit.time;
       ended_.pop_front())
    if (const LiveProcess* old = find(ended_.front().second); old && old->threads.empty())
      processes_.erase(ended_.front().second);
  LiveProcess* process = find(exit.pid);
  if (!process) return;
  process->threads.erase(exit.tid);
  if (process->threads.empty()) ended_.emplace_back(exit.time, exit.pid);
}

void LiveTasks::describe(perfdata::RecordBuilder& records, u64 event_id) const {
  for (const auto& [pid, process] : processes_) {
    if (process.threads.empty()) continue;
    perfdata::RecordOrigin origin{static_cast<u32>(pid), 0, 0, event_id};
    for (const auto& [tid, name] : process.threads) {
      origin.tid = tid;
      records.comm(origin, name, false);
    }
    origin.tid = pid;
    for (const auto& [start, range] : process.ranges) {
      for (const MappedSource* source : {range.source->beneath.get(), range.source.get()}) {
        if (!source) continue;
        perfdata::MappingToWrite part = source->mapping;
        part.start = start;
        part.size = range.end - start;
        part.file_offset = source->offset_of(start);
        records.mmap2(origin, part);
      }
    }
  }
}

}  // namespace bt::record
