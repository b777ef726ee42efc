#include "replay/process/machine.h"

#include <ctime>

#include "base/error.h"
#include "binary/symbols/generated_code.h"
#include "formats/perfdata/time_span.h"
#include "replay/process/moved_code.h"

namespace bt::process {
namespace {

using perfdata::CpuMode;
using perfdata::RecordType;
using Kind = symbols::ObjectIdentity::Kind;

u64 end_of(u64 start, u64 length) { return start + length < start ? UINT64_MAX : start + length; }

symbols::Search with_host(symbols::Search search, const perfdata::Header& header) {
  search.architecture = header.text_feature(perfdata::Feature::kArch);
  search.hostname = header.text_feature(perfdata::Feature::kHostname);
  search.os_release = header.text_feature(perfdata::Feature::kOsRelease);
  search.recording_time = header.modified;
  if (const auto span = perfdata::TimeSpan::stated_in(header); !span.empty())
    search.recording_span = static_cast<i64>(span.length() / 1'000'000'000 + 1);
  const perfdata::Attr& attr = header.events.front().attr;
  search.has_monotonic_times = attr.is(perfdata::AttrFlag::kUseClockId) &&
                               attr.clock_id == CLOCK_MONOTONIC &&
                               attr.samples(perfdata::field::kTime);
  search.archive = header.archive;
  return search;
}

}  // namespace

perfdata::CpuMode ThreadView::mode_of(u64 branch_end) const {
  const Mapping* mapping = find_anywhere(branch_end);
  const bool in_kernel = mapping ? mapping->object->identity().in_kernel() : branch_end >> 63;
  return in_kernel ? perfdata::CpuMode::kKernel : perfdata::CpuMode::kUser;
}

Machine::Machine(const perfdata::Header& header, symbols::Search search)
    : objects_(with_host(std::move(search), header)) {
  for (const perfdata::BuildIdEntry& entry : header.build_ids) objects_.learn_build_id(entry);
  Thread& idle = thread(0, 0);
  idle.name = intern("swapper");
  idle.named = true;
}

void Machine::apply(const perfdata::Record& record) {
  switch (record.type()) {
    case RecordType::kMmap:
    case RecordType::kMmap2:
      return apply_mmap(record);
    case RecordType::kComm: {
      // An exec leaves the old mappings: until it ends, call chains still lead into them.
      const auto comm = perfdata::CommRecord::parse(record);
      Thread& renamed = thread(comm.pid, comm.tid);
      renamed.name = intern(comm.name);
      renamed.named = true;
      if ((record.misc & perfdata::misc::kCommExec) && renamed.space->has_overlay())
        *renamed.space = renamed.space->with_overlay({0, UINT64_MAX}, arena_);
      if (record.misc & perfdata::misc::kCommExec) serial_at_exec_[comm.pid] = arena_.versions;
      renamed.exits = 0;
      return;
    }
    case RecordType::kFork:
      return apply_fork(record);
    case RecordType::kExit: {
      const auto exit = perfdata::TaskRecord::parse(record);
      ++thread(exit.pid, exit.tid).exits;
      return;
    }
    case RecordType::kKsymbol:
      return apply_kernel_symbol(perfdata::KsymbolRecord::parse(record));
    case RecordType::kBuildId: {
      ByteReader in(record.bytes(), record.swapped);
      return objects_.learn_build_id(perfdata::read_build_id_entry(in));
    }
    default:
      return;
  }
}

ThreadView Machine::view(i32 pid, i32 tid) {
  const Thread& found = thread(pid, tid);
  return {found.name, *found.space, kernel_, found.exits};
}

bool Machine::is_process(i32 pid) const {
  const auto found = threads_.find(pid);
  return found != threads_.end() && found->second.pid == pid;
}

Machine::Thread& Machine::thread(i32 pid, i32 tid) {
  auto& [recent_tid, recent] = recent_threads_[static_cast<u32>(tid) % recent_threads_.size()];
  if (!recent || recent_tid != tid) std::tie(recent_tid, recent) = std::pair(tid, &threads_[tid]);
  Thread& found = *recent;
  if (found.space && (found.pid == pid || pid == -1 || tid <= 0)) [[likely]]
    return found;
  // New, or its number now belongs to another process.
  if (!found.space || found.pid != -1) {
    found.name = intern(fmt::format(":{}", tid));
    found.named = false;
  }
  found.pid = pid;
  found.space = pid == tid || pid == -1 ? std::make_shared<AddressSpace>() : thread(pid, pid).space;
  return found;
}

const ThreadName* Machine::intern(std::string_view name) {
  if (const auto found = names_by_text_.find(name); found != names_by_text_.end())
    return found->second;
  const ThreadName& added =
      names_.emplace_back(ThreadName{static_cast<u32>(names_.size()), std::string(name)});
  return names_by_text_[added.text] = &added;
}

void Machine::apply_mmap(const perfdata::Record& record) {
  const auto mmap = perfdata::MmapRecord::parse(record);
  if (record.cpu_mode() == CpuMode::kKernel) return apply_kernel_mmap(mmap);
  if (record.cpu_mode() == CpuMode::kGuestKernel || record.cpu_mode() == CpuMode::kGuestUser)
    return;
  const symbols::Object& object = objects_.for_user_mapping(mmap);
  const Kind kind = object.identity().kind;
  const u64 offset = kind == Kind::kFile ? mmap.file_offset : kind == Kind::kVdso ? 0 : mmap.start;
  const std::shared_ptr<AddressSpace>& space = thread(mmap.pid, mmap.tid).space;
  const u64 end = end_of(mmap.start, mmap.length);
  if (kind == Kind::kJitDump) return follow_jit_dump(object, space);
  if (kind == Kind::kFile && space->has_overlay())
    *space = space->with_overlay({mmap.start, end}, arena_);
  const Mapping mapping{mmap.start, end, offset, &object, mmap.executable};
  const MappingMoment moment{*space, serial_at_exec_[mmap.pid], record.time == 0};
  const std::optional<Mapping> original = find_moved_code(mapping, moment);
  if (original) *space = space->with(*original, arena_);
  if (!original || original->start != mapping.start) *space = space->with(mapping, arena_);
}

// A JIT compiler maps its jitdump only to get the file's path into the recording.
void Machine::follow_jit_dump(const symbols::Object& object,
                              const std::shared_ptr<AddressSpace>& space) {
  const symbols::JitDump* dump = object.jit_dump();
  if (!dump || dump->loads().empty() || !followed_.insert(&object).second) return;
  jit_feeds_.emplace(0, JitFeed{&object, space});
}

void Machine::load_generated_code(u64 time) {
  while (!jit_feeds_.empty() && jit_feeds_.begin()->first <= time) {
    JitFeed feed = std::move(jit_feeds_.extract(jit_feeds_.begin()).mapped());
    const symbols::JitDump& dump = *feed.object->jit_dump();
    // If the clocks differ, all that can be done is to let the last function at an address win.
    const bool is_timed = objects_.search().has_monotonic_times && dump.has_monotonic_times();
    const auto loads = dump.loads();
    for (; feed.next < loads.size() && (!is_timed || loads[feed.next].time <= time); ++feed.next) {
      const symbols::JitDump::Load& load = loads[feed.next];
      *feed.space = feed.space->with_overlay(
          {load.address, end_of(load.address, load.size), load.offset, feed.object, true}, arena_);
      if (generated_code_watcher_)
        generated_code_watcher_(feed.object->identity().pid, is_timed ? load.time : 0);
    }
    if (feed.next < loads.size()) jit_feeds_.emplace(loads[feed.next].time, feed);
  }
}

void Machine::apply_kernel_mmap(const perfdata::MmapRecord& mmap) {
  if (!mmap.path.starts_with('/') && !mmap.path.starts_with('[')) return;
  const symbols::Object& object = objects_.for_kernel_mapping(mmap);
  Mapping mapping{mmap.start, end_of(mmap.start, mmap.length), mmap.file_offset, &object, true};
  if (object.identity().kind == Kind::kKernel) {
    if (mmap.length == 0) mapping.end = UINT64_MAX;  // the recorder was not allowed to know
    mapping.offset = mapping.start;
  }
  kernel_ = kernel_.with(mapping, arena_);
}

void Machine::apply_fork(const perfdata::Record& record) {
  const auto fork = perfdata::TaskRecord::parse(record);
  const Thread parent = thread(fork.parent_pid, fork.parent_tid);
  threads_[fork.tid] = {};
  Thread& child = thread(fork.pid, fork.tid);
  if (parent.named) {
    child.name = parent.name;
    child.named = true;
  }
  // The recorder describes processes that already ran as forks, and lists their mappings itself.
  if (fork.pid != fork.parent_pid && fork.pid == fork.tid &&
      !(record.misc & perfdata::misc::kForkExec)) {
    *child.space = *parent.space;
    serial_at_exec_[fork.pid] = serial_at_exec_[fork.parent_pid];
  }
}

void Machine::apply_kernel_symbol(const perfdata::KsymbolRecord& symbol) {
  const Mapping* present = kernel_.find(symbol.address);
  const bool replaceable = present && present->object->identity().kind == Kind::kKernelGenerated;
  if (symbol.removed && !replaceable) return;
  kernel_ = kernel_.with({symbol.address, end_of(symbol.address, symbol.length), 0,
                          symbol.removed ? nullptr : &objects_.for_kernel_symbol(symbol), true},
                         arena_);
}

}  // namespace bt::process
