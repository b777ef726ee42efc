#pragma once

#include "analysis/flow/flow.h"

namespace bt::analysis::flow {

// How the threads of a trace came to the faults and signals that ended them.
class Crashes {
 public:
  struct Step {
    Line line;
    const std::string* function;
    u64 repeats = 1;  // of it alone, or of the `length` steps that end with it
    size_t length = 1;
  };
  struct Crash {
    Thread thread;
    perfdata::ThreadNotes::Signal signal;
    bool is_fatal;  // else a handler took it, and never returned
    // Innermost first. Each has its own object, and the line that it had come to.
    std::vector<Label> stack;
    std::vector<Step> last_lines;
  };

  // The options' tail says how many lines to keep. Those of the system's libraries are left out,
  // unless they are asked for.
  Crashes(trace::Trace& trace, const Options& options, bool with_libraries,
          const profile::SampleFilter& threads, Diagnostics& diagnostics, Progress& progress);

  std::span<const Crash> all() const { return crashes_; }

 private:
  class Watcher;

  Places places_;
  std::vector<Crash> crashes_;
};

}  // namespace bt::analysis::flow
