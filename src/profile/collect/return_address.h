#pragma once

#include "replay/process/address_space.h"

namespace bt::profile {

// A walk along frame pointers goes on through code that has none, and then reports whatever it
// finds in memory. Such a value must not be named after the function that it happens to lie in.
enum class ReturnAddress : u8 {
  kPlausible,
  kSignalReturn,  // to the first instruction of the code that ends a signal handler
  kWithoutCall,   // in code, but no call comes before it
  kImpossible,    // not in code, or a pointer to a function
};

// `mapping` holds the byte before `address`, or is null.
ReturnAddress judge_return_address(const process::Mapping* mapping, u64 address);

}  // namespace bt::profile
