#include "replay/trace/history.h"

#include <algorithm>

#include "formats/perfdata/sample.h"

namespace bt::trace {
namespace {

using perfdata::RecordType;

template <class T>
size_t entries_until(const std::vector<std::pair<u64, T>>& timeline, u64 time) {
  if (time == 0) return timeline.size();
  return std::ranges::upper_bound(timeline, time, {}, &std::pair<u64, T>::first) - timeline.begin();
}

template <class T>
T value_at(const std::vector<std::pair<u64, T>>& timeline, u64 time) {
  const size_t count = entries_until(timeline, time);
  return count ? timeline[count - 1].second : T{};
}

}  // namespace

void History::note_space(i32 pid, u64 time, process::Machine& machine) {
  auto& spaces = processes_[pid].spaces;
  if (!spaces.empty()) time = std::max(time, spaces.back().first);
  spaces.emplace_back(time,
                      pid == kKernel ? machine.view(0, 0).kernel : machine.view(pid, pid).user);
}

void History::note(const perfdata::Record& record, process::Machine& machine) {
  const bool in_kernel = record.cpu_mode() == perfdata::CpuMode::kKernel;
  switch (record.type()) {
    case RecordType::kMmap:
    case RecordType::kMmap2: {
      const auto mmap = perfdata::MmapRecord::parse(record);
      const i32 pid = in_kernel ? kKernel : mmap.pid;
      drop_stored_code(processes_[pid], record.time, mmap.start, mmap.length);
      return note_space(pid, record.time, machine);
    }
    case RecordType::kKsymbol:
      return note_space(kKernel, record.time, machine);
    case RecordType::kComm: {
      const auto comm = perfdata::CommRecord::parse(record);
      names_[comm.tid].emplace_back(record.time, machine.view(comm.pid, comm.tid).name);
      if (record.misc & perfdata::misc::kCommExec) {
        Timeline<u32>& execs = processes_[comm.pid].execs;
        execs.emplace_back(record.time, execs.size() + 1);
      }
      return;
    }
    case RecordType::kFork: {
      const auto fork = perfdata::TaskRecord::parse(record);
      names_[fork.tid].emplace_back(record.time, machine.view(fork.pid, fork.tid).name);
      if (fork.pid == fork.tid) note_space(fork.pid, record.time, machine);
      return;
    }
    case RecordType::kTextPoke: {
      ByteReader body = record.body();
      const u64 address = body.read<u64>();
      const u16 old_size = body.read<u16>();
      const u16 new_size = body.read<u16>();
      const i32 pid = in_kernel ? kKernel : perfdata::SampleIdentity::parse(record).pid;
      store_code(processes_[pid], record.time, address, body.skip(old_size).bytes(new_size));
      return note_space(pid, record.time, machine);
    }
    default:
      return;
  }
}

void History::store_code(Process& process, u64 time, u64 address, Bytes code) {
  while (!code.empty()) {
    const size_t at = address % kCellSize;
    const size_t count = std::min(code.size(), kCellSize - at);
    Timeline<Cell>& timeline = process.cells[address - at];
    Cell cell = value_at(timeline, 0);
    std::ranges::copy(code.first(count), cell.bytes.begin() + at);
    cell.known |= ~u64{0} >> (kCellSize - count) << at;
    timeline.emplace_back(time, cell);
    address += count;
    code = code.subspan(count);
  }
}

void History::drop_stored_code(Process& process, u64 time, u64 start, u64 size) {
  for (auto it = process.cells.lower_bound(start);
       it != process.cells.end() && it->first - start < size; ++it)
    if (it->second.back().second.known) it->second.emplace_back(time, Cell{});
}

const History::Process* History::find(i32 pid) const {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

process::ThreadView History::view(const Context& context) const {
  process::ThreadView view;
  if (const auto names = names_.find(context.tid); names != names_.end())
    view.name = value_at(names->second, context.time);
  if (const Process* process = context.pid == kKernel ? nullptr : find(context.pid))
    view.user = value_at(process->spaces, context.time);
  if (const Process* kernel = find(kKernel)) view.kernel = value_at(kernel->spaces, context.time);
  return view;
}

u32 History::execs(const Context& context) const {
  const Process* process = find(context.pid);
  return process ? value_at(process->execs, context.time) : 0;
}

bool History::in_one_mapping(const Context& context, u64 first, u64 second) const {
  const process::ThreadView thread = view(context);
  return thread.find_anywhere(first) == thread.find_anywhere(second);
}

u64 History::version(const Context& context) const {
  u64 changes = 0;
  for (const Process* process : {find(context.pid), find(kKernel)})
    if (process) changes += entries_until(process->spaces, context.time);
  return changes;
}

size_t History::read(const Context& context, u64 address, std::span<u8> into) const {
  const process::ThreadView thread = view(context);
  size_t size = 0;
  while (size < into.size()) {
    const u64 at = address + size;
    const process::Mapping* mapping = thread.find_anywhere(at);
    if (!mapping) break;
    const symbols::Object& object = *mapping->object;
    Bytes file = object.code_at(object.address_of(mapping->offset_of(at)));
    file = file.first(std::min<u64>({file.size(), mapping->end - at, into.size() - size}));
    std::ranges::copy(file, into.begin() + size);
    size_t count = file.size();

    const Process* process = find(object.identity().in_kernel() ? kKernel : context.pid);
    if (process && !process->cells.empty()) {
      const size_t first = at % kCellSize;
      const size_t most = std::min(into.size() - size, kCellSize - first);
      const auto cells = process->cells.find(at - first);
      const Cell cell =
          cells == process->cells.end() ? Cell{} : value_at(cells->second, context.time);
      for (count = 0; count < most; ++count) {
        if (cell.known >> (first + count) & 1)
          into[size + count] = cell.bytes[first + count];
        else if (count >= file.size())
          break;
      }
    }
    if (count == 0) break;
    size += count;
  }
  return size;
}

}  // namespace bt::trace
