#include "analysis/spelled_stacks.h"

#include "base/parallel.h"

namespace bt::analysis {
namespace {

constexpr size_t kStacksSpelledPerTask = 2048;

using Row = SpelledStacks::Row;

bool precedes(const Row* a, const Row* b) {
  const auto [left, right] = std::ranges::mismatch(a->sequence, b->sequence);
  return right != b->sequence.end() && (left == a->sequence.end() || *left < *right);
}

void sort_rows(std::span<const Row*> rows, size_t threads) {
  if (threads == 1 || rows.size() < kStacksSpelledPerTask)
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): by what they point to
    return std::sort(rows.begin(), rows.end(), precedes);
  const std::span<const Row*> halves[] = {rows.first(rows.size() / 2),
                                          rows.subspan(rows.size() / 2)};
  parallel_for(2, [&](size_t half) { sort_rows(halves[half], (threads + 1) / 2); });
  std::ranges::inplace_merge(rows, rows.begin() + halves[0].size(), precedes);
}

}  // namespace

Ranking rank_locations(const profile::Profile& profile) {
  absl::flat_hash_map<const symbols::Object*, size_t> positions{{nullptr, SIZE_MAX}};
  for (const symbols::Object* object : profile.objects) positions.emplace(object, positions.size());
  const auto& locations = profile.locations;
  return Ranking::of(locations.size(), [&](u32 i) {
    const profile::Location& location = locations[i];
    return std::tuple(positions[location.object], location.offset, location.is_return_address,
                      location.mode, location.role, location.hidden_frames);
  });
}

Ranking rank_contexts(const profile::Profile& profile) {
  const Ranking comms = Ranking::of(
      profile.origins.size(), [&](u32 i) { return std::string_view(profile.origins[i].comm); });
  return Ranking::of(profile.contexts.size(), [&](u32 i) {
    const profile::Context& context = profile.contexts[i];
    return std::tuple(profile.origin_of(i).input, context.pid, context.tid,
                      comms.rank_of[context.comm], context.event);
  });
}

SpelledStacks::SpelledStacks(std::span<const profile::Stack> stacks, const Speller& spell) {
  parallel_ranges(stacks.size(), kStacksSpelledPerTask, [&](size_t begin, size_t end) {
    std::vector<u32> words;
    for (const profile::Stack& stack : stacks.subspan(begin, end - begin)) {
      words.clear();
      spell(stack, words);
      table_.update(words, [&](StackSum& sum) { sum += StackSum::of(stack.weight()); });
    }
  });
  rows_ = table_.finish();
  sort_rows(rows_, thread_count());
}

}  // namespace bt::analysis
