#pragma once

#include <absl/container/inlined_vector.h>

#include "analysis/flow/flow_tree.h"

namespace bt::analysis::flow {

// Follows the instructions of one call, and shows its inlined calls and source lines.
//
// An optimizer mixes inlined code with its caller's, so coming back to it need not be a new call.
// It counts as one when it is entered where the current call of it has been entered before.
class Body {
 public:
  void execute(const Place& place, bool with_lines, TreeBuilder& tree);
  // The next instruction shows its line even if that is the last one's.
  void note_loop() { line_ = {}; }
  // Makes this scope, and no deeper one, the open one.
  void show(const Scope* scope, TreeBuilder& tree);
  // For a call that was under way when the trace began.
  void start_inside(const Place& place, TreeBuilder& tree);

 private:
  bool enters_anew(const Scope* scope, u64 address);
  void open(const Scope* scope, Label::Kind kind, TreeBuilder& tree);

  const Scope* executing_ = nullptr;
  const Scope* shown_ = nullptr;
  Line line_;
  absl::flat_hash_map<const Scope*, absl::InlinedVector<u64, 3>> entries_;
};

}  // namespace bt::analysis::flow
