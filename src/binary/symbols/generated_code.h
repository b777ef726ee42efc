#pragma once

#include <memory>

#include "base/file.h"
#include "binary/symbols/dwarf/line_table.h"
#include "binary/symbols/search.h"
#include "binary/symbols/symbol_table.h"

namespace bt::symbols {

// A jitdump file: the log in which a JIT compiler writes each function's name, code and lines.
// Run-time addresses get reused, so a function is known by the *offset* of its code in this file.
class JitDump {
 public:
  // From `time` on, the `size` bytes at `address` are those at `offset`.
  struct Load {
    u64 time;
    u64 address;
    u64 size;
    u64 offset;
  };
  struct Line {
    const dwarf::SourceFile* file;
    u32 number;
  };

  static bool recognises(Bytes file);
  // Keeps the functions before any damage.
  explicit JitDump(MappedMemory file);
  JitDump(const JitDump&) = delete;

  Bytes bytes() const { return file_.bytes(); }
  u16 machine() const { return machine_; }
  // Whether its times are the monotonic clock's, and not the CPU's counter.
  bool has_monotonic_times() const { return has_monotonic_times_; }
  // In the order of time.
  std::span<const Load> loads() const { return loads_; }

  std::span<const Symbol> functions() const { return functions_; }
  const Symbol* function_at(u64 offset) const;
  // For one of functions(). Empty if it has no unwind record.
  Bytes eh_frame_of(const Symbol& function) const {
    return eh_frames_[&function - functions_.data()];
  }
  Bytes code_at(u64 offset) const;
  std::optional<Line> line_at(u64 offset) const;
  // Whether a function of another name was at that run-time address earlier.
  bool is_reused(u64 offset) const;

 private:
  class Parser;

  MappedMemory file_;
  u16 machine_ = 0;
  bool has_monotonic_times_ = true;
  std::vector<Load> loads_;
  std::vector<Symbol> functions_;  // by offset
  std::vector<u64> addresses_;     // where each was loaded
  std::vector<Bytes> eh_frames_;
  std::deque<dwarf::SourceFile> files_;
  std::vector<Line> lines_;
  RangeMap line_by_offset_;
  Lazy<RangeMap> first_by_address_;  // counts functions from the end
};

// What a JIT compiler wrote about its code: a perf-PID.map or a jitdump.
struct GeneratedCode {
  std::optional<MappedMemory> map;
  std::unique_ptr<JitDump> dump;
  std::vector<std::string> tried;
};

GeneratedCode find_generated_code(const ObjectIdentity& identity, const Search& search);

}  // namespace bt::symbols
