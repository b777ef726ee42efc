#include "analysis/flow/flow_walker.h"

#include <fmt/format.h>

#include <algorithm>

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

void Walker::begin(const trace::ThreadStretch& stretch) {
  if (stretch.thread.user.version() != thread_.user.version() ||
      stretch.thread.kernel.version() != thread_.kernel.version())
    runs_.clear();
  context_ = stretch.context;
  thread_ = stretch.thread;
  if (std::exchange(program_, stretch.program) != stretch.program && !frames_.empty()) {
    pop_to(0);
    note("exec " + thread_.name->text, nullptr);
  }
  if (stretch.start && frames_.empty()) start_at(stretch.start);
}

void Walker::end(const trace::ThreadStretch& stretch) {
  if (!stretch.gap) return;
  note(fmt::format("gap in the trace at {:#x}: {}", stretch.gap->address, stretch.gap->message()),
       nullptr);
  pop_to(0);
  position_ = 0;
  stopped_at_ = nullptr;
}

u32 Walker::finish() {
  if (stopped_at_) note("the thread ends here", stopped_at_);
  pop_to(0);
  return tree_.finish();
}

std::vector<Walker::Call> Walker::calls() const {
  std::vector<Call> calls;
  for (const Frame& frame : frames_)
    if (frame.shown && !frame.continues_caller) calls.push_back({frame.function, frame.site});
  return calls;
}

void Walker::note(std::string text, const Place* at) {
  if (at && !frames_.empty() && frames_.back().shown) {
    frames_.back().body.execute(*at, false, tree_);
    frames_.back().body.show(at->scope, tree_);
  }
  tree_.add({Label::Kind::kNote, places_.intern(std::move(text)), nullptr, at ? at->line : Line{}});
}

Walker::Run& Walker::run_until(const Branch& branch) {
  const u64 end = branch.from + branch.length;
  Run& run = runs_[{position_, branch.from << 1 | (branch.length != 0)}];
  if (!run.last) {
    run.last = &place(branch.from);
    const bool has_lines = run.last->object && run.last->object->has_lines();
    if (has_lines && position_ && end - position_ < kLongestRun) {
      trace_.blocks(context_).for_each_instruction(position_, end, [&](u64 address) {
        const Place& next = place(address);
        const Place* before = run.changes.empty() ? nullptr : run.changes.back();
        if (!before || before->scope != next.scope || before->line != next.line)
          run.changes.push_back(&next);
      });
    }
  }
  if (run.to != branch.to || !run.target) run.target = &place(run.to = branch.to);
  return run;
}

void Walker::take(const Branch& branch) {
  if (branch.cause == Branch::Cause::kBegin) return resume(position_ = branch.to);
  if (frames_.empty()) {
    if (is_kernel(branch.from) && !is_kernel(branch.to)) return start_at(branch.to);
    start_at(branch.from);
  }
  const Run& run = run_until(branch);
  const Place& from = *run.last;
  const Place& target = *run.target;
  if (Frame& frame = frames_.back(); frame.shown)
    for (const Place* place : run.changes) frame.body.execute(*place, options_.lines, tree_);
  position_ = branch.ends ? 0 : branch.to;

  const bool asynchronous = branch.cause == Branch::Cause::kAsynchronous;
  if (branch.ends && branch.to && !asynchronous && !is_kernel(branch.to)) {
    // It leaves what was recorded, and comes back only if this is a call.
    expected_ = branch.from + branch.length;
    if (!branch.is_call()) pop_to(0);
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
  } else if (branch.is_return()) {
    take_return(branch.to, target);
  } else {
    take_jump(branch, from, target);
  }
}

void Walker::push(Frame::Kind kind, const Place& target, const Place* site, u64 return_address) {
  const Frame* parent = frames_.empty() ? nullptr : &frames_.back();
  const bool parent_shown = !parent || parent->shown || kind == Frame::Kind::kSignal;
  const bool in_kernel =
      kind == Frame::Kind::kKernel || (target.object && target.object->identity().in_kernel());
  if (parent && parent->shown && site) frames_.back().body.show(site->scope, tree_);
  Frame& frame =
      frames_.emplace_back(Frame{kind, &places_.function_entered_at(target), site, return_address});
  if (!parent_shown || (in_kernel && !options_.kernel)) return;
  if (target.in_plt && !options_.plt)
    frame.stub = Frame::Stub::kStub;
  else if (target.is_in_part && site && calls_own_part(*site, target))
    frame.shown = frame.continues_caller = true;
  else
    show_top();
}

void Walker::show_top() {
  using enum Frame::Kind;
  Frame& frame = frames_.back();
  Label label{frame.kind == kTailCall ? Label::Kind::kTailCall
              : frame.kind == kSignal ? Label::Kind::kSignalHandler
                                      : Label::Kind::kCall,
              frame.function->name};
  if (frame.site) label.line = frame.site->line;
  if (!frame.site || frame.site->object != frame.function->object)
    label.object = frame.function->object;
  tree_.open(label, frame.function->wanted);
  frame.shown = true;
}

void Walker::pop_to(size_t size) {
  for (; frames_.size() > size; frames_.pop_back()) {
    if (!frames_.back().shown) continue;
    frames_.back().body.show(nullptr, tree_);
    if (!frames_.back().continues_caller) tree_.close();
  }
}

void Walker::start_at(u64 address) {
  pop_to(0);
  push(Frame::Kind::kRoot, place(address), nullptr, address);
  position_ = address;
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
  if (!unwind_to(to, target, true)) start_at(to);
}

void Walker::return_from_root(u64 to, const Place& target) {
  pop_to(1);
  const Place& site = place(to - 1);
  std::optional<Item> callee;
  if (std::exchange(frames_[0].shown, false)) {
    frames_[0].body.show(nullptr, tree_);
    callee = tree_.take_out(site.line);
  }
  start_at(to);
  if (frames_[0].shown && site.function == target.function)
    frames_[0].body.start_inside(site, tree_);
  if (callee) tree_.put_back(*callee);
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

// Ends the calls above the frame that `target` belongs to. Without a symbol that is a guess, made
// only if this `surely` is a jump out of them.
bool Walker::unwind_to(u64 to, const Place& target, bool surely) {
  const auto innermost = [&](const auto& test) {
    return static_cast<size_t>(frames_.rend() -
                               std::find_if(frames_.rbegin(), frames_.rend(), test));
  };
  size_t size = surely ? innermost([&](const Frame& frame) { return frame.landing == to; }) : 0;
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
  if (options_.kernel && frames_.back().shown)
    note(branch.transfer == Transfer::kSyscall ? "system call" : "interrupt or fault", &from);
}

void Walker::resume(u64 to) {
  const u64 expected = std::exchange(expected_, 0);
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

bool Body::enters_anew(const Scope* scope, u64 address) {
  auto& entries = entries_[scope];
  const bool anew = entries.empty() || std::ranges::count(entries, address);
  if (anew) entries.clear();
  entries.push_back(address);
  return anew;
}

// Opens the scopes from below the shown one down to `scope`.
void Body::open(const Scope* scope, Label::Kind kind, TreeBuilder& tree) {
  if (scope == shown_) return;
  open(scope->parent, kind, tree);
  tree.open({kind, scope->name, nullptr, scope->call}, scope->wanted);
  shown_ = scope;
}

void Body::show(const Scope* scope, TreeBuilder& tree) {
  for (; !Scope::contains(shown_, scope); shown_ = shown_->parent) tree.close();
  open(scope, Label::Kind::kInlinedAgain, tree);
}

void Body::start_inside(const Place& place, TreeBuilder& tree) {
  open(executing_ = place.scope, Label::Kind::kInlined, tree);
  for (const Scope* scope = place.scope; scope; scope = scope->parent)
    enters_anew(scope, place.address);
  line_ = place.line;
}

void Body::execute(const Place& place, bool with_lines, TreeBuilder& tree) {
  const Scope* outermost_new = nullptr;
  for (const Scope* scope = place.scope; !Scope::contains(scope, executing_); scope = scope->parent)
    if (enters_anew(scope, place.address)) outermost_new = scope;
  executing_ = place.scope;
  if (outermost_new) {
    show(outermost_new->parent, tree);
    open(place.scope, Label::Kind::kInlined, tree);
    line_ = {};
  }
  if (!with_lines || !place.line.file || std::exchange(line_, place.line) == place.line) return;
  show(place.scope, tree);
  tree.add({.kind = Label::Kind::kSourceLine, .line = place.line});
}

}  // namespace bt::analysis::flow
