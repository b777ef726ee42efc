#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/frozen.h"
#include "base/interner.h"
#include "base/sequence_table.h"
#include "binary/names/pattern.h"
#include "formats/perfdata/header.h"
#include "profile/branch_tally.h"
#include "profile/effort.h"
#include "profile/finding.h"
#include "replay/unwind/stack_end.h"

namespace bt::stream {
class Recording;
}

// Recordings boiled down to what is distinct in them. Numbers refer to the Profile's arrays.
namespace bt::profile {

// An index into Profile::texts. 0 is the empty text.
using TextId = u32;

struct Weight {
  u64 samples = 0;
  u64 period = 0;

  Weight& operator+=(const Weight& other) {
    samples += other.samples;
    period += other.period;
    return *this;
  }
};

// Who ran, where and when: only as much of it as was asked for.
struct Context {
  u32 event = 0;
  u32 comm = 0;  // an Origin
  i32 pid = 0;
  i32 tid = 0;
  i32 cpu = 0;
  u64 time = 0;

  BT_COMPARED_BY(Context, event, comm, pid, tid, cpu, time)
};

// One instruction, whichever process ran it.
struct Location {
  enum class Role : u8 {
    kCode,
    kGarbage,  // [unknown]: all the words of an object that stood in call chains, but are no calls
    kCut,   // [truncated]: ends a call chain that is not whole. The offset is its unwind::StackEnd.
    kSkid,  // [skid]: parts the sampled place from a chain that was taken somewhere else
    kLeftOut,  // [calls left out]: stands for the inner calls of a chain
  };

  const symbols::Object* object = nullptr;  // null outside any mapping
  u64 offset = 0;                           // or the address, without an object
  u64 run_time_address = 0;                 // only if asked for
  perfdata::CpuMode mode = perfdata::CpuMode::kUnknown;
  bool is_return_address = false;
  Role role = Role::kCode;
  u32 hidden_frames = 0;  // the innermost ones, in a stack that does not show them

  BT_COMPARED_BY(Location, object, offset, run_time_address, mode, is_return_address, role,
                 hidden_frames)
};

// A names::Function, in numbers.
struct Definition {
  TextId name = 0;
  TextId source_name = 0;
  TextId path = 0;
  u32 line = 0;
  u64 mark = 0;
  bool is_unique = false;

  BT_COMPARED_BY(Definition, name, source_name, path, line, mark, is_unique)
};

// A profile has one for each function, with all its copies and parts.
struct Function : Definition {
  const symbols::Object* object = nullptr;
  // Its name, and what tells it from others of that name.
  TextId label = 0;
  TextId label_beside_binary = 0;
};

// A function at a location. Several stand at one where calls were inlined.
struct Frame {
  const Function* function = nullptr;  // null if it has no name
  // The function in whose text the line is, and how far down; null if the line is in another file.
  const Function* line_owner = nullptr;
  u32 line_offset = 0;
  u32 location = 0;
  TextId path = 0;
  TextId file = 0;     // as much of the path's end as tells it from the others
  u32 line = 0;        // 0 if unknown
  u32 first_line = 0;  // of the function; 0 if unknown
  bool inlined = false;

  TextId name() const { return function ? function->name : 0; }
  TextId label(bool beside_binary = false) const {
    return !function ? 0 : beside_binary ? function->label_beside_binary : function->label;
  }
};

// What the files say about a location.
struct Place {
  u64 address = 0;  // within its binary
  TextId object = 0;
  TextId symbol = 0;
  u64 symbol_offset = 0;
  u32 first_frame = 0;  // the innermost; there is always one
  u32 frame_count = 0;
  u32 shown_frame = 0;  // that too, or with --mine the innermost that is the user's own
  bool is_mine = false;
};

// A branch that was taken, between two locations.
struct Edge {
  u32 from = 0;
  u32 to = 0;

  BT_COMPARED_BY(Edge, from, to)
};

// Executions of a branch that are alike in all that was asked for.
struct Transfer {
  static constexpr u32 kNoEdge = UINT32_MAX;
  static constexpr u32 kHiddenEdge = kNoEdge - 1;  // a filter may have left it out

  u32 context = 0;
  u32 edge = 0;
  u32 previous_edge = kNoEdge;  // from whose target the code ran straight to this branch
  u32 flag_bits = 0;
  u32 batch = 0;  // of samples, for judging how well they agree

  bool follows_run() const { return previous_edge < kHiddenEdge; }
  perfdata::BranchFlags flags() const { return {flag_bits}; }
  BT_COMPARED_BY(Transfer, context, edge, previous_edge, flag_bits, batch)
};

// Straight code that a trace shows to have run: from one location up to another.
struct Run {
  u32 start = 0;
  u32 end = 0;
  bool ends_in_branch = false;  // the instruction at `end` ran too, and was a taken branch
  u64 count = 0;
};

// Executions of a branch in a trace that went one way. If that is not to take it, the edge leads to
// the next instruction.
struct Way {
  u32 context = 0;
  u32 edge = 0;
  bool is_taken = false;

  BT_COMPARED_BY(Way, context, edge, is_taken)
};

// An instruction, in threads of one name.
struct TimedInstruction {
  u32 context = 0;
  u32 location = 0;
  Effort effort;
};

// How the time of a first run becomes cycles.
struct Clock {
  double gigahertz = 0;
  double misprediction_cycles = 0;
};

struct StackCounts {
  Weight weight;
  PackedTallies tallies;  // for each branch of the history
};

// Samples with one context, location, branch history and call chain.
class Stack {
 public:
  using Row = SequenceTable<StackCounts>::Row;
  static constexpr size_t kHeaderWords = 3;

  explicit Stack(const Row* row) : row_(row), locations_(recorded_place()) {}
  Stack(const Stack& recorded, Sequence locations) : row_(recorded.row_), locations_(locations) {}

  u32 context() const { return row_->sequence[0]; }
  // The place that is charged, and then its callers.
  Sequence locations() const { return locations_; }
  u32 location() const { return locations_[0]; }
  bool has_chain() const { return !recorded_chain().empty(); }
  // Edges, newest first, without loops.
  Sequence history() const { return row_->sequence.subspan(kHeaderWords, row_->sequence[2]); }
  const Weight& weight() const { return row_->value.weight; }
  const PackedTallies& tallies() const { return row_->value.tallies; }

  // For judging the recording itself. The chain need not start at the sampled place.
  u32 recorded_location() const { return row_->sequence[1]; }
  Sequence recorded_place() const { return row_->sequence.subspan(1, 1); }
  Sequence recorded_chain() const {
    return row_->sequence.subspan(kHeaderWords + row_->sequence[2]);
  }

 private:
  const Row* row_;
  Sequence locations_;
};

// What a recording says about itself. The texts are printable, and empty if it does not say.
struct Input {
  std::string name;
  std::string host;
  std::string system;
  std::string processor;
  std::string command;
  i64 written = 0;   // in seconds since 1970; 0 for a pipe
  u64 duration = 0;  // in nanoseconds
  bool is_trace = false;
  bool is_counted = false;     // it has the runs of all its branches,
  bool is_modelled = false;    // and their misses
  std::optional<Clock> clock;  // if it has efforts
  u64 lost_samples = 0;
  std::vector<Finding> losses;
};

// Whose samples these are.
struct Origin {
  std::string comm;  // printable
  u32 input = 0;     // the first of those that were not kept apart

  BT_COMPARED_BY(Origin, comm, input)
};

// How locations become frames.
struct Naming {
  // Without inlines, a location has one frame: its linker symbol, at the innermost line.
  bool inlines = true;
  bool lines = true;
  bool demangle = true;
  names::IsMine is_mine;

  bool needs_debug_info() const { return inlines || lines; }
};

// Made by load(), and never changed. A copy is cheap, and lasts by itself.
struct Profile {
  Frozen<Input> inputs;
  // Those of different recordings are the same if their names are. The first one's come first.
  Frozen<perfdata::Event> events;
  Frozen<Origin> origins;
  Frozen<const symbols::Object*> objects;  // in an order that does not depend on timing
  // The first recording, and those whose objects are referred to.
  Frozen<std::shared_ptr<const stream::Recording>> recordings;
  bool has_like_stacks = true;  // all inputs recorded them in one way

  // By event. They include the samples that a filter on threads or a Selection left out.
  Frozen<Weight> totals;
  Frozen<u64> branch_totals;
  Frozen<u64> pass_totals;
  // Samples whose copied stack was cut, by the size that would have held it, where that is known.
  std::map<u64, u64> cut_stack_sizes;
  u32 chosen_event = 0;  // by a Selection

  Frozen<Context> contexts;
  Frozen<Location> locations;
  Frozen<Edge> edges;
  Frozen<Stack> stacks;
  Frozen<std::pair<Transfer, u64>> transfers;  // with counts; one may be listed several times
  // Of a trace, with need::kRanges. Unlike the transfers, they reach to its very ends.
  Frozen<Run> runs;
  // These are empty unless every input has them, and may list one thing several times.
  Frozen<std::pair<Way, u64>> misses;  // what the model mispredicted
  Frozen<std::pair<Way, u64>> passes;  // all executions of branches that were not taken
  Frozen<TimedInstruction> efforts;
  std::vector<std::shared_ptr<const void>> stack_storage;

  Naming naming;
  Frozen<Place> places;  // by location
  Frozen<Frame> frames;
  Frozen<Function> functions;
  Frozen<std::string> texts;

  const stream::Recording& recording() const { return *recordings[0]; }
  const perfdata::Event& event() const { return events[chosen_event]; }
  const Weight& total() const { return totals[chosen_event]; }
  u32 event_of(const Stack& stack) const { return contexts[stack.context()].event; }
  bool is_modelled() const {
    return !inputs.empty() && std::ranges::all_of(inputs, &Input::is_modelled);
  }
  // Of all efforts.
  double timed_cycles() const {
    double cycles = 0;
    for (const TimedInstruction& timed : efforts) cycles += timed.effort.cycles;
    return cycles;
  }
  const Origin& origin_of(u32 context) const { return origins[contexts[context].comm]; }

  std::span<const Frame> frames_at(u32 location) const {
    return frames.subspan(places[location].first_frame, places[location].frame_count);
  }
  // The number of the frame that stands for a location.
  u32 frame_at(u32 location) const { return places[location].shown_frame; }

  // What stands for a frame without a name: "[program]", or by address "program+0x11c4".
  std::string unnamed(const Frame& frame, bool by_address = false) const;
  std::string name_or_binary(const Frame& frame) const {
    return frame.function ? texts[frame.name()] : unnamed(frame);
  }
};

}  // namespace bt::profile
