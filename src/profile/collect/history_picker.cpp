#include "profile/collect/history_picker.h"

#include "binary/symbols/object.h"

namespace bt::profile {
namespace {

// Twice as many as samples, so that most find one that agrees with their call chain.
size_t histories_for(u64 samples) { return samples ? std::clamp<u64>(2 * samples, 8, 1024) : 0; }

}  // namespace

SampledCode::SampledCode(const process::ObjectTable& objects, const Samples& samples,
                         std::span<const Stack> stacks) {
  std::map<std::pair<std::string, std::string>, const symbols::Object*> firsts;
  for (const symbols::Object& object : objects.all())
    if (const symbols::ObjectIdentity& identity = object.identity(); identity.executable)
      common_[&object] =
          firsts.try_emplace({identity.path, identity.build_id.hex()}, &object).first->second;
  for (const Stack& stack : stacks)
    samples_.insert(samples_.end(), stack.weight().samples,
                    spot_of(samples.locations[stack.location()]));
  std::ranges::sort(samples_);
}

const symbols::Object* SampledCode::common(const symbols::Object* object) const {
  const auto found = common_.find(object);
  return found == common_.end() ? object : found->second;
}

u64 SampledCode::samples_between(const Spot& first, u64 last) const {
  return std::ranges::upper_bound(samples_, Spot(first.first, last)) -
         std::ranges::lower_bound(samples_, first);
}

void HistoryPicker::Kept::add(PickedHistory history) {
  histories.push_back(std::move(history));
  std::ranges::push_heap(histories, {}, &PickedHistory::number);
  if (histories.size() <= wanted) return;
  std::ranges::pop_heap(histories, {}, &PickedHistory::number);
  histories.pop_back();
}

Spot HistoryPicker::spot_at(const process::ThreadView& thread, u64 address) const {
  const process::Mapping* mapping = thread.find_anywhere(address);
  return mapping ? Spot(code_.common(mapping->object), mapping->offset_of(address)) : Spot();
}

HistoryPicker::Kept& HistoryPicker::kept_for(const process::ThreadView& thread, u64 start,
                                             u64 end) {
  const Spot first = spot_at(thread, start);
  if (!first.first || end < start) return unwanted_;
  const u64 last = first.second + (end - start);
  const size_t wanted = histories_for(code_.samples_between(first, last));
  if (!wanted) return unwanted_;
  longest_ = std::max(longest_, end - start);
  return kept_.try_emplace({first, last}, Kept{wanted}).first->second;
}

PickedHistory HistoryPicker::history_before(const trace::Slice& slice, const trace::Branch& branch,
                                            u64 number) {
  PickedHistory history{number};
  history.edges.reserve(PickedHistory::kEdges);
  size_t returns = 0;
  const auto add = [&](const trace::Edge& edge) {
    history.edges.emplace_back(locator_.edge_of(slice.thread, edge.from, edge.to), edge.flags);
    const bool calls = isa::Instruction{.transfer = edge.transfer}.is_call();
    if (edge.transfer == isa::Transfer::kReturn)
      ++returns;
    else if (calls && returns)
      --returns;
    else if (calls)
      history.open_calls.push_back(spot_at(slice.thread, edge.from + edge.length));
  };
  const auto is_full = [&] { return history.edges.size() == PickedHistory::kEdges; };
  for (const trace::Branch* at = &branch; at != slice.branches.data() && !is_full();)
    if (is_edge(*--at)) add(slice.edge_of(*at));
  for (size_t i = slice.before.size(); i > 0 && !is_full(); --i) add(slice.before[i - 1]);
  return history;
}

void HistoryPicker::add(const trace::Slice& slice) {
  const u32 view = views_
                       .try_emplace({slice.context.pid, trace_.history().version(slice.context)},
                                    views_.size() + 1)
                       .first->second;
  u64 next_start = slice.start;
  u64 count = slice.branch_number;
  for (const trace::Branch& branch : slice.branches) {
    const u64 start = std::exchange(next_start, branch.to);
    Recent& recent = recent_[(start ^ branch.from << 5) % (1 << 14)];
    if (recent.start != start || recent.end != branch.from || recent.view != view) [[unlikely]]
      recent = {start, branch.from, ~u64{0}, view, &kept_for(slice.thread, start, branch.from)};
    const u64 number = trace::scramble(++count);
    if (number >= recent.limit) [[likely]]
      continue;
    if (number < recent.kept->limit()) recent.kept->add(history_before(slice, branch, number));
    recent.limit = recent.kept->limit();
  }
}

void HistoryPicker::merge(HistoryPicker& other) {
  longest_ = std::max(longest_, other.longest_);
  kept_.merge(other.kept_);
  for (auto& [run, kept] : other.kept_)
    for (PickedHistory& history : kept.histories) kept_.at(run).add(std::move(history));
}

HistoryPicker::Choice HistoryPicker::leading_to(const Spot& spot) const {
  Choice choice;
  u64 limit = ~u64{0};
  const Spot earliest(spot.first, spot.second - std::min(spot.second, longest_));
  for (auto at = kept_.lower_bound({earliest, 0}); at != kept_.end() && at->first.first <= spot;
       ++at) {
    if (at->first.second < spot.second) continue;
    limit = std::min(limit, at->second.limit());
    for (const PickedHistory& history : at->second.histories) choice.histories.push_back(&history);
  }
  std::ranges::sort(choice.histories, {}, &PickedHistory::number);
  choice.even = std::ranges::upper_bound(choice.histories, limit, {}, &PickedHistory::number) -
                choice.histories.begin();
  return choice;
}

}  // namespace bt::profile
