#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "record/x86/exact_trace/fragment_writer.h"
#include "record/x86/exact_trace/guest_code.h"

namespace bt::record::exact_trace {

// The translations of one address space. Its threads run in them while they are added to, linked
// and killed, so space is never reused: a killed fragment only loses its entry.
class CodeCache {
 public:
  // A place in the region, in the program's terms.
  struct Place {
    Point point;
    const Fragment* fragment = nullptr;  // null inside the stubs
    u64 address = 0;                     // unless the point is about an exit
  };

  CodeCache(u8* region, GuestCode& code, const TraceOptions& options);

  // Null if the instruction at `address` should fault. Throws if it cannot be translated.
  // `tid` is any live thread. The result is valid until the next call.
  const Fragment* fragment_at(u64 address, u32 tid);
  // Null unless it is translated already.
  const Fragment* find(u64 address) const;
  // Makes an exit that led to the recorder lead to `target`, if it still needs to.
  void connect(u32 exit, const Fragment& target);
  void kill_fragment_of(u32 exit) { kill(exits_[exit].step.fragment); }
  void forget(u64 start, u64 end);
  // A thread that branches to such an address always goes to the recorder.
  bool is_stop(u64 address) const {
    return options_.has_trigger && (code_.is_function_entry(address) || stops_.contains(address));
  }
  void stop_at(u64 address);

  Place locate(u32 offset) const;
  std::span<const Exit> exits() const { return exits_; }
  std::span<const Fragment> fragments() const { return fragments_; }
  // Of a fragment's instructions, and then of others.
  Bytes lengths_from(const Fragment& fragment) const {
    return Bytes(lengths_).subspan(fragment.first_length);
  }
  // For a thread that has run a fragment up to the instruction at `address`.
  Step step_inside(const Fragment& fragment, u64 address, u8 not_taken) const;
  std::span<const PackedStep> packed_steps() const { return packed_steps_; }
  const Stubs& stubs() const { return stubs_; }

 private:
  u32 translate(u64 address);
  void translate_ahead(u32 first);
  void add_to_table(u32 index);
  void remove_from_table(u32 index);
  void kill(u32 index);
  void kill_overlapping(u64 start, u64 end);
  u32 compare_offset(u32 index) const;
  void set_table_head(u16 slot, u32 index);

  u8* region_;
  GuestCode& code_;
  const TraceOptions& options_;
  std::set<u64> stops_;
  std::vector<Point> points_;
  Assembler out_;
  Stubs stubs_;
  SourceBlock block_;
  std::vector<Fragment> fragments_;
  std::vector<u8> lengths_;
  std::vector<Exit> exits_;
  std::vector<PackedStep> packed_steps_;                  // of the exits
  absl::flat_hash_map<u64, u32> alive_;                   // by address
  absl::flat_hash_map<u16, u32> table_heads_;             // by slot
  absl::flat_hash_map<u64, std::vector<u32>> unlinked_;   // exits, by target
  std::map<u64, std::vector<u32>> fragments_by_stretch_;  // by address / kLongestBlock
};

}  // namespace bt::record::exact_trace
