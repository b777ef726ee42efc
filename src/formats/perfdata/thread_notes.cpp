#include "formats/perfdata/thread_notes.h"

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/text.h"

namespace bt::perfdata {
namespace {

constexpr u64 kThreadNotesKind = 0x62740020;
constexpr size_t kMostCallersInRecord = 4096;
// A frame that does not fit faults within this distance of the stack pointer.
constexpr u64 kNearStackPointer = 16 << 10;

enum class NotePart : u32 { kEnd, kFault, kFatal, kFirstCallers, kLastCallers };

// Linux's numbers on x86-64 and AArch64.
std::string name_of_signal(u32 number) {
  static const std::vector<std::string_view> names = split(
      "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP "
      "TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS",
      " ");
  return number - 1 < names.size() ? fmt::format("SIG{}", names[number - 1])
                                   : fmt::format("signal {}", number);
}

// By sigaction(2).
std::string_view reason_of_fault(const ThreadNotes::Signal& signal) {
  const auto is = [&](u32 number, i32 code) {
    return signal.number == number && signal.code == code;
  };
  if (signal.number == SIGSEGV &&
      signal.subject - signal.stack_pointer + kNearStackPointer < 2 * kNearStackPointer &&
      signal.subject < signal.stack_pointer + kPageSize)
    return ", next to the stack pointer: a stack overflow";
  if (is(SIGSEGV, SEGV_MAPERR)) return ", where nothing is mapped";
  if (is(SIGSEGV, SEGV_ACCERR)) return ", whose mapping forbids that access";
  if (is(SIGBUS, BUS_ADRERR)) return ", which its file cannot supply";
  if (is(SIGBUS, BUS_ADRALN)) return ", which is not aligned";
  if (is(SIGFPE, FPE_INTDIV)) return ": an integer division by zero, or one that overflows";
  return "";
}

}  // namespace

bool ThreadNotes::Signal::is_fault() const {
  return code > 0 &&
         (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE);
}

std::string ThreadNotes::Signal::describe() const {
  const std::string name = name_of_signal(number);
  if (is_fault() && code == SI_KERNEL)
    return name + " by a protection fault, for which the processor gives no address";
  if (is_fault())
    return fmt::format("{} at address {:#x}{}", name, subject, reason_of_fault(*this));
  return code <= 0 && subject ? fmt::format("{}, sent by process {}", name, subject) : name;
}

void ThreadNotes::read(const Record& record, std::map<i32, ThreadNotes>& by_thread) {
  ByteReader in = record.body();
  if (record.type() != RecordType::kEventUpdate || in.read<u64>() != kThreadNotesKind) return;
  ThreadNotes& notes = by_thread[in.skip(8).read<i32>()];
  const auto part = static_cast<NotePart>(in.read<u32>());
  if (part == NotePart::kEnd) {
    notes.end = static_cast<End>(std::min(in.read<u64>(), static_cast<u64>(End::kTrigger)));
    notes.slow_call = in.read<u64>();
  } else if (part == NotePart::kFault || part == NotePart::kFatal) {
    (part == NotePart::kFault ? notes.fault : notes.fatal) =
        Signal{in.read<u64>(), in.read<u32>(), in.read<i32>(), in.read<u64>(), in.read<u64>()};
  } else if (part == NotePart::kFirstCallers || part == NotePart::kLastCallers) {
    auto& callers = part == NotePart::kFirstCallers ? notes.first_callers : notes.last_callers;
    callers.resize(std::min<u64>(in.read<u64>(), callers.size()));
    while (!in.done()) callers.push_back(in.read<u64>());
  }
}

std::vector<ByteWriter> ThreadNotes::records(u64 event_id, u32 tid) const {
  std::vector<ByteWriter> all;
  const auto begin = [&](NotePart part) -> ByteWriter& {
    ByteWriter& out = all.emplace_back().begin_record(RecordType::kEventUpdate);
    out.put<u64>(kThreadNotesKind).put<u64>(event_id);
    return out.put<u32>(tid).put<u32>(static_cast<u32>(part));
  };
  const auto add_signal = [&](NotePart part, const Signal& signal) {
    ByteWriter& out = begin(part).put<u64>(signal.time).put<u32>(signal.number);
    out.put<i32>(signal.code).put<u64>(signal.subject).put<u64>(signal.stack_pointer).end_record();
  };
  const auto add_callers = [&](NotePart part, std::span<const u64> callers) {
    for (size_t done = 0; done < callers.size(); done += kMostCallersInRecord) {
      const size_t count = std::min(kMostCallersInRecord, callers.size() - done);
      begin(part).put<u64>(done).words(callers.subspan(done, count)).end_record();
    }
  };
  if (end != End::kThreadEnds)
    begin(NotePart::kEnd).put<u64>(static_cast<u64>(end)).put<u64>(slow_call).end_record();
  if (fault) add_signal(NotePart::kFault, *fault);
  if (fatal) add_signal(NotePart::kFatal, *fatal);
  add_callers(NotePart::kFirstCallers, first_callers);
  add_callers(NotePart::kLastCallers, last_callers);
  return all;
}

}  // namespace bt::perfdata
