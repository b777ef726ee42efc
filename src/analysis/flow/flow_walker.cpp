#include "analysis/flow/flow_walker.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/duration.h"

namespace bt::analysis::flow {
namespace {

using isa::Transfer;
using trace::Branch;

constexpr u64 kSyscallSize = 2;  // the kernel steps back over it to restart a call
constexpr u64 kLongestRun = 1 << 20;

bool calls_own_part(const Place& site, const Place& target) {
  if (site.scope) return site.scope->name == target.function->name;
  return site.function == target.function && !site.is_in_part;
}

}  // namespace

// One by one, as a trace can be a million calls deep.
Walker::Call::~Call() {
  for (auto next = std::move(caller); next.use_count() == 1;) next = std::shared_ptr(next->caller);
}

Walker::Walker(Ground& ground, i32 tid, CallSink& sink, OuterCallers callers)
    : ground_(ground),
      places_(ground.places),
      detail_(ground.detail),
      sink_(sink),
      notes_(ground.trace.notes_of(tid)),
      known_callers_(std::move(callers)) {}

void Walker::begin(const trace::ThreadStretch& stretch) {
  if (stretch.thread.user.version() != thread_.user.version() ||
      stretch.thread.kernel.version() != thread_.kernel.version())
    runs_.clear();
  context_ = stretch.context;
  thread_ = stretch.thread;
  if (const u64 entered = std::exchange(entered_kernel_, 0);
      detail_.cost && entered && system_call_ && context_.time > entered)
    spend({.in_kernel = context_.time - entered}, system_call_);
  if (notes_.fault && context_.time > notes_.fault->time &&
      !std::exchange(has_noted_fault_, true) && !frames_.empty())
    note(notes_.fault->describe(), stopped_at_, Label::Kind::kCrash);
  if (std::exchange(program_, stretch.program) != stretch.program && !frames_.empty()) {
    abandon_stack();
    note("exec " + thread_.name->text, nullptr);
  }
  if (stretch.start && frames_.empty()) start_at(stretch.start);
}

void Walker::end(const trace::ThreadStretch& stretch) {
  instructions_carried_ += stretch.instructions_after;
  entered_kernel_ = stretch.end_time;
  if (!stretch.gap) return;
  if (detail_.cost) spend({std::exchange(instructions_carried_, 0)}, nullptr);
  note(fmt::format("gap in the trace at {:#x}: {}", stretch.gap->address, stretch.gap->message()),
       nullptr);
  abandon_stack();
  position_ = 0;
  stopped_at_ = system_call_ = nullptr;
}

void Walker::note_end() {
  using End = perfdata::ThreadNotes::End;
  const Place* at = stopped_at_ ? stopped_at_ : system_call_;
  if (notes_.fatal)
    note("the thread ends here: " + notes_.fatal->describe(), at, Label::Kind::kCrash);
  else if (notes_.end == End::kTrigger && notes_.slow_call)
    note(fmt::format("the trigger fires: the call took {} as traced",
                     duration_text(notes_.slow_call)),
         nullptr);
  else if (notes_.end == End::kTrigger)
    note("the trigger fires", at);
  else if (notes_.end == End::kThreadGoesOn)
    note("the trace ends here", at);
  else if (stopped_at_)
    note("the thread ends here", at);
}

OuterCallers Walker::finish() {
  note_end();
  learn_from_last_callers();
  abandon_stack();
  return std::move(learned_callers_);
}

std::shared_ptr<const Walker::Call> Walker::innermost_call() {
  const auto counts = [](const Frame& frame) { return frame.shown && !frame.continues_caller; };
  size_t known = frames_.size();
  while (known && !frames_[known - 1].call) --known;
  std::shared_ptr<const Call> call = known ? frames_[known - 1].call : nullptr;
  for (Frame& frame : std::span(frames_).subspan(known)) {
    if (!counts(frame)) continue;
    const bool is_tail_call = call && frame.kind == Frame::Kind::kTailCall;
    const bool adds_own =
        !frame.function->in_library && (!is_tail_call || call->function->in_library);
    frame.call = call = std::make_shared<const Call>(
        Call{call, frame.function, frame.site, is_tail_call,
             (call ? call->depth : 0) + !is_tail_call, (call ? call->own_depth : 0) + adds_own});
  }
  return call;
}

void Walker::note(std::string text, const Place* at, Label::Kind kind) {
  if (at && !frames_.empty() && frames_.back().shown) {
    frames_.back().body.execute(*at, detail_.lines && kind == Label::Kind::kCrash, sink_);
    frames_.back().body.show(at->scope, sink_);
  }
  sink_.add(
      {.kind = kind, .text = places_.intern(std::move(text)), .line = at ? at->line : Line{}});
}

const Walker::Run& Walker::run_until(const Branch& branch) {
  const u64 end = branch.from + branch.length;
  Run*& known = runs_[{position_, branch.from << 1 | (branch.length != 0)}];
  if (!known) {
    Run& run = *(known = &all_runs_.emplace_back());
    run.last = &place(branch.from);
    run.first = position_ ? &place(position_) : run.last;
    const bool has_lines = run.last->object && run.last->object->has_lines();
    if (has_lines && position_ && end - position_ < kLongestRun) {
      ground_.trace.blocks(context_).for_each_instruction(position_, end, [&](u64 address) {
        const Place& next = place(address);
        const Place* before = run.pieces.empty() ? nullptr : run.pieces.back().place;
        if (!before || before->scope != next.scope || before->line != next.line ||
            !next.marks.empty())
          run.pieces.push_back({&next, 0});
        ++run.pieces.back().instructions;
        ++run.instructions;
      });
    }
  }
  if (known->to != branch.to || !known->target) known->target = &place(known->to = branch.to);
  return *known;
}

// What a hidden frame runs is its caller's own.
void Walker::spend(const Cost& cost, const Place* at) {
  const auto shown = std::ranges::find(frames_.rbegin(), frames_.rend(), true, &Frame::shown);
  if (shown == frames_.rend()) return;
  if (shown != frames_.rbegin()) at = std::prev(shown)->site;
  shown->body.spend(cost, at ? at->line : Line{}, sink_);
}

void Walker::execute(const Run& run, u64 instructions) {
  Frame& frame = frames_.back();
  const bool by_piece = detail_.cost && frame.shown && run.instructions == instructions;
  if (frame.shown) {
    for (const Piece& piece : run.pieces) {
      frame.body.execute(*piece.place, detail_.lines, sink_);
      if (by_piece) frame.body.spend({piece.instructions}, piece.place->line, sink_);
    }
  }
  if (detail_.cost && !by_piece) spend({instructions}, run.last);
}

void Walker::take(const Branch& branch) {
  if (branch.cause == Branch::Cause::kBegin) return resume(position_ = branch.to);
  ++branches_;
  if (frames_.empty()) {
    if (is_kernel(branch.from) && !is_kernel(branch.to)) return start_at(branch.to);
    start_at(branch.from);
  }
  const Run& run = run_until(branch);
  const Place& from = *run.last;
  const Place& target = *run.target;
  execute(run, std::exchange(instructions_carried_, 0) + branch.instructions);
  position_ = branch.ends ? 0 : branch.to;

  const bool asynchronous = branch.cause == Branch::Cause::kAsynchronous;
  if (branch.ends && branch.to && !asynchronous && !is_kernel(branch.to)) {
    // It leaves what was recorded, and comes back only if this is a call.
    expected_ = branch.from + branch.length;
    if (branch.is_call()) return;
    pop_to(0);
    abandon_stack();
  } else if (branch.ends || (is_kernel(branch.to) && (asynchronous || !is_kernel(branch.from)))) {
    enter_kernel(branch, from);
  } else if (is_kernel(branch.from) &&
             (!is_kernel(branch.to) || branch.transfer == Transfer::kFar)) {
    const auto entry =
        std::ranges::find(frames_.rbegin(), frames_.rend(), Frame::Kind::kKernel, &Frame::kind);
    expected_ = entry == frames_.rend() ? 0 : entry->return_address;
    if (entry != frames_.rend()) pop_to(frames_.rend() - entry - 1);
    if (is_kernel(frames_.empty() ? 0 : frames_[0].return_address)) pop_to(0);
    resume(branch.to);
  } else if (branch.is_call() && branch.to != branch.from + branch.length) {
    push(Frame::Kind::kCall, target, &from, branch.from + branch.length);
  } else if (const Function* function = frames_.back().function;
             function && function->enters_stack && target.function != function->itself() &&
             (branch.is_return() || branch.transfer == Transfer::kIndirectJump)) {
    switch_stack(branch.to);
  } else if (branch.is_return()) {
    take_return(branch.to, target);
  } else {
    take_jump(branch, from, target);
  }
}

void Walker::push(Frame::Kind kind, const Place& target, const Place* site, u64 return_address) {
  push({kind, &places_.function_entered_at(target), site, return_address}, target, Start::kSeen);
  // Another thread may take the stack up long before this one finds other work.
  if (const Function& function = *frames_.back().function;
      function.leaves_stack && !function.enters_stack)
    put_stack_aside(frames_.size());
}

void Walker::push(Frame added, const Place& target, Start start) {
  const Frame* parent = frames_.empty() ? nullptr : &frames_.back();
  const Place* site = added.site;
  const bool parent_shown = !parent || parent->shown || added.kind == Frame::Kind::kSignal;
  const bool in_kernel = added.kind == Frame::Kind::kKernel ||
                         (target.object && target.object->identity().in_kernel());
  if (parent && parent->shown && site) frames_.back().body.show(site->scope, sink_);
  Frame& frame = frames_.emplace_back(std::move(added));
  if (!parent_shown || (in_kernel && !detail_.kernel)) return;
  if (target.in_plt && !detail_.plt)
    frame.stub = Frame::Stub::kStub;
  else if (target.is_in_part && site && calls_own_part(*site, target))
    frame.shown = frame.continues_caller = true;
  else
    show_top(start);
}

void Walker::show_top(Start start) {
  using enum Frame::Kind;
  Frame& frame = frames_.back();
  Label label{frame.kind == kTailCall ? Label::Kind::kTailCall
              : frame.kind == kSignal ? Label::Kind::kSignalHandler
                                      : Label::Kind::kCall,
              start, frame.function->name};
  if (frame.site) label.line = frame.site->line;
  if (!frame.site || frame.site->object != frame.function->object)
    label.object = frame.function->object;
  sink_.open(label, frame.function->wanted);
  frame.shown = true;
}

void Walker::pop_to(size_t size) {
  for (; frames_.size() > size; frames_.pop_back()) {
    if (!frames_.back().shown) continue;
    frames_.back().body.show(nullptr, sink_);
    if (!frames_.back().continues_caller) sink_.close();
  }
}

size_t Walker::base_of_tail_calls() const {
  size_t base = frames_.size() - 1;
  while (frames_[base].kind == Frame::Kind::kTailCall) --base;
  return base;
}

void Walker::take_return(u64 to, const Place& target) {
  const size_t base = base_of_tail_calls();
  Frame& frame = frames_[base];
  if (frame.kind == Frame::Kind::kRoot) return return_from_root(to, target);
  // Go's handler makes the thread call a function, which returns to where the signal came.
  if (frame.kind == Frame::Kind::kSignal && frame.return_address == to) return pop_to(base);
  if (frame.kind == Frame::Kind::kSignal && frame.function) {
    // What follows only asks the kernel to restore the context.
    const u64 interrupted = frame.return_address;
    pop_to(base);
    frames_.push_back({Frame::Kind::kSignal, nullptr, nullptr, interrupted});
    return;
  }
  for (size_t i = base; i > 0; --i) {
    if (frames_[i].kind != Frame::Kind::kCall || frames_[i].return_address != to) continue;
    if (frames_[i].function->marks_landing) frames_[i - 1].landing = to;
    return pop_to(i);
  }
  // A retpoline calls into its own body, and returns to the target in place of its caller.
  if (frame.site && frame.site->function && frame.function &&
      frame.site->function == frame.function->itself() && target.function != frame.site->function &&
      base > 0) {
    const Place* site = frame.site;
    pop_to(base);
    return take_jump({.to = to, .transfer = Transfer::kIndirectJump}, *site, target);
  }
  // Nothing here has called it, so it is some library's way to change stacks.
  const auto [stack, is_ambiguous] = ground_.suspended[context_.pid].take({&to, 1});
  if (!stack && !is_ambiguous && !target.starts_function && unwind_to(to, target, true)) return;
  put_stack_aside(base + 1);
  abandon_stack();
  reopen(stack ? *stack : stack_of({}, to), to, Start::kResumed);
  if (is_ambiguous) unplaced_ = {to};
}

void Walker::leave_stub(const Branch& branch, const Place& target) {
  using Stub = Frame::Stub;
  Frame& frame = frames_.back();
  if (frame.stub == Stub::kBinding && branch.transfer != Transfer::kIndirectJump) return;
  if (target.in_plt) {
    const bool binds = target.starts_plt || frame.stub == Stub::kAboutToBind;
    frame.stub = binds ? Stub::kAboutToBind : Stub::kStub;
  } else if (frame.stub == Stub::kAboutToBind) {
    frame.stub = Stub::kBinding;
  } else {
    frame.stub = Stub::kNo;
    frame.function = &places_.function_behind(*frame.function, target);
    show_top();
  }
}

void Walker::take_jump(const Branch& branch, const Place& from, const Place& target) {
  Frame& frame = frames_.back();
  if (frame.stub != Frame::Stub::kNo) return leave_stub(branch, target);
  if (!frame.function) return;
  const bool indirect = branch.transfer == Transfer::kIndirectJump;
  if (target.function == frame.function->itself()) {
    if (branch.to <= branch.from) frame.body.note_loop();
    return;
  }
  if (!target.starts_function && !from.in_plt) {
    const Function* caller = frames_.size() > 1 ? frames_.end()[-2].function : nullptr;
    const bool unwinding = indirect && (frame.function->throws || frame.function->jumps_long ||
                                        (caller && caller->jumps_long));
    // Without symbols, a jump that stays in its object tells nothing.
    if (!target.function && !from.function && target.object == from.object && !unwinding) return;
    if (unwind_to(branch.to, target, unwinding)) return;
    if (unwinding) return start_at(branch.to);
  }
  // Functions that tail-call each other in a circle are a loop, and do not nest without end.
  const Function* function = &places_.function_entered_at(target);
  for (size_t i = frames_.size() - 1; frames_[i].kind == Frame::Kind::kTailCall; --i) {
    if (frames_[i].function->itself() != function) continue;
    const Place* site = frames_[i].site;
    pop_to(i);
    return push(Frame::Kind::kTailCall, target, site, 0);
  }
  push(Frame::Kind::kTailCall, target, &from, 0);
}

// In a recursion, only the tables for exceptions tell which call of a function catches. 0 if none.
size_t Walker::frames_up_to_catch(const Place& target) {
  for (size_t size = frames_.size(); size-- > 1;) {
    const Frame& callee = frames_[size];
    if (callee.site && callee.kind != Frame::Kind::kTailCall &&
        callee.site->object == target.object && places_.landing_pad(*callee.site) == target.address)
      return size;
  }
  return 0;
}

// Ends the calls above the frame that `target` belongs to. Without a symbol that is a guess, made
// only if this `surely` is a jump out of them.
bool Walker::unwind_to(u64 to, const Place& target, bool surely) {
  const auto innermost = [&](const auto& test) {
    return static_cast<size_t>(frames_.rend() -
                               std::find_if(frames_.rbegin(), frames_.rend(), test));
  };
  size_t size = surely ? innermost([&](const Frame& frame) { return frame.landing == to; }) : 0;
  // Without symbols, the jump out of the unwinder looks like any other.
  if (!size && !target.starts_function) size = frames_up_to_catch(target);
  if (!size && (target.function || surely)) {
    size = innermost([&](const Frame& frame) {
      if (!frame.function) return false;
      if (target.function) return frame.function->itself() == target.function;
      return !frame.function->named && frame.function->object == target.object;
    });
  }
  if (!size) return false;
  const bool skips_calls = size <= base_of_tail_calls();
  pop_to(size);
  if (skips_calls && frames_.back().shown) note("an exception or a long jump lands here", &target);
  return true;
}

void Walker::enter_kernel(const Branch& branch, const Place& from) {
  expected_ = branch.from + branch.length;
  const bool asynchronous = branch.cause == Branch::Cause::kAsynchronous;
  if (!branch.ends) return push(Frame::Kind::kKernel, place(branch.to), &from, expected_);
  stopped_at_ = asynchronous ? &from : nullptr;
  system_call_ = branch.transfer == Transfer::kSyscall ? &from : nullptr;
  if (detail_.kernel && frames_.back().shown)
    note(branch.transfer == Transfer::kSyscall ? "system call" : "interrupt or fault", &from);
}

void Walker::resume(u64 to) {
  const u64 expected = std::exchange(expected_, 0);
  instructions_carried_ = 0;
  system_call_ = nullptr;
  const Place* interrupted = std::exchange(stopped_at_, nullptr);
  if (frames_.empty()) return start_at(to);
  if (to == expected || to == expected - kSyscallSize) return;
  const Place& target = place(to);
  if (const Frame& frame = frames_.back(); !frame.function) {
    const u64 before = frame.return_address;
    frames_.pop_back();
    if (frames_.empty()) return start_at(to);
    // The handler may have changed where to go on, or another signal may be next.
    if (to == before || to == before - kSyscallSize) return;
    if (!target.starts_function && (!target.function || unwind_to(to, target, false))) return;
    return push(Frame::Kind::kSignal, target, nullptr, before);
  }
  if (!expected && (!target.function || target.function == frames_.back().function->itself()))
    return;
  if (target.starts_function || !target.function)
    return push(Frame::Kind::kSignal, target, interrupted, expected);
  if (!unwind_to(to, target, false)) start_at(to);
}

}  // namespace bt::analysis::flow
