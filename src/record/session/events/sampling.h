#pragma once

#include <optional>

#include "record/session/events/event.h"

namespace bt::record {

enum class CallGraph : u8 { kNone, kUnwound, kFramePointer, kDwarf, kLbr };

// When samples are taken, and what they hold.
struct SamplingOptions {
  std::optional<u64> frequency;
  std::optional<u64> period;
  CallGraph call_graph = CallGraph::kNone;
  u32 stack_size = 8192;            // bytes copied for kDwarf
  std::optional<u32> unwound_size;  // for kUnwound; by default the most that the buffers allow
  u16 most_frames = 0;              // for kFramePointer; 0 is the kernel's limit
  u64 branch_filter = 0;            // a branch_sample_type; 0 for no branch stacks
  bool data_addresses = false;
  bool cpu = false;
  u64 more_fields = 0;  // of a sample_type
  std::optional<bool> with_period;
  u64 user_registers = 0;
  bool user_only = false;
  bool kernel_only = false;
  bool user_chains_only = false;
  bool kernel_chains_only = false;
  bool switch_events = false;
  bool off_cpu = false;
  bool identifier = false;  // the event's id lies where a reader finds it whatever the other fields
  bool build_ids_in_mappings = true;
  std::optional<i32> clock;  // of the records' times; by default the kernel's own
};

// The argument of --call-graph.
void parse_call_graph(std::string_view text, SamplingOptions& options);
// What -g means on this processor.
CallGraph default_call_graph();
// The argument of --user-regs; empty for all.
u64 parse_registers(std::string_view text);
u64 registers_for_unwinding();
// The argument of -k.
i32 parse_clock(std::string_view text);
// The present time, in nanoseconds.
u64 time_by(i32 clock);
// The argument of -j.
u64 parse_branch_filter(std::string_view text);
// The filter's bits that choose kinds of branches, not levels or details.
u64 branch_kinds(u64 filter);

// kernel.perf_event_max_sample_rate
u64 highest_frequency();

// Sets the rate, unless the event has its own, and the sample's fields.
void apply_sampling(const SamplingOptions& options, perfdata::Attr& attr);
// Also the levels.
void apply_sampling(const SamplingOptions& options, Event& event);
// Makes this the event that reports mappings, names, forks and exits.
void apply_tracking(const SamplingOptions& options, perfdata::Attr& attr);
// An event that never fires, with the identity fields of `model`.
Event make_dummy_event(const perfdata::Attr& model);

}  // namespace bt::record
