#pragma once

#include <string>
#include <vector>

#include "base/types.h"
#include "formats/perfdata/format.h"

namespace bt::perfdata {

enum class EventType : u32 { kHardware, kSoftware, kTracepoint, kCache, kRaw, kBreakpoint };

inline constexpr unsigned kArmLinkRegister = 30;
// In sig_data, which only a live event uses: the translator counted every instruction.
inline constexpr u64 kCountedInSoftware = 0x6274'636f'756e'7401;

// Positions in the bit field of perf_event_attr.
enum class AttrFlag : u8 {
  kInherit = 1,
  kExcludeUser = 4,
  kExcludeKernel = 5,
  kExcludeHypervisor = 6,
  kFrequency = 10,
  kPreciseIp = 15,  // two bits
  kSampleIdAll = 18,
  kExcludeHost = 19,
  kExcludeGuest = 20,
  kExcludeCallchainKernel = 21,
  kExcludeCallchainUser = 22,
  kUseClockId = 25,
  kAuxOutput = 31,
  kDeferCallchain = 38,
  kLastKnown = 39,
};

// perf_event_attr, in this machine's byte order. Fields that a short one lacks are 0.
struct Attr {
  static constexpr size_t kSmallestSize = 64;

  EventType type = EventType::kHardware;
  u32 size = 0;
  u64 config = 0;
  u64 sample_period = 0;  // or the frequency
  u64 sample_type = 0;
  u64 read_format = 0;
  u64 flags = 0;
  u32 wakeup_events = 0;
  u32 breakpoint_type = 0;
  u64 config1 = 0;
  u64 config2 = 0;
  u64 branch_sample_type = 0;
  u64 sample_regs_user = 0;
  u32 sample_stack_user = 0;
  i32 clock_id = 0;
  u64 sample_regs_intr = 0;
  u32 aux_watermark = 0;
  u16 sample_max_stack = 0;
  u32 aux_sample_size = 0;
  u64 sig_data = 0;
  u64 config3 = 0;
  bool uses_later_fields = false;  // than config4, which like the other configs is the PMU's affair
  // perf's --off-cpu, which only its name tells: each sample is a wait, and its period nanoseconds.
  bool is_off_cpu = false;
  // Set by the reader: its branches are those of a trace, and their predictions are modelled.
  bool is_from_trace = false;

  static Attr parse(Bytes bytes, bool swap);

  bool is(AttrFlag flag) const { return flags >> static_cast<int>(flag) & 1; }
  unsigned precise_ip() const { return flags >> static_cast<int>(AttrFlag::kPreciseIp) & 3; }
  bool samples(u64 fields) const { return sample_type & fields; }

  // cpu-clock or task-clock, whose periods are nanoseconds.
  bool is_clock() const { return type == EventType::kSoftware && config <= 1; }
  // It counts time, cycles or misses, which vary with the machine's load, and not the program's
  // work.
  bool depends_on_speed() const;
  // A Branch Trace Store event: each sample is one branch, from `ip` to `addr`.
  bool is_branch_trace() const;
  bool lists_branches() const { return is_branch_trace() && samples(field::kAddr); }
  // The branch stack holds the call stack, not a history.
  bool has_branch_call_stack() const {
    return samples(field::kBranchStack) && (branch_sample_type & branch_filter::kCallStack);
  }
  bool has_branch_history() const {
    return samples(field::kBranchStack) && !has_branch_call_stack();
  }
  // No filter hides taken branches, so code ran straight between two that were recorded.
  bool records_every_branch() const;
  // No hardware gives a timer's samples branch stacks: Backtrail's recorder made them.
  bool has_software_branches() const {
    return type == EventType::kSoftware && has_branch_history() && !is_from_trace;
  }
  // Each sample stands for all executions of an instruction on one call path.
  bool is_exact_count() const {
    return type == EventType::kHardware && sig_data == kCountedInSoftware;
  }
  // Its samples also carry the long paths that their branch stacks were drawn from: PathCounts.
  bool has_paths() const { return has_software_branches() && samples(field::kRaw); }
  bool has_copied_stack() const { return samples(field::kRegsUser) && samples(field::kStackUser); }
  // On AArch64: a walk along frame pointers comes with the link register.
  bool has_link_register() const {
    return samples(field::kRegsUser) && (sample_regs_user >> kArmLinkRegister & 1);
  }
  // Its samples are those of a BPF program, whose raw data holds the real thread, period and chain.
  bool has_waits_in_raw_data() const { return is_off_cpu && samples(field::kRaw); }
  bool has_call_chain() const {
    return samples(field::kCallchain) || has_copied_stack() || has_branch_call_stack() ||
           has_waits_in_raw_data();
  }

  // The name for an event whose recording gives it none.
  std::string default_name() const;
};

// The bits of perf_event_attr, under the names of include/uapi/linux/perf_event.h.
// These join the names of the bits that are set with "|".
std::string sample_field_names(u64 sample_type);
std::string read_format_names(u64 read_format);
std::string branch_filter_names(u64 branch_sample_type);

// The members of the bit field that are not 0, with their values.
std::vector<std::pair<std::string_view, unsigned>> flags_set(const Attr& attr);

// Those after type, size and config that are not 0, under perf's names and in its order.
std::vector<std::pair<std::string_view, std::string>> fields_set(const Attr& attr);

}  // namespace bt::perfdata
