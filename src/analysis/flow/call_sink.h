#pragma once

#include "analysis/flow/flow_places.h"

namespace bt::analysis::flow {

// One line of a tree of calls.
struct Label {
  enum class Kind : u8 {
    kCall,
    kTailCall,
    kInlined,
    kInlinedAgain,  // more of an inlined call that other code had interrupted
    kInlinedMaybe,  // code of an inlined call whose beginning has not run
    kSignalHandler,
    kSourceLine,
    kNote,
    kCrash,    // a note of a fault, or of a signal that ends the thread
    kGroup,    // holds what repeats together
    kLeftOut,  // stands for lines that were not kept
  };
  enum class Start : u8 {
    kSeen,
    kEarlier,  // than the trace, or than a gap in it
    kResumed,  // on a stack that had been put aside
  };

  Kind kind = Kind::kGroup;
  Start start = Start::kSeen;
  const std::string* text = nullptr;
  const symbols::Object* object = nullptr;  // only where it is not the caller's
  Line line;                                // for a call, where it was made

  bool is_call() const { return kind <= Kind::kSignalHandler; }
  bool operator==(const Label&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Label& label) {
    const u64 small = u64{label.line.number} << 16 | static_cast<u64>(label.kind) << 8 |
                      static_cast<u64>(label.start);
    return Hash::combine(std::move(hash), small, label.text, label.object, label.line.file);
  }
};

// Of a call and all that it calls.
struct Cost {
  u64 instructions = 0;
  u64 in_kernel = 0;  // nanoseconds in system calls

  Cost& operator+=(const Cost& other) {
    instructions += other.instructions;
    in_kernel += other.in_kernel;
    return *this;
  }
  bool operator==(const Cost&) const = default;
};

// Hears of one thread's calls as they begin and end.
class CallSink {
 public:
  virtual ~CallSink() = default;

  // `wanted` is whether --from names it.
  virtual void open(const Label& label, bool wanted) = 0;
  virtual void close() = 0;
  // A source line or a note.
  virtual void add(const Label&) {}
  // Only if costs are asked for. It belongs to the call that lies `levels_up` above the innermost
  // open one.
  virtual void spend(const Cost&, const Line&, u32 /*levels_up*/) {}
  // The calls that are open are about to be closed, though they have not returned.
  virtual void cut_short() {}
  // For a call whose caller becomes known only when it returns: the first closes it, and the second
  // comes once that caller is open.
  virtual void take_out(Line /*call*/) { close(); }
  virtual void put_back() {}
};

}  // namespace bt::analysis::flow
