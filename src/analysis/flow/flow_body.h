#pragma once

#include <absl/container/inlined_vector.h>

#include "analysis/flow/call_sink.h"

namespace bt::analysis::flow {

// Straight code in which neither the line nor the inlined call changes, and none begins.
struct Piece {
  const Place* place;  // its first instruction
  u32 instructions;
};

// Follows the instructions of one call, and shows its inlined calls and source lines.
//
// An optimizer mixes inlined code with its caller's, so running some of it need not be a call of
// it. Where the compiler has marked the beginnings (InlinedEntries), a call is made when its mark
// has been passed; before that, its instructions are its caller's. Elsewhere it counts as a new
// call when it is entered where the current call of it has been entered before.
class Body {
 public:
  void execute(const Place& place, bool with_lines, CallSink& sink);
  // For the instructions that execute() was last told of.
  void spend(const Cost& cost, const Line& line, CallSink& sink);
  // A jump backwards. The next instruction shows its line even if that is the last one's.
  void note_loop() {
    line_ = {};
    has_looped_ = true;
  }
  // Makes this scope, and no deeper one, the open one.
  void show(const Scope* scope, CallSink& sink);
  // For a call that was under way when the trace began, or its stack was taken up.
  void start_inside(const Place& place, Label::Start start, CallSink& sink);

 private:
  struct Call {
    u64 number = 0;  // of the last one, among all that this body has made; 0 if none
    absl::InlinedVector<u64, 2> entries;  // without marks
  };

  void pass_marks(const Place& place);
  bool begins(const Scope* scope, u64 address);
  bool is_made(const Scope* scope) const;
  void open(const Scope* scope, Label::Kind kind, Label::Start start, CallSink& sink);

  const Scope* executing_ = nullptr;  // the innermost that is made
  const Scope* shown_ = nullptr;
  Line line_;
  bool has_looped_ = false;
  u64 calls_made_ = 0;
  absl::InlinedVector<u64, 4> passed_;  // the keys of marks whose calls have not run yet
  absl::flat_hash_map<const Scope*, Call> calls_;
};

}  // namespace bt::analysis::flow
