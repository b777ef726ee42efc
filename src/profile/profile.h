#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/interner.h"
#include "base/sequence_table.h"
#include "profile/branch_tally.h"
#include "profile/chain_end.h"

namespace bt::symbols {
class Object;
}

// A recording boiled down to what is distinct in it. Numbers refer to the Profile's vectors.
namespace bt::profile {

class Recording;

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
  u32 comm = 0;  // for Machine::name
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
    kCut,      // [truncated]: ends a call chain that is not whole. The offset is its ChainEnd.
  };

  const symbols::Object* object = nullptr;  // null outside any mapping
  u64 offset = 0;                           // or the address, without an object
  u64 run_time_address = 0;                 // only if asked for
  perfdata::CpuMode mode = perfdata::CpuMode::kUnknown;
  bool is_return_address = false;
  Role role = Role::kCode;

  BT_COMPARED_BY(Location, object, offset, run_time_address, mode, is_return_address, role)
};

// A function at a location. Several stand at one where calls were inlined.
struct Frame {
  u32 location = 0;
  TextId function = 0;
  TextId path = 0;
  TextId file = 0;     // the path's last part
  u32 line = 0;        // 0 if unknown
  u32 first_line = 0;  // of the function; 0 if unknown
  bool inlined = false;
  // The function in whose text the line is, and how far down; 0 if the line is in another file.
  TextId line_owner = 0;
  u32 line_offset = 0;
};

// What the files say about a location.
struct Place {
  u64 address = 0;  // within its binary
  TextId object = 0;
  TextId symbol = 0;
  u64 symbol_offset = 0;
  u32 first_frame = 0;  // the innermost; there is always one
  u32 frame_count = 0;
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

  u32 context = 0;
  u32 edge = 0;
  u32 previous_edge = kNoEdge;  // from whose target the code ran straight to this branch
  u32 flag_bits = 0;
  u32 batch = 0;  // of samples, for judging how well they agree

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

struct StackCounts {
  Weight weight;
  PackedTallies tallies;  // for each branch of the history
};

// Samples with one context, location, branch history and call chain.
class Stack {
 public:
  using Row = SequenceTable<StackCounts>::Row;
  static constexpr size_t kHeaderWords = 3;

  explicit Stack(const Row* row) : row_(row) {}

  u32 context() const { return row_->sequence[0]; }
  u32 location() const { return row_->sequence[1]; }
  // Edges, newest first, without loops.
  Sequence history() const { return row_->sequence.subspan(kHeaderWords, row_->sequence[2]); }
  // Locations, innermost first.
  Sequence chain() const { return row_->sequence.subspan(kHeaderWords + row_->sequence[2]); }
  const Weight& weight() const { return row_->value.weight; }
  const PackedTallies& tallies() const { return row_->value.tallies; }

 private:
  const Row* row_;
};

struct Profile {
  // By event. They include the samples that the filter on threads left out.
  std::vector<Weight> totals;
  std::vector<u64> branch_totals;
  // Samples whose copied stack was cut, by the size that would have held it, where that is known.
  std::map<u64, u64> cut_stack_sizes;
  const Recording* recording = nullptr;

  std::vector<Context> contexts;
  std::vector<Location> locations;
  std::vector<Edge> edges;
  std::vector<Stack> stacks;
  std::vector<std::pair<Transfer, u64>> transfers;  // with counts; one may be listed several times
  // Of a trace, with `transfer_ranges`. Unlike the transfers, they reach to its very ends.
  std::vector<Run> runs;
  SequenceTable<StackCounts> stack_storage;

  // Filled by symbolize().
  std::vector<Place> places;  // by location
  std::vector<Frame> frames;
  std::vector<std::string> texts;
  bool has_lines = false;  // they were looked up

  std::span<const Frame> frames_at(u32 location) const {
    return std::span(frames).subspan(places[location].first_frame, places[location].frame_count);
  }
};

}  // namespace bt::profile
