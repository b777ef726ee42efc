#include "analysis/flow/flow.h"

#include <algorithm>

namespace bt::analysis::flow {
namespace {

constexpr size_t kFewNodes = 32 << 10;

}  // namespace

Flow::Flow(trace::Trace& trace, const Options& options, const profile::SampleFilter& threads,
           Diagnostics& diagnostics, Progress& progress)
    : options_(options), places_(options.code) {
  // Which lines are the last is known only after pruning.
  const u64 tail = options.code.prunes() ? 0 : options.tail;
  std::deque<TreeBuilder> builders;
  const auto add_builder = [&](const flow::Thread&) -> CallSink& {
    return builders.emplace_back(tree_, options.code.prunes() ? kAnyDepth : options.depth,
                                 !options.code.from.empty(), tail);
  };
  size_t nodes_kept = 0;
  const auto drop_old_nodes = [&] {
    if (!tail || tree_.size() < 2 * nodes_kept + kFewNodes) return;
    std::vector<std::vector<Item>*> lists;
    for (TreeBuilder& builder : builders) builder.add_lists_to(lists);
    tree_.keep_only(lists);
    nodes_kept = tree_.size();
  };
  TraceWalk walk(trace, places_, threads, progress);
  for (const flow::Thread& thread : walk.run(options, add_builder, drop_old_nodes))
    threads_.push_back({thread, builders[threads_.size()].finish()});
  has_times_ = trace.times_system_calls();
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
