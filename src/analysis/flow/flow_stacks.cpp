// The parts of Walker that deal with calls whose beginnings are not at hand: those before a trace
// or a gap, and those on a stack that was put aside.
#include <algorithm>

#include "analysis/flow/flow_walker.h"

namespace bt::analysis::flow {
namespace {

constexpr u64 kDirectCallSize = 5;
constexpr size_t kMostUnplacedReturns = 64;

// It stays in the return address of a handler's frame, until that is opened.
constexpr u64 kInterrupted = perfdata::ThreadNotes::kNoReturnAddress;

u64 site_of(u64 caller) { return caller & kInterrupted ? caller & ~kInterrupted : caller - 1; }

// Of the call that ends with `site`; 0 if it is not direct.
u64 direct_target(const Place& site, u64 return_address) {
  if (!site.object) return 0;
  const auto call = isa::decode(site.object->code_at(site.address + 1 - kDirectCallSize),
                                return_address - kDirectCallSize);
  const bool is_direct =
      call && call->transfer == isa::Transfer::kCall && call->length == kDirectCallSize;
  return is_direct ? call->target : 0;
}

}  // namespace

void Walker::abandon_stack() {
  if (!frames_.empty()) sink_.cut_short();
  pop_to(0);
  unplaced_.clear();
  learning_ = nullptr;
}

void Walker::start_at(u64 address) {
  abandon_stack();
  position_ = address;
  const auto known = known_callers_.find(branches_);
  const bool has_callers = known != known_callers_.end();
  reopen(stack_of(has_callers ? known->second : std::span<const u64>(), address), address,
         Start::kEarlier);
  if (!has_callers) learning_ = &(learned_callers_[branches_] = {});
}

SuspendedStacks::Stack Walker::stack_of(std::span<const u64> unwound, u64 address) {
  // A handler's caller is the code that it has interrupted, not that which it returns to.
  std::vector<u64> callers;
  for (size_t i = 0; i < unwound.size(); ++i) {
    if (unwound[i] & kInterrupted) {
      ++i;
      if (i == unwound.size() || !(unwound[i] & kInterrupted)) break;
    }
    callers.push_back(unwound[i]);
  }
  SuspendedStacks::Stack stack;
  const Place* site = nullptr;
  u64 return_address = address;
  for (size_t left = callers.size();; --left) {
    const Place& inside = place(left ? site_of(callers[left - 1]) : address);
    const Function* function = &places_.function_entered_at(inside);
    const u64 target =
        site && !(return_address & kInterrupted) ? direct_target(*site, return_address) : 0;
    const Place* entry = target && !place(target).in_plt ? &place(target) : nullptr;
    if (entry && entry->object == inside.object && !entry->function && !inside.function)
      function = &places_.function_entered_at(*entry);
    if (entry && &places_.function_entered_at(*entry) != function) {
      stack.frames.push_back({&places_.function_entered_at(*entry), site, return_address, false});
      stack.frames.push_back({function, nullptr, 0, true});
    } else {
      stack.frames.push_back({function, site, return_address, false});
    }
    if (!left) return stack;
    site = &inside;
    return_address = callers[left - 1];
  }
}

// The thread is at `address` in the last of the frames.
void Walker::reopen(const SuspendedStacks::Stack& stack, u64 address, Start start) {
  const Place& here = place(address);
  for (size_t i = 0; i < stack.frames.size(); ++i) {
    const auto& [function, site, return_address, is_tail_call] = stack.frames[i];
    const bool is_last = i + 1 == stack.frames.size();
    const bool begins = is_last && here.starts_function;
    const Frame::Kind kind = i == 0                          ? Frame::Kind::kRoot
                             : is_tail_call                  ? Frame::Kind::kTailCall
                             : return_address & kInterrupted ? Frame::Kind::kSignal
                                                             : Frame::Kind::kCall;
    const Place* inside = is_last ? &here : stack.frames[i + 1].site;
    push({kind, function, site, i ? return_address & ~kInterrupted : return_address},
         inside ? *inside : Place{function->object}, begins ? Start::kSeen : start);
    if (inside && !begins && frames_.back().shown)
      frames_.back().body.start_inside(*inside, start, sink_);
  }
  unplaced_ = stack.unplaced;
}

void Walker::return_from_root(u64 to, const Place& target) {
  pop_to(1);
  if (learning_ && !is_kernel(to)) learning_->push_back(to);
  std::vector<u64> addresses = std::exchange(unplaced_, {});
  const Start start = addresses.empty() ? Start::kEarlier : Start::kResumed;
  if (!addresses.empty() && addresses.size() < kMostUnplacedReturns) {
    addresses.push_back(to);
    if (take_up(std::move(addresses))) return;
  }
  const Place& site = place(to - 1);
  const bool was_shown = std::exchange(frames_[0].shown, false);
  if (was_shown) {
    frames_[0].body.show(nullptr, sink_);
    sink_.take_out(site.line);
  }
  pop_to(0);
  push({Frame::Kind::kRoot, &places_.function_entered_at(target), nullptr, to}, target, start);
  if (frames_[0].shown && site.function == target.function)
    frames_[0].body.start_inside(site, start, sink_);
  if (was_shown) sink_.put_back();
}

// The call that does so is the last of the first `size` frames.
void Walker::put_stack_aside(size_t size) {
  while (size && frames_[size - 1].kind == Frame::Kind::kTailCall) --size;
  if (size < 2) return;
  SuspendedStacks::Stack stack{.unplaced = unplaced_};
  for (const Frame& frame : std::span(frames_).first(size)) {
    if (!frame.function) continue;
    stack.frames.push_back(
        {frame.function, frame.site, frame.return_address, frame.kind == Frame::Kind::kTailCall});
  }
  stack.frames[0].return_address = 0;
  ground_.suspended[context_.pid].add(std::move(stack));
}

// False if no stack is known to fit, with `unplaced_` set, as one may yet.
bool Walker::take_up(std::vector<u64> addresses) {
  const auto stack = ground_.suspended[context_.pid].take(addresses).stack;
  const u64 address = addresses.back();
  if (!stack) {
    unplaced_ = std::move(addresses);
    return false;
  }
  const auto is_same = [](const SuspendedStacks::Frame& saved, const Frame& frame) {
    return saved.function == frame.function && saved.site == frame.site;
  };
  // Go leaves a stack to make it larger, and comes straight back.
  if (frames_.size() > stack->frames.size() &&
      std::equal(stack->frames.begin(), stack->frames.end(), frames_.begin(), is_same)) {
    pop_to(stack->frames.size());
    unplaced_ = stack->unplaced;
  } else {
    abandon_stack();
    reopen(*stack, address, Start::kResumed);
  }
  return true;
}

void Walker::switch_stack(u64 to) {
  const auto leaving = std::ranges::find_if(
      frames_, [](const Frame& frame) { return frame.function && frame.function->leaves_stack; });
  const size_t size = leaving == frames_.end() ? 0 : leaving - frames_.begin() + 1;
  // A scheduler in between may choose the same stack again. A direct switch is to another.
  const bool is_direct = size && leaving->function->enters_stack;
  if (is_direct) {
    const auto [stack, is_ambiguous] = ground_.suspended[context_.pid].take({&to, 1});
    put_stack_aside(size);
    abandon_stack();
    if (stack) return reopen(*stack, to, Start::kResumed);
    reopen(stack_of({}, to), to, Start::kResumed);
    if (is_ambiguous) unplaced_ = {to};
    return;
  }
  if (place(to).starts_function) return start_at(to);
  const std::vector<u64> own_unplaced = unplaced_;
  if (take_up({to})) return;
  // setcontext can do what longjmp does.
  unplaced_ = own_unplaced;
  if (!size && unwind_to(to, place(to), false)) return;
  abandon_stack();
  reopen(stack_of({}, to), to, Start::kResumed);
  unplaced_ = {to};
}

// Beyond the frames that the walker has seen begin, the recorder's stack has those that it has not.
void Walker::learn_from_last_callers() {
  using enum Frame::Kind;
  if (!learning_) return;
  const std::vector<u64>& callers = notes_.last_callers;
  size_t seen = 0;
  for (size_t i = frames_.size(); i-- > 1;) {
    const Frame& frame = frames_[i];
    if (frame.kind == kSignal) seen += frame.function ? 2 : 1;
    if (frame.kind != kCall) continue;
    if (seen >= callers.size() || callers[seen] != frame.return_address) return;
    ++seen;
  }
  if (seen < callers.size())
    learning_->insert(learning_->end(), callers.begin() + static_cast<ptrdiff_t>(seen),
                      callers.end());
}

}  // namespace bt::analysis::flow
