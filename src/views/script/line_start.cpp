#include "views/script/line_start.h"

#include "base/text.h"

namespace bt::script {
namespace {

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

bool shows_call_chain(const stream::Item& item, const ScriptOptions& options) {
  return options.call_chains && (options.fields[item.event->index] & field::kIp) &&
         item.event->attr.has_call_chain();
}

void print_line_start(const stream::Item& item, const perfdata::SampleIdentity& identity,
                      const ScriptOptions& options, Page& page) {
  using namespace field;
  const Fields fields = options.fields[item.event->index];
  TextBuffer& out = page.text;
  if (fields & kComm) {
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
