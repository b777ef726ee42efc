#include "analysis/flow/flow_body.h"

#include <algorithm>

namespace bt::analysis::flow {
namespace {

// A call that is optimized away leaves a mark that nothing uses up.
constexpr size_t kMostPassedMarks = 32;

}  // namespace

void Body::pass_marks(const Place& place) {
  for (const auto& [key, function] : place.marks) {
    // A function that starts with a loop has its mark at the loop's head.
    bool is_next_trip = false;
    for (const Scope* scope = executing_; has_looped_ && scope; scope = scope->parent)
      is_next_trip |= scope->keys.function == function;
    if (is_next_trip || std::ranges::count(passed_, key)) continue;
    if (passed_.size() == kMostPassedMarks) passed_.erase(passed_.begin());
    passed_.push_back(key);
  }
}

bool Body::begins(const Scope* scope, u64 address) {
  if (scope->keys.call) {
    auto mark = std::ranges::find(passed_, scope->keys.call);
    if (mark == passed_.end()) mark = std::ranges::find(passed_, scope->keys.function);
    if (mark == passed_.end()) return false;
    passed_.erase(mark);
    return true;
  }
  if (Scope::contains(scope, executing_)) return false;
  auto& entries = calls_[scope].entries;
  const bool anew = entries.empty() || std::ranges::count(entries, address);
  if (anew) entries.clear();
  entries.push_back(address);
  return anew;
}

// Within the current call of each scope around it.
bool Body::is_made(const Scope* scope) const {
  for (u64 inner = UINT64_MAX; scope; scope = scope->parent) {
    const auto call = calls_.find(scope);
    if (call == calls_.end() || !call->second.number || call->second.number > inner) return false;
    inner = call->second.number;
  }
  return true;
}

// Opens the scopes from below the shown one down to `scope`.
void Body::open(const Scope* scope, Label::Kind kind, Label::Start start, CallSink& sink) {
  if (scope == shown_) return;
  open(scope->parent, kind, start, sink);
  if (kind == Label::Kind::kInlined) calls_[scope].number = ++calls_made_;
  if (kind == Label::Kind::kInlinedAgain && !is_made(scope)) kind = Label::Kind::kInlinedMaybe;
  sink.open({kind, start, scope->name, nullptr, scope->call}, scope->wanted);
  shown_ = scope;
}

void Body::show(const Scope* scope, CallSink& sink) {
  for (; !Scope::contains(shown_, scope); shown_ = shown_->parent) sink.close();
  open(scope, Label::Kind::kInlinedAgain, Label::Start::kSeen, sink);
}

void Body::start_inside(const Place& place, Label::Start start, CallSink& sink) {
  open(executing_ = place.scope, Label::Kind::kInlined, start, sink);
  for (const Scope* scope = place.scope; scope; scope = scope->parent)
    calls_[scope].entries.push_back(place.address);
  line_ = place.line;
}

void Body::execute(const Place& place, bool with_lines, CallSink& sink) {
  if (!place.marks.empty()) pass_marks(place);
  has_looped_ = false;
  if (place.scope != executing_ || (place.scope && !passed_.empty())) {
    const Scope* innermost_new = nullptr;
    const Scope* outermost_new = nullptr;
    for (const Scope* scope = place.scope; scope; scope = scope->parent) {
      if (!begins(scope, place.address)) continue;
      if (!innermost_new) innermost_new = scope;
      outermost_new = scope;
    }
    if (outermost_new) {
      // A marked call shows that those around it are made. One without a mark shows nothing.
      const Scope* around = outermost_new->parent;
      while (!is_made(around)) around = around->parent;
      if (around == outermost_new->parent || innermost_new->keys.call) {
        show(around, sink);
        open(innermost_new, Label::Kind::kInlined, Label::Start::kSeen, sink);
        line_ = {};
      }
    }
    const Scope* made = place.scope;
    bool has_marks = false;
    for (; !is_made(made); made = made->parent) has_marks |= made->keys.call != 0;
    if (made != place.scope && !has_marks) {
      show(made, sink);
      open(made = place.scope, Label::Kind::kInlined, Label::Start::kSeen, sink);
    }
    executing_ = made;
  }
  if (!with_lines || executing_ != place.scope || !place.line.file ||
      std::exchange(line_, place.line) == place.line)
    return;
  show(place.scope, sink);
  sink.add({.kind = Label::Kind::kSourceLine, .line = place.line});
}

void Body::spend(const Cost& cost, const Line& line, CallSink& sink) {
  if (!Scope::contains(executing_, shown_)) show(executing_, sink);
  u32 levels_up = 0;
  for (const Scope* scope = shown_; scope != executing_; scope = scope->parent) ++levels_up;
  sink.spend(cost, line, levels_up);
}

}  // namespace bt::analysis::flow
