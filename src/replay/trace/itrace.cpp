#include "replay/trace/itrace.h"

#include "base/error.h"
#include "base/text.h"

namespace bt::trace {
namespace {

using isa::Transfer;

constexpr u64 kDefaultPeriod = 100'000;
constexpr size_t kDefaultStackSize = 64;
constexpr size_t kLargestStackSize = 1024;

std::optional<u64> take_number(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  if (digits.empty()) return std::nullopt;
  text.remove_prefix(digits.size());
  const auto number = parse_unsigned(digits);
  if (!number || *number >> 40) fail("{} is too large", digits);
  return number;
}

void take_period(std::string_view& text, Itrace& itrace) {
  constexpr std::pair<std::string_view, u64> kUnits[] = {
      {"ms", 1'000'000}, {"us", 1000}, {"ns", 1}, {"t", 1}, {"i", 0}};
  itrace.instruction_period = kDefaultPeriod;
  itrace.period_is_time = true;
  const auto number = take_number(text);
  if (!number) return;
  itrace.period_given = true;
  u64 nanoseconds = 1000;
  for (const auto& [unit, size] : kUnits) {
    if (!text.starts_with(unit)) continue;
    if (unit == "t") throw Unsupported("a period in ticks is not supported; give i, ns, us or ms");
    text.remove_prefix(unit.size());
    nanoseconds = size;
    break;
  }
  // Any period of 0 means every instruction.
  itrace.period_is_time = nanoseconds && *number;
  itrace.instruction_period = std::max<u64>(*number * std::max<u64>(nanoseconds, 1), 1);
}

}  // namespace

Itrace Itrace::parse(std::string_view text) {
  Itrace itrace;
  while (!text.empty()) {
    const char letter = text.front();
    text.remove_prefix(1);
    if (letter == 'b' || letter == 'c' || letter == 'r') {
      itrace.branches = true;
      itrace.calls |= letter == 'c';
      itrace.returns |= letter == 'r';
    } else if (letter == 'e') {
      itrace.errors = true;
    } else if (letter == 'i') {
      take_period(text, itrace);
    } else if (letter == 'l') {
      itrace.stack_size = take_number(text).value_or(kDefaultStackSize);
      if (itrace.stack_size < 1 || itrace.stack_size > kLargestStackSize)
        fail("a branch stack has from 1 to {} entries", kLargestStackSize);
    } else if (letter != ' ' && letter != ',') {
      throw Unsupported(fmt::format("'{}' is not one of the letters b, c, r, e, i and l", letter));
    }
  }
  return itrace;
}

bool Itrace::selects(const Branch& branch) const {
  if (!calls && !returns) return branches;
  const bool enters = branch.is_call() || branch.ends || branch.transfer == Transfer::kSyscall ||
                      branch.transfer == Transfer::kInterrupt ||
                      branch.cause == Branch::Cause::kAsynchronous;
  const bool comes_back = branch.is_return() || branch.transfer == Transfer::kFar ||
                          branch.cause == Branch::Cause::kBegin;
  return (calls && enters) || (returns && comes_back);
}

std::string_view kind_name(const Branch& branch) {
  if (branch.cause == Branch::Cause::kBegin) return "tr strt jmp";
  if (branch.cause == Branch::Cause::kAsynchronous) return branch.ends ? "tr end  async" : "hw int";
  const auto name = [&](std::string_view ending) {
    return branch.ends ? ending : ending.substr(8);
  };
  switch (branch.transfer) {
    case Transfer::kConditional:
      return name("tr end  jcc");
    case Transfer::kCall:
    case Transfer::kIndirectCall:
      return name("tr end  call");
    case Transfer::kReturn:
      return name("tr end  return");
    case Transfer::kSyscall:
      return name("tr end  syscall");
    case Transfer::kInterrupt:
      return name("tr end  int");
    case Transfer::kFar:
      return name("tr end  iret");
    default:
      return name("tr end  jmp");
  }
}

}  // namespace bt::trace
