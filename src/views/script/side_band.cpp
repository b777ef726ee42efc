#include "views/script/side_band.h"

#include <sys/mman.h>

#include "base/text.h"

namespace bt::script {
namespace {

using perfdata::Record;
using enum perfdata::RecordType;

bool is_wanted(perfdata::RecordType type, const ScriptOptions& options) {
  if (type == kMmap || type == kMmap2) return options.mmap_events;
  if (type == kComm || type == kFork || type == kExit) return options.task_events;
  if (type == kSwitch || type == kSwitchCpuWide) return options.switch_events;
  return type == kLost && options.lost_events;
}

void print_mmap(const Record& record, TextBuffer& out) {
  const auto mmap = perfdata::MmapRecord::parse(record);
  out.print(" {}/{}: [{}({}) @ {}", mmap.pid, mmap.tid, c_hex(mmap.start), c_hex(mmap.length),
            c_hex(mmap.file_offset));
  if (record.type() == kMmap) {
    out << (mmap.executable ? "]: x " : "]: r ") << printable(mmap.path);
    return;
  }
  if (record.misc & perfdata::misc::kMmapBuildId)
    out.print(" <{}>", mmap.build_id.hex());
  else
    out.print(" {:02x}:{:02x} {} {}", mmap.major, mmap.minor, mmap.inode, mmap.inode_generation);
  out << "]: " << (mmap.protection & PROT_READ ? 'r' : '-')
      << (mmap.protection & PROT_WRITE ? 'w' : '-') << (mmap.protection & PROT_EXEC ? 'x' : '-')
      << (mmap.flags & MAP_SHARED ? 's' : 'p') << ' ' << printable(mmap.path);
}

void print_switch(const Record& record, TextBuffer& out) {
  const bool leaves = record.misc & perfdata::misc::kSwitchOut;
  const bool is_preempted = record.misc & perfdata::misc::kSwitchOutPreempt;
  (out << ' ').padded(!leaves ? "IN" : is_preempted ? "OUT preempt" : "OUT", -11);
  if (record.type() == kSwitch) return;
  ByteReader in = record.body();
  const i32 pid = in.read<i32>();
  out.print("  {} pid/tid: {:5}/{:<5}", leaves ? "next" : "prev", pid, in.read<i32>());
}

void print_body(const Record& record, TextBuffer& out) {
  switch (record.type()) {
    case kMmap:
    case kMmap2:
      return print_mmap(record, out);
    case kComm: {
      const auto comm = perfdata::CommRecord::parse(record);
      out.print("{}: {}:{}/{}", record.misc & perfdata::misc::kCommExec ? " exec" : "",
                printable(comm.name), comm.pid, comm.tid);
      return;
    }
    case kFork:
    case kExit: {
      const auto task = perfdata::TaskRecord::parse(record);
      out.print("({}:{}):({}:{})", task.pid, task.tid, task.parent_pid, task.parent_tid);
      return;
    }
    case kLost:
      (out << " lost ").decimal(perfdata::lost_count(record));
      return;
    default:
      return print_switch(record, out);
  }
}

void print_trace_error(const Record& record, TextBuffer& out) {
  ByteReader in = record.body();
  const u32 type = in.read<u32>();
  const u32 code = in.read<u32>();
  const i32 cpu = in.read<i32>();
  const i32 pid = in.read<i32>();
  const i32 tid = in.read<i32>();
  const bool has_time = in.read<u32>() != 0;
  const u64 address = in.read<u64>();
  const u64 time = has_time ? in.read<u64>() : 0;
  const std::string_view message = as_text(in.rest());
  out.print(" instruction trace error type {} time {}", type, time / 1'000'000'000);
  if (time) out.print(".{:09}", time % 1'000'000'000);
  out.print(" cpu {} pid {} tid {} ip {} code {}: {}\n", cpu, pid, tid, c_hex(address), code,
            printable(message.substr(0, message.find('\0'))));
}

using perfdata::RecordType;

void print_misc(const perfdata::Record& record, TextBuffer& out) {
  constexpr std::string_view kLevels[] = {"", "K", "U", "H", "G", "g", "", ""};
  std::string letters(kLevels[static_cast<size_t>(record.cpu_mode())]);
  const RecordType type = record.type();
  if ((type == RecordType::kMmap || type == RecordType::kMmap2) &&
      (record.misc & perfdata::misc::kMmapData))
    letters += 'M';
  if (type == RecordType::kComm && (record.misc & perfdata::misc::kCommExec)) letters += 'E';
  if ((type == RecordType::kSwitch || type == RecordType::kSwitchCpuWide) &&
      (record.misc & perfdata::misc::kSwitchOut))
    letters += record.misc & perfdata::misc::kSwitchOutPreempt ? "Sp" : "S";
  out.padded(letters, -6);
}

void print_name(std::string_view name, int width, TextBuffer& out) {
  if (std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; }))
    out.padded(name, width);
  else
    out.padded(printable(name), width);
}

i32 thread_of(const stream::Item& item, const perfdata::SampleIdentity& identity) {
  const bool is_exit = item.record.type() == RecordType::kExit;
  return is_exit ? perfdata::TaskRecord::parse(item.record).tid : identity.tid;
}

}  // namespace

void print_side_band(const stream::Item& item, const ScriptOptions& options, Page& page) {
  const Record& record = item.record;
  if (record.type() == kAuxtraceError) return print_trace_error(record, page.text);
  if (!item.event || !is_wanted(record.type(), options)) return;
  const auto identity = perfdata::SampleIdentity::parse(record);
  if (!options.samples.covers_cpu(identity.cpu)) return;
  TextBuffer body;
  print_body(record, body);
  print_line_start(item, identity, options, page);
  page.text << "PERF_RECORD_" << perfdata::record_type_name(record.type()) << body.view() << '\n';
}

bool shows_call_chain(const stream::Item& item, const ScriptOptions& options) {
  return options.call_chains && (options.fields[item.event->index] & field::kIp) &&
         item.event->attr.has_call_chain();
}

void print_line_start(const stream::Item& item, const perfdata::SampleIdentity& identity,
                      const ScriptOptions& options, Page& page) {
  using namespace field;
  const Fields fields = options.fields[item.event->index];
  TextBuffer& out = page.text;
  if (fields & field::kComm) {
    const int width = shows_call_chain(item, options) ? 0 : 16;
    if (options.forgets_exited_threads &&
        item.thread.exits > (item.record.type() == RecordType::kExit))
      out.padded(fmt::format(":{}", thread_of(item, identity)), width);
    else
      print_name(item.thread.name->text, width, out);
    out << ' ';
  }
  if ((fields & kPid) && (fields & kTid))
    (out.signed_decimal(identity.pid, 7) << '/').signed_decimal(identity.tid, -7) << ' ';
  else if (fields & (kPid | kTid))
    out.signed_decimal(fields & kPid ? identity.pid : identity.tid, 7) << ' ';
  if ((fields & kCpu) && identity.cpu < 0) out << "[-01] ";
  if ((fields & kCpu) && identity.cpu >= 0) (out << '[').decimal(identity.cpu, 3, '0') << "] ";
  if (fields & kMisc) print_misc(item.record, out);
  if (!(fields & kTime)) return;
  if (options.clock == ScriptOptions::Clock::kAbsolute)
    print_time(identity.time, options.nanoseconds, out);
  else
    page.leave_gap(Page::Gap::Kind::kTime, identity.time);
  out << ": ";
}

}  // namespace bt::script
