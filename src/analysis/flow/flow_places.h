#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <set>

#include "binary/names/pattern.h"
#include "binary/symbols/dwarf/inlined_entries.h"
#include "replay/trace/trace.h"
#include "replay/unwind/frame_table.h"

namespace bt::analysis::flow {

// One for each path in an object.
struct SourceFile {
  std::string path;
  const symbols::Object* object = nullptr;
  const symbols::dwarf::SourceFile* entry = nullptr;
};

struct Line {
  const SourceFile* file = nullptr;  // null if unknown
  u32 number = 0;

  bool operator==(const Line&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Line& line) {
    return Hash::combine(std::move(hash), line.file, line.number);
  }
};

// With its cold part and its clones. Code without a symbol has one for each address at which it is
// entered.
struct Function {
  const std::string* name = nullptr;
  const symbols::Object* object = nullptr;
  bool named = false;
  bool in_library = false;     // of the system
  bool wanted = false;         // by --from
  bool throws = false;         // it ends in a jump to one of its callers
  bool jumps_long = false;     // it, or what it calls, does that
  bool marks_landing = false;  // as setjmp does
  bool leaves_stack = false;   // it returns only when its stack is taken up again
  bool enters_stack = false;   // it ends on another stack
  const Function* alias_of = nullptr;

  const Function* itself() const { return alias_of ? alias_of : this; }
};

// One inlined call.
struct Scope {
  const Scope* parent = nullptr;  // null if it is inlined into the function itself
  const std::string* name = nullptr;
  Line call;
  bool wanted = false;
  symbols::dwarf::InlinedEntries::Keys keys;

  // Null stands for the function, which contains all.
  static bool contains(const Scope* outer, const Scope* inner) {
    while (inner && inner != outer) inner = inner->parent;
    return inner == outer;
  }
};

// What is known about one instruction.
struct Place {
  const symbols::Object* object = nullptr;  // null if nothing is mapped there
  u64 address = 0;                          // within the object
  const Function* function = nullptr;       // null without a symbol
  const Scope* scope = nullptr;
  Line line;
  std::span<const symbols::dwarf::InlinedEntries::Mark> marks;  // of the calls that begin here
  bool starts_function = false;
  bool is_in_part = false;  // that its function has split off
  bool in_plt = false;
  bool starts_plt = false;  // where stubs go to have their symbol bound
};

// Such as libc, and all that no file holds.
bool is_system_library(const symbols::Object* object);

// The code that a tree is to show.
struct CodeChoice {
  std::string from;  // a function's name, or empty
  names::CodeFilter filter;
  names::IsMine is_mine;
  bool short_names = false;

  bool prunes() const { return !filter.empty() || is_mine; }
};

// Looks up each instruction once. What it returns lives as long as it does.
class Places {
 public:
  explicit Places(const CodeChoice& choice)
      : choice_(choice), wanted_(choice.from), matcher_(choice.filter) {}

  const Place& at(const process::ThreadView& thread, u64 address);
  // The function that a call of `place` enters.
  const Function& function_entered_at(const Place& place);
  // The same, under the name by which it was called through a PLT stub.
  const Function& function_behind(const Function& stub, const Place& place);
  // Where an exception that is thrown in the call at `site` lands; 0 if not in its function.
  u64 landing_pad(const Place& site);
  const std::string* intern(std::string text) { return &*texts_.insert(std::move(text)).first; }

  // Whether the filter and --mine let the function of that name pass.
  bool is_chosen(const std::string* name) const { return chosen_.contains(name); }
  // Once all is looked up: tells namesakes apart, and warns of choices that matched nothing.
  void finish(Diagnostics& diagnostics);

 private:
  using Key = std::pair<const symbols::Object*, u64>;

  void describe(Place& place);
  void describe_source(Place& place);
  const SourceFile* file_of(const symbols::Object& object, const symbols::dwarf::SourceFile& entry);
  const Function& outer_function();
  const std::string* name_of(const names::Function& function, std::string_view symbol = {});

  const CodeChoice& choice_;
  names::NamePattern wanted_;
  names::CodeMatcher matcher_;
  names::Namer namer_;
  names::Code code_;
  symbols::dwarf::InlinedEntries inlined_entries_;
  std::map<const symbols::Object*, unwind::FrameTable> frame_tables_;
  absl::flat_hash_map<const Place*, u64> landing_pads_;
  // Each function has a text of its own, even if another reads the same.
  std::map<decltype(names::Function().identity()), std::pair<names::Function, std::string>> names_;
  absl::flat_hash_set<const std::string*> chosen_;
  bool has_own_code_ = false;
  std::set<std::string> texts_;
  std::map<std::pair<const symbols::Object*, std::string>, SourceFile> files_;
  absl::flat_hash_map<const symbols::dwarf::SourceFile*, const SourceFile*> files_by_entry_;
  std::deque<Place> places_;
  absl::flat_hash_map<Key, const Place*> by_offset_;
  std::map<const std::string*, Function> functions_;
  std::map<const Place*, Function> unnamed_;
  std::map<std::pair<const Function*, const Function*>, Function> aliases_;
  std::map<const symbols::Object*, std::vector<u64>> wanted_entries_;
  std::map<
      std::tuple<const Function*, const Scope*, const std::string*, const SourceFile*, u32, u32>,
      Scope>
      scopes_;
};

}  // namespace bt::analysis::flow
