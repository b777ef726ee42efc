#pragma once

#include <absl/container/inlined_vector.h>

#include "analysis/flow/flow_tree.h"

// Calls are rebuilt from branches alone, and real code does not pair each call with a return. Tail
// calls and PLT stubs enter a function by a jump; longjmp and exceptions leave many at once;
// signals and retpolines return to where nothing was called; and a trace may start deep in a stack,
// or have gaps.
//
// So the walker keeps a stack of its own, with the address that each frame will return to, and lets
// each branch mend it. Inlined calls have no branches at all: they come from the frames that the
// namer gives for the code in between. Every call that is begun is ended, so the tree is whole at
// any point where the trace stops.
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

struct Options {
  u32 depth = kAnyDepth;
  CodeChoice code;
  bool lines = false;
  bool plt = false;
  bool kernel = false;
};

// Turns one thread's branches into calls. A trace has no stack pointer, so frames end by what the
// branches say: a return names its frame by its address, and a jump by the function it lands in.
class Walker {
 public:
  struct Call {
    const Function* function;
    const Place* site;  // null if unknown
  };

  Walker(trace::Trace& trace, Places& places, Tree& tree, const Options& options)
      : trace_(trace),
        places_(places),
        options_(options),
        tree_(tree, options.code.prunes() ? kAnyDepth : options.depth, !options.code.from.empty()) {
  }

  // A stretch is begun, its branches are taken, and it is ended.
  void begin(const trace::ThreadStretch& stretch);
  void take(const trace::Branch& branch);
  void end(const trace::ThreadStretch& stretch);
  // Returns the root of the thread's tree.
  u32 finish();

  bool is_showing() const { return tree_.is_showing(); }
  // Those that are shown, outermost first.
  std::vector<Call> calls() const;

 private:
  struct Frame {
    enum class Kind : u8 { kRoot, kCall, kTailCall, kSignal, kKernel };
    // A hidden PLT stub stands for the function that it is about to reach.
    enum class Stub : u8 { kNo, kStub, kAboutToBind, kBinding };

    Kind kind = Kind::kRoot;
    const Function* function = nullptr;  // null for a signal whose handler has returned
    const Place* site = nullptr;
    u64 return_address = 0;  // or where a signal or the kernel has interrupted
    u64 landing = 0;         // for longjmp
    Stub stub = Stub::kNo;
    bool shown = false;
    bool continues_caller = false;  // a part that was split off has no node of its own
    Body body;
  };
  // Straight code, and where it led last time.
  struct Run {
    std::vector<const Place*> changes;  // where the line or the scope changes
    const Place* last = nullptr;
    u64 to = 0;
    const Place* target = nullptr;
  };

  const Place& place(u64 address) { return places_.at(thread_, address); }
  bool is_kernel(u64 address) const { return address >> 63; }
  Run& run_until(const trace::Branch& branch);
  void note(std::string text, const Place* at);

  void push(Frame::Kind kind, const Place& target, const Place* site, u64 return_address);
  void show_top();
  void pop_to(size_t size);
  void start_at(u64 address);
  size_t base_of_tail_calls() const;

  void take_return(u64 to, const Place& target);
  void return_from_root(u64 to, const Place& target);
  void take_jump(const trace::Branch& branch, const Place& from, const Place& target);
  void leave_stub(const trace::Branch& branch, const Place& target);
  bool unwind_to(u64 to, const Place& target, bool surely);
  void enter_kernel(const trace::Branch& branch, const Place& from);
  void resume(u64 to);

  trace::Trace& trace_;
  Places& places_;
  const Options& options_;
  TreeBuilder tree_;
  trace::Context context_;
  process::ThreadView thread_;
  u32 program_ = 0;
  absl::flat_hash_map<std::pair<u64, u64>, Run> runs_;
  std::vector<Frame> frames_;
  u64 position_ = 0;  // where the current straight code started; 0 outside the trace
  u64 expected_ = 0;  // where the thread should go on after the kernel
  const Place* stopped_at_ = nullptr;  // if that was not by its own instruction
};

}  // namespace bt::analysis::flow
