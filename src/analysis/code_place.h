#pragma once

#include "profile/profile.h"

namespace bt::analysis {

// A place in the source. Its texts are printable, and empty where unknown.
struct CodePlace {
  const symbols::Object* object = nullptr;
  u64 address = 0;
  bool is_return_address = false;
  std::string object_name;
  std::string function;  // the innermost
  std::string label;     // its name, and what tells it from its namesakes
  std::string identity;  // of the function: the same in every reading of a recording
  bool inlined = false;
  std::string path;
  std::string file;  // as much of the path as tells it from the others
  u32 line = 0;
  u32 first_line = 0;  // of the function
};

CodePlace code_place_of(const profile::Profile& profile, const profile::Frame& frame);

// Of two frames that stand for the same thing, whether `a` is the one to show. Their numbers
// cannot decide that, as they depend on timing.
bool is_better_example(const profile::Profile& profile, const profile::Frame& a,
                       const profile::Frame& b);

}  // namespace bt::analysis
