#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "formats/perfdata/header.h"

// What `script` prints of each sample, and how -F changes that.
namespace bt::script {

// A set of the bits below.
using Fields = u32;

namespace field {
enum : Fields {
  kComm = 1 << 0,
  kPid = 1 << 1,
  kTid = 1 << 2,
  kCpu = 1 << 3,
  kMisc = 1 << 4,
  kTime = 1 << 5,
  kPeriod = 1 << 6,
  kEvent = 1 << 7,
  kFlags = 1 << 8,
  kTrace = 1 << 9,
  kAddr = 1 << 10,
  kDataSource = 1 << 11,
  kWeight = 1 << 12,
  kInstructionLatency = 1 << 13,
  kRetireLatency = 1 << 14,
  kIp = 1 << 15,
  kSymbol = 1 << 16,
  kSymbolOffset = 1 << 17,
  kDso = 1 << 18,
  kDsoOffset = 1 << 19,
  kSourceLine = 1 << 20,
  kInterruptRegisters = 1 << 21,
  kUserRegisters = 1 << 22,
  kBranchStack = 1 << 23,
  kBranchStackSymbols = 1 << 24,
  kBranchStackOffsets = 1 << 25,
  kPhysicalAddress = 1 << 26,
  kDataPageSize = 1 << 27,
  kCodePageSize = 1 << 28,
};
// Those that say how an address is spelled.
inline constexpr Fields kSpelling = kSymbol | kSymbolOffset | kDso | kDsoOffset | kSourceLine;
inline constexpr Fields kAnyBranchStack = kBranchStack | kBranchStackSymbols | kBranchStackOffsets;
}  // namespace field

// Comma-separated, for the help text.
std::string field_names();

// The -F options of one command line.
class FieldChoice {
 public:
  // "[KIND:]NAME,..." replaces the fields; with + and - it changes them. Throws Error.
  void apply(std::string_view list);
  static bool is_field_list(std::string_view word);

  // By event. Nothing at all is printed of an event without fields. Throws Error if a field was
  // asked for that the recording cannot give.
  std::vector<Fields> for_events(const perfdata::Header& header, bool shows_call_chains) const;

 private:
  enum Kind : u8 { kHardware, kSoftware, kTracepoint, kCache, kRaw, kBreakpoint, kOther, kKinds };
  struct Choice {
    bool replaces_defaults = false;
    Fields added = 0;
    Fields removed = 0;
  };

  static Kind kind_of(const perfdata::Header& header, const perfdata::Event& event);
  static Fields defaults_of(Kind kind);

  std::array<Choice, kKinds> choices_;
};

}  // namespace bt::script
