#include "analysis/flow/flow_body.h"

#include <algorithm>

namespace bt::analysis::flow {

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
