#pragma once

#include "base/parallel.h"
#include "profile/collect/address_cache.h"
#include "profile/collect/collect.h"
#include "replay/process/address_space.h"
#include "replay/stream/call_chain.h"

namespace bt::profile {

// The numbers that all threads give to what they meet.
struct Numbering {
  Interner<Context> contexts;
  Interner<Location> locations;
  Interner<Edge> edges;
};

// Turns one thread's run-time addresses into the numbers of locations and edges. When it first
// meets an object, it starts reading that object's files in the background.
class Locator {
 public:
  Locator(const CollectOptions& options, Numbering& numbering, BackgroundTasks& background)
      : options_(options), numbering_(numbering), background_(background) {}

  u32 context_of(const perfdata::Event& event, const process::ThreadView& thread,
                 const perfdata::SampleIdentity& sample);

  u32 locate(const process::ThreadView& thread, const stream::ChainFrame& frame) {
    return locations_.get(
        thread, frame.address, static_cast<u32>(frame.mode) << 1 | frame.is_return_address,
        [&] { return thread.find(frame.address - frame.is_return_address, frame.mode); },
        [&](const process::Mapping* mapping) { return intern(mapping, frame); });
  }
  // Announces a locate() that is soon to come.
  void expect(u64 address) { locations_.expect(address); }

  // Appends the chain's locations to `key`, which must not be empty.
  void locate_chain(const process::ThreadView& thread, const stream::CallChain& chain,
                    std::vector<u32>& key);
  u32 locate_branch_end(const process::ThreadView& thread, u64 address);

  u32 edge_of(const process::ThreadView& thread, u64 from, u64 to) {
    return edges_.get(thread, from, to, [&] {
      return numbering_.edges.intern(
          Edge{locate_branch_end(thread, from), locate_branch_end(thread, to)});
    });
  }

  void prepare(const symbols::Object& object);

 private:
  // A word of a recorded call chain, as a location. It counts as garbage only after other garbage
  // if the two differ.
  struct Caller {
    u32 location;
    u32 after_garbage : 31;
    u32 is_garbage : 1;
  };

  Caller judge_caller(const process::Mapping* mapping, const stream::ChainFrame& frame);
  u32 marker(const Location& location);
  u32 intern(const process::Mapping* mapping, const stream::ChainFrame& frame);

  const CollectOptions& options_;
  Numbering& numbering_;
  BackgroundTasks& background_;
  std::optional<std::pair<Context, u32>> last_context_;
  absl::flat_hash_map<Context, u32> contexts_;
  AddressCache<u32> locations_;
  AddressCache<Caller> callers_;
  absl::flat_hash_map<Location, u32> markers_;
  EdgeCache edges_;
};

// A walk along frame pointers goes on through code that has none, and then reports whatever it
// finds in memory. Such a value must not be named after the function that it happens to lie in.
enum class ReturnAddress : u8 {
  kPlausible,
  kSignalReturn,  // to the first instruction of the code that ends a signal handler
  kWithoutCall,   // in code, but no call comes before it
  kImpossible,    // not in code, or a pointer to a function
};

// `mapping` holds the byte before `address`, or is null.
ReturnAddress judge_return_address(const process::Mapping* mapping, u64 address);

}  // namespace bt::profile
