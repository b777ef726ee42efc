#pragma once

#include <deque>

#include "replay/unwind/frame_table.h"

namespace bt::symbols {
class Object;
}

namespace bt::unwind {

// Whether `code` starts with the request for rt_sigreturn that signal handlers return to.
bool is_signal_return(u16 machine, Bytes code);

// The call frame information in all the files of one object.
class ObjectRules {
 public:
  explicit ObjectRules(const symbols::Object& object);

  std::optional<FrameRule> rule_at(u64 address) const;
  // Whether this is the code that a process starts with, which has no caller.
  bool is_entry_code(u64 address) const;

 private:
  const symbols::ElfFile* binary_ = nullptr;
  std::deque<FrameTable> tables_;
  u64 entry_point_ = 0;
};

}  // namespace bt::unwind
