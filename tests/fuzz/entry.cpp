#include "targets.h"

#ifndef BT_FUZZ_TARGET
#define BT_FUZZ_TARGET recording
#endif

extern "C" int LLVMFuzzerTestOneInput(const bt::u8* data, size_t size) {
  bt::fuzz::BT_FUZZ_TARGET({data, size});
  return 0;
}
