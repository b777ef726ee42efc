#pragma once

#include "analysis/flow/flow_walker.h"
#include "base/progress.h"
#include "profile/sample_filter.h"

namespace bt::analysis::flow {

struct Thread {
  i32 pid;
  i32 tid;
  std::string name;
};

// Walks the threads of a trace that a filter chooses, as often as asked.
class TraceWalk {
 public:
  TraceWalk(trace::Trace& trace, Places& places, const profile::SampleFilter& filter,
            Progress& progress)
      : trace_(trace), places_(places), filter_(filter), progress_(progress) {}

  // `add_sink` is called for each thread, in the order of their first branches, which is also that
  // of the result. `rest` is called now and then, while no sink is at work.
  std::vector<Thread> run(const Detail& detail,
                          const std::function<CallSink&(const Thread&)>& add_sink,
                          const std::function<void()>& rest = {});
  // What is known of the calls that a thread was in when its trace began.
  const OuterCallers& callers_of(i32 tid);

 private:
  using ByThread = std::map<i32, OuterCallers>;

  void find_callers();
  std::vector<Thread> walk(const Detail& detail,
                           const std::function<CallSink&(const Thread&)>& add_sink,
                           const std::function<void()>& rest, ByThread& learned);

  trace::Trace& trace_;
  Places& places_;
  const profile::SampleFilter& filter_;
  Progress& progress_;
  bool has_sought_callers_ = false;
  ByThread callers_;
};

}  // namespace bt::analysis::flow
