#pragma once

#include "analysis/flow/flow_body.h"
#include "analysis/flow/suspended_stacks.h"

// Calls are rebuilt from branches alone, and real code does not pair each call with a return. Tail
// calls and PLT stubs enter a function by a jump; longjmp and exceptions leave many at once;
// signals and retpolines return to where nothing was called; coroutines change stacks; and a trace
// may start deep in a stack, or have gaps.
//
// So the walker keeps a stack of its own, with the address that each frame will return to, and lets
// each branch mend it. Inlined calls have no branches at all: they come from the frames that the
// namer gives for the code in between. Every call that is begun is ended, so the tree is whole at
// any point where the trace stops.
namespace bt::analysis::flow {

// What a walker tells its sink of, besides calls.
struct Detail {
  bool lines = false;
  bool plt = false;
  bool kernel = false;
  bool cost = false;
};

// What the walkers of one trace share.
struct Ground {
  trace::Trace& trace;
  Places& places;
  Detail detail;
  std::map<i32, SuspendedStacks> suspended;  // by process
};

// Where a walker starts inside a function, the return addresses of the calls around it, innermost
// first. The key is the number of the thread's branches up to there.
using OuterCallers = std::map<u64, std::vector<u64>>;

// Turns one thread's branches into calls. A trace has no stack pointer, so frames end by what the
// branches say: a return names its frame by its address, and a jump by the function it lands in.
class Walker {
 public:
  // A call that is shown, and those around it.
  struct Call {
    std::shared_ptr<const Call> caller;
    const Function* function;
    const Place* site;  // null if unknown
    bool is_tail_call;
    // A tail call adds no level, and to the second, neither does a call of the system's libraries.
    u32 depth;
    u32 own_depth;

    ~Call();
  };
  // Straight code, and where it led last time.
  struct Run {
    std::vector<Piece> pieces;  // none without lines
    u64 instructions = 0;
    const Place* first = nullptr;
    const Place* last = nullptr;
    u64 to = 0;
    const Place* target = nullptr;
  };

  Walker(Ground& ground, i32 tid, CallSink& sink, OuterCallers callers = {});

  // A stretch is begun, its branches are taken, and it is ended.
  void begin(const trace::ThreadStretch& stretch);
  void take(const trace::Branch& branch);
  void end(const trace::ThreadStretch& stretch);
  // Returns what has been learned of the calls that began before the trace did.
  OuterCallers finish();

  // The code up to the branch that is to be taken next. It lasts as long as the walker.
  const Run& run_until(const trace::Branch& branch);
  std::shared_ptr<const Call> innermost_call();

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
    std::shared_ptr<const Call> call;  // made on request
  };
  using Start = Label::Start;

  const Place& place(u64 address) { return places_.at(thread_, address); }
  bool is_kernel(u64 address) const { return address >> 63; }
  void execute(const Run& run, u64 instructions);
  void spend(const Cost& cost, const Place* at);
  void note(std::string text, const Place* at, Label::Kind kind = Label::Kind::kNote);
  void note_end();

  void push(Frame::Kind kind, const Place& target, const Place* site, u64 return_address);
  void push(Frame frame, const Place& target, Start start);
  void show_top(Start start = Start::kSeen);
  void pop_to(size_t size);
  size_t base_of_tail_calls() const;

  void take_return(u64 to, const Place& target);
  void take_jump(const trace::Branch& branch, const Place& from, const Place& target);
  void leave_stub(const trace::Branch& branch, const Place& target);
  size_t frames_up_to_catch(const Place& target);
  bool unwind_to(u64 to, const Place& target, bool surely);
  void enter_kernel(const trace::Branch& branch, const Place& from);
  void resume(u64 to);

  // These are in flow_stacks.cpp: they deal with calls whose beginnings are not at hand.
  void abandon_stack();
  void start_at(u64 address);
  void reopen(const SuspendedStacks::Stack& stack, u64 address, Start start);
  SuspendedStacks::Stack stack_of(std::span<const u64> callers, u64 address);
  void return_from_root(u64 to, const Place& target);
  void put_stack_aside(size_t size);
  void switch_stack(u64 to);
  bool take_up(std::vector<u64> addresses);
  void learn_from_last_callers();

  Ground& ground_;
  Places& places_;
  const Detail detail_;
  CallSink& sink_;
  const perfdata::ThreadNotes& notes_;
  const OuterCallers known_callers_;
  OuterCallers learned_callers_;
  std::vector<u64>* learning_ = nullptr;  // the first frame's entry in those
  std::vector<u64> unplaced_;             // as in SuspendedStacks::Stack
  trace::Context context_;
  process::ThreadView thread_;
  u32 program_ = 0;
  std::deque<Run> all_runs_;
  absl::flat_hash_map<std::pair<u64, u64>, Run*> runs_;
  std::vector<Frame> frames_;
  u64 branches_ = 0;
  u64 position_ = 0;              // where the current straight code started; 0 outside the trace
  u64 instructions_carried_ = 0;  // of that code, in earlier stretches
  u64 expected_ = 0;              // where the thread should go on after the kernel
  const Place* stopped_at_ = nullptr;   // if that was not by its own instruction
  const Place* system_call_ = nullptr;  // that it is in, or has just left
  u64 entered_kernel_ = 0;              // when, if that is known
  bool has_noted_fault_ = false;
};

}  // namespace bt::analysis::flow
