#pragma once

#include <sanitizer/asan_interface.h>

#include "base/file.h"

namespace bt::fuzz {

// Input in pages of its own. The sanitizer is told where in the last page it ends.
class GuardedCopy {
 public:
  explicit GuardedCopy(Bytes input) : memory_(MappedMemory::copy_of(input)) {
    ASAN_POISON_MEMORY_REGION(end(), slack());
  }
  ~GuardedCopy() { ASAN_UNPOISON_MEMORY_REGION(end(), slack()); }

  MappedMemory borrow() const { return memory_.borrow(); }

 private:
  const u8* end() const { return memory_.bytes().data() + memory_.bytes().size(); }
  size_t slack() const { return -memory_.bytes().size() % 4096; }

  MappedMemory memory_;
};

}  // namespace bt::fuzz
