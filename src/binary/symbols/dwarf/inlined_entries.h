#pragma once

#include <absl/container/flat_hash_map.h>

#include "binary/symbols/dwarf/function.h"

namespace bt::symbols::dwarf {

// Where inlined calls begin. Running an instruction of one does not show that it was made: an
// optimizer moves some ahead of the test that guards the call, and lets two calls share others.
//
// GCC says where a call begins in DW_AT_entry_pc, and starts a statement there at the place of the
// function's declaration. When it copies the call, as in unrolling, only those statements tell of
// the other beginnings, and they name the function but not the call. Clang says neither.
//
// It reads each function once, and is not for several threads at once.
class InlinedEntries {
 public:
  // Equal in all clones of the function around them. 0 where beginnings are not known.
  struct Keys {
    u64 call = 0;
    u64 function = 0;
  };
  struct Mark {
    u64 key;       // the call's if it is known, else the function's
    u64 function;  // the function's
  };

  // `function` is the entry of a function's own code, and `call` one that is inlined into it.
  std::span<const Mark> marks_at(DieRef function, u64 address);
  Keys keys_of(DieRef function, DieRef call);

 private:
  struct Body {
    absl::flat_hash_map<u64, std::vector<Mark>> marks;  // by address
    absl::flat_hash_map<u64, Keys> keys;                // by entry
  };
  struct Statement {
    u64 address;
    u64 place;
  };

  const Body& body_of(DieRef function);
  static void read_calls(const Die& scope, u64 outer_key, int depth, Body& body);
  void add_copies(const Die& function, Body& body);

  std::map<std::pair<const Unit*, u64>, Body> bodies_;
  std::map<const Unit*, std::vector<Statement>> statements_;  // by address
};

}  // namespace bt::symbols::dwarf
