#include "profile/traced_path.h"

#include "profile/collect/address_cache.h"

namespace bt::profile {
namespace {

class PathFinder {
 public:
  explicit PathFinder(const PathChoice& choice) : choice_(choice) {}

  bool wants(i32 tid) const { return !chosen_ || chosen_->tid == tid; }
  bool is_full() const { return path_.is_cut; }

  void add(const trace::ThreadStretch& stretch, const Context& context) {
    Thread& thread = threads_[context.tid];
    for (const trace::Branch& branch : stretch.branches) {
      if (!branch.from || !branch.to) continue;
      const u32 edge = cache_.get(stretch.thread, branch.from, branch.to,
                                  [&] { return edge_of(stretch.thread, branch); });
      if (!chosen_ && is_goal_[distinct_edges_[edge].to]) {
        chosen_ = context;
        path_.arrival = thread.edges.size();
      }
      keep(thread, edge);
    }
    if (stretch.gap) keep(thread, TracedPath::kGap);
  }

  std::optional<TracedPath> finish() && {
    if (!chosen_) return std::nullopt;
    path_.thread = *chosen_;
    path_.profile.edges = std::move(distinct_edges_);
    path_.profile.locations = std::move(distinct_locations_);
    path_.edges = std::move(threads_[chosen_->tid].edges);
    path_.skipped = threads_[chosen_->tid].skipped;
    return std::move(path_);
  }

 private:
  struct Thread {
    std::vector<u32> edges;
    u64 skipped = 0;
  };

  // What leads to the goal may take half of the room.
  void keep(Thread& thread, u32 edge) {
    if (!chosen_ && ++kept_ > TracedPath::kMostBranches / 2) {
      for (auto& [tid, other] : threads_) other.skipped += std::exchange(other.edges, {}).size();
      kept_ = 0;
    }
    path_.is_cut = thread.edges.size() == TracedPath::kMostBranches;
    if (!path_.is_cut) thread.edges.push_back(edge);
  }

  u32 location_of(const process::ThreadView& thread, u64 address) {
    const process::Mapping* mapping = thread.find_anywhere(address);
    const Location location{mapping ? mapping->object : nullptr,
                            mapping ? mapping->offset_of(address) : address};
    const auto [entry, is_new] = locations_.try_emplace(location, locations_.size());
    if (is_new) {
      distinct_locations_.push_back(location);
      is_goal_.push_back(choice_.is_goal(location));
    }
    return entry->second;
  }

  u32 edge_of(const process::ThreadView& thread, const trace::Branch& branch) {
    const Edge edge{location_of(thread, branch.from), location_of(thread, branch.to)};
    const auto [entry, is_new] = edges_.try_emplace(edge, edges_.size());
    if (is_new) distinct_edges_.push_back(edge);
    return entry->second;
  }

  const PathChoice& choice_;
  TracedPath path_;
  std::optional<Context> chosen_;
  absl::flat_hash_map<i32, Thread> threads_;
  size_t kept_ = 0;
  EdgeCache cache_;
  std::vector<Location> distinct_locations_;
  std::vector<Edge> distinct_edges_;
  absl::flat_hash_map<Location, u32> locations_;
  absl::flat_hash_map<Edge, u32> edges_;
  std::vector<bool> is_goal_;  // by location
};

}  // namespace

std::optional<TracedPath> find_traced_path(trace::Trace& trace, u32 event, const PathChoice& choice,
                                           Progress& progress) {
  progress.begin("Decoding the trace");
  trace.rewind();
  PathFinder finder(choice);
  for (trace::ThreadStretch stretch; !finder.is_full() && trace.next(stretch);) {
    const trace::Context& moment = stretch.context;
    const perfdata::SampleIdentity who{moment.pid, moment.tid, moment.cpu, moment.time};
    const Context context{event, stretch.thread.name->id, moment.pid, moment.tid, moment.cpu};
    if (finder.wants(moment.tid) && choice.filter.covers_moment(who) &&
        choice.filter.covers_thread(who, stretch.thread.name->text) &&
        (!choice.covers || choice.covers(context)))
      finder.add(stretch, context);
    progress.set(trace.progress());
  }
  return std::move(finder).finish();
}

}  // namespace bt::profile
