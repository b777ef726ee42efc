#include "analysis/flow/trace_walk.h"

namespace bt::analysis::flow {
namespace {

class DeafSink final : public CallSink {
  void open(const Label&, bool) override {}
  void close() override {}
};

}  // namespace

// A trace of the last branches knows its stack only at its end. The calls around its start are
// those that it returns to, and then the rest of that stack, so finding them takes a walk.
void TraceWalk::find_callers() {
  if (std::exchange(has_sought_callers_, true)) return;
  ByThread found;
  const auto& notes = trace_.notes();
  if (std::ranges::any_of(notes, [](const auto& it) { return !it.second.last_callers.empty(); })) {
    DeafSink sink;
    walk(
        {}, [&](const Thread&) -> CallSink& { return sink; }, {}, found);
  }
  for (const auto& [tid, thread] : notes)
    if (!thread.first_callers.empty()) found[tid][0] = thread.first_callers;
  callers_ = std::move(found);
}

const OuterCallers& TraceWalk::callers_of(i32 tid) {
  find_callers();
  return callers_[tid];
}

std::vector<Thread> TraceWalk::run(const Detail& detail,
                                   const std::function<CallSink&(const Thread&)>& add_sink,
                                   const std::function<void()>& rest) {
  find_callers();
  ByThread unused;
  return walk(detail, add_sink, rest, unused);
}

std::vector<Thread> TraceWalk::walk(const Detail& detail,
                                    const std::function<CallSink&(const Thread&)>& add_sink,
                                    const std::function<void()>& rest, ByThread& learned) {
  progress_.begin("Following the trace");
  trace_.rewind();
  Ground ground{trace_, places_, detail};
  std::vector<Thread> threads;
  std::deque<Walker> walkers;
  absl::flat_hash_map<i32, size_t> indices;
  for (trace::ThreadStretch stretch; trace_.next(stretch);) {
    progress_.set(trace_.progress());
    const trace::Context& context = stretch.context;
    const bool is_known = indices.contains(context.tid);
    if (!is_known &&
        ((stretch.branches.empty() && !stretch.gap) ||
         !filter_.covers_thread({context.pid, context.tid}, stretch.thread.name->text)))
      continue;
    if (stretch.branches.empty() && !stretch.gap && !stretch.instructions_after) continue;
    const size_t index = indices.try_emplace(context.tid, walkers.size()).first->second;
    if (!is_known) {
      threads.push_back({context.pid, context.tid, stretch.thread.name->text});
      walkers.emplace_back(ground, context.tid, add_sink(threads.back()), callers_[context.tid]);
    }
    threads[index].name = stretch.thread.name->text;
    Walker& walker = walkers[index];
    walker.begin(stretch);
    for (const trace::Branch& branch : stretch.branches) walker.take(branch);
    walker.end(stretch);
    if (rest) rest();
  }
  for (size_t i = 0; i < walkers.size(); ++i) learned[threads[i].tid] = walkers[i].finish();
  return threads;
}

}  // namespace bt::analysis::flow
