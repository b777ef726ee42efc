#include "analysis/flow/flow.h"

#include <algorithm>

namespace bt::analysis::flow {

Flow::Flow(trace::Trace& trace, const Options& options, const profile::SampleFilter& threads,
           Diagnostics& diagnostics, Progress& progress)
    : places_(options.code) {
  progress.begin("Following the trace");
  std::deque<Walker> walkers;
  absl::flat_hash_map<i32, size_t> indices;
  for (trace::ThreadStretch stretch; trace.next(stretch);) {
    progress.set(trace.progress());
    const trace::Context& context = stretch.context;
    if (stretch.branches.empty() && !stretch.gap) continue;
    if (!indices.contains(context.tid) &&
        !threads.covers_thread({context.pid, context.tid}, stretch.thread.name->text))
      continue;
    const auto [index, added] = indices.try_emplace(context.tid, walkers.size());
    if (added) {
      walkers.emplace_back(trace, places_, tree_, options);
      threads_.push_back({context.pid, context.tid});
    }
    threads_[index->second].name = stretch.thread.name->text;
    Walker& walker = walkers[index->second];
    walker.begin(stretch);
    for (const trace::Branch& branch : stretch.branches) walker.take(branch);
    walker.end(stretch);
  }
  for (size_t i = 0; i < walkers.size(); ++i) threads_[i].root = walkers[i].finish();
  places_.finish(diagnostics);
  if (!options.code.prunes()) return;
  const std::vector<u32> pruned =
      tree_.prune([this](const Label& label) { return places_.is_chosen(label.text); });
  for (Thread& thread : threads_) {
    thread.root = pruned[thread.root];
    if (options.depth != kAnyDepth) thread.root = tree_.cut(thread.root, options.depth);
  }
}

bool Flow::is_empty() const {
  return std::ranges::all_of(
      threads_, [&](const Thread& thread) { return tree_.children(thread.root).empty(); });
}

}  // namespace bt::analysis::flow
