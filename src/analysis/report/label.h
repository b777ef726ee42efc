#pragma once

#include "profile/profile.h"

namespace bt::analysis {

// What a cell or a chain node says, as numbers. Labels that would read the same are equal, and
// that is all there is to merging.
struct Label {
  enum class Form : u8 {
    kNone,              // -
    kText,              // name
    kSymbol,            // [.] name
    kSymbolOffset,      // [.] name+0x1c
    kNoSymbol,          // [.] 0x000000000000001c
    kLine,              // file:12
    kNoLine,            // ??:0
    kNameLine,          // name file:12
    kRelativeLine,      // name:3
    kBothLines,         // name:3 file:12, with the 3 in the number's upper half
    kNameRelativeLine,  // name inner:3, with the inner function in place of the file
    kNameOffset,        // name+0x1c
    kAddress,           // 0x1c
    kComm,              // the thread's name
    kThread,            // 1234:name
    kCpu,
    kTime,
    kNumber,
    kFlag,        // one letter
    kBranchType,  // by its number
    kOther,       // [other]: no parent matched
    kGap,         // ?: the branches around it are not one path
    kNoHistory,   // no path was seen to pass the sampled instruction
    kCallChain,   // parts a branch history from the call chain
  };

  Form form = Form::kNone;
  char level = 0;  // '.' for user code, 'k' for the kernel
  bool inlined = false;
  bool is_branch_end = false;  // in a branch history, as against its call chain
  u32 name = 0;
  u32 file = 0;
  u64 number = 0;

  BT_COMPARED_BY(Label, form, level, inlined, is_branch_end, name, file, number)
};

// What turns the numbers back into words.
struct Vocabulary {
  const profile::Profile& profile;

  bool short_names = false;

  std::string text(const Label& label) const;
  // The order of two labels of one column, which does not depend on how they were numbered.
  std::strong_ordering compare(const Label& a, const Label& b) const;
};

}  // namespace bt::analysis
