#pragma once

#include "replay/trace/itrace.h"

namespace bt::stream {

// What a command wants of a recording that holds a trace.
struct TraceChoice {
  enum class View : u8 {
    kNone,
    kList,          // a sample for each branch
    kInstructions,  // how often each ran
    kBranches,      // how often each was taken
    kHistories,     // branch stacks
    kPath,          // the trace itself, through Recording::read_trace
  };

  View view = View::kInstructions;
  std::optional<trace::Itrace> itrace;  // as the user gave it
};

}  // namespace bt::stream
