// Settles what a sample's stack is, once, for every view.
//
// A sample has a sampled place and a call chain. The chain usually starts there, but the kernel
// walks it a little after a precise event, when the thread may be in another function; and a sample
// in the kernel may have only the program's chain. A stack always starts with the sampled place,
// and shows no call that the chain does not.
//
// Two kinds of frame are then left out: f where it calls its own f.part.0, and with --mine all that
// are inside the user's innermost. Where those are inlined, the stack gets a second location for
// the same instruction, which lacks them. So views need know of none of this.
#include "base/parallel.h"
#include "profile/symbolize/symbolize.h"

namespace bt::profile {
namespace {

constexpr size_t kStacksSettledPerTask = 4096;
// A chain is taken within a few hundred instructions, which make no more calls than this.
constexpr size_t kDeepestSkid = 4;

class Settler {
 public:
  Settler(const Profile& profile, NamedCode& code) : code_(code), skid_(code.locations.size() - 1) {
    if (profile.naming.inlines) find_parts(profile);
    if (profile.naming.is_mine) find_own_frames(profile);
  }

  // Leaves `settled` empty if the result is the chain as it was recorded, or the sampled place.
  void settle(const Stack& stack, std::vector<u32>& settled) const {
    const u32 sampled = stack.recorded_location();
    Sequence chain = stack.recorded_chain();
    settled.clear();
    const auto is_part = [this](u32 location) { return is_part_[location]; };
    if (own_.empty() &&
        (chain.empty() ||
         (chain[0] == sampled && (is_part_.empty() || std::ranges::none_of(chain, is_part)))))
      return;

    settled.push_back(sampled);
    if (!chain.empty() && !pass_skid(sampled, chain)) settled.push_back(skid_);
    for (u32 callee = settled.back(); const u32 caller : chain) {
      if (!calls_own_part(caller, std::exchange(callee, caller)))
        settled.push_back(caller);
      else if (const auto shorter = without_innermost_.find(caller);
               shorter != without_innermost_.end())
        settled.push_back(shorter->second);
    }
    if (own_.empty()) return;
    const auto first_own = std::ranges::find_if(
        settled, [this](u32 location) { return code_.places[location].is_mine; });
    if (first_own == settled.end()) return;
    settled.erase(settled.begin(), first_own);
    settled[0] = own_[settled[0]];
  }

 private:
  const Function* innermost(u32 location) const {
    return code_.frames[code_.places[location].first_frame].function;
  }
  const Function* outermost(u32 location) const {
    const Place& place = code_.places[location];
    return code_.frames[place.first_frame + place.frame_count - 1].function;
  }

  // Takes off the chain what is no caller of the sampled place. False if the rest may lack some.
  bool pass_skid(u32 sampled, Sequence& chain) const {
    using perfdata::CpuMode;
    const Location& own = code_.locations[sampled];
    const auto mode = [&] {
      return chain.empty() ? CpuMode::kUnknown : code_.locations[chain[0]].mode;
    };
    while (own.mode == CpuMode::kUser && mode() == CpuMode::kKernel) chain = chain.subspan(1);
    if (mode() != own.mode) return true;
    for (size_t depth = 0; depth < std::min(chain.size(), kDeepestSkid); ++depth) {
      if (code_.locations[chain[depth]].object != own.object ||
          outermost(chain[depth]) != outermost(sampled) || (depth > 0 && !outermost(sampled)))
        continue;
      chain = chain.subspan(depth + 1);
      return true;
    }
    return code_.locations[chain[0]].role != Location::Role::kCode;
  }

  // A part that calls itself does recurse.
  bool calls_own_part(u32 caller, u32 callee) const {
    return !is_part_.empty() && is_part_[callee] && innermost(caller) == outermost(callee) &&
           (code_.places[caller].frame_count > 1 || !is_part_[caller]);
  }

  u32 add_without_frames(u32 location, u32 hidden) {
    const u32 added = code_.locations.size();
    code_.locations.emplace_back(Location(code_.locations[location])).hidden_frames += hidden;
    Place& place = code_.places.emplace_back(Place(code_.places[location]));
    const u32 first = std::exchange(place.first_frame, code_.frames.size()) + hidden;
    place.shown_frame = place.first_frame;
    place.frame_count -= hidden;
    for (u32 i = 0; i < place.frame_count; ++i)
      code_.frames.emplace_back(Frame(code_.frames[first + i])).location = added;
    return added;
  }

  void find_parts(const Profile& profile) {
    std::vector<std::optional<bool>> symbols(profile.texts.size());
    absl::flat_hash_set<const Function*> split;
    for (u32 location = 0; location <= skid_; ++location) {
      const TextId symbol = code_.places[location].symbol;
      if (!symbols[symbol]) symbols[symbol] = names::is_split_off(profile.texts[symbol]);
      is_part_.push_back(*symbols[symbol]);
      if (*symbols[symbol]) split.insert(outermost(location));
    }
    if (split.empty()) return is_part_.clear();
    for (u32 location = 0; location < skid_; ++location)
      if (code_.places[location].frame_count > 1 && split.contains(innermost(location)))
        without_innermost_[location] = add_without_frames(location, 1);
  }

  void find_own_frames(const Profile& profile) {
    std::vector<std::optional<bool>> paths(profile.texts.size());
    for (u32 location = 0, count = code_.locations.size(); location < count; ++location) {
      Place& place = code_.places[location];
      for (u32 frame = place.first_frame;
           frame < place.first_frame + place.frame_count && !place.is_mine; ++frame) {
        const TextId path = code_.frames[frame].path;
        if (!paths[path]) paths[path] = profile.naming.is_mine(profile.texts[path]);
        place.is_mine = *paths[path];
        if (place.is_mine) place.shown_frame = frame;
      }
      const u32 hidden = place.shown_frame - place.first_frame;
      own_.push_back(hidden ? add_without_frames(location, hidden) : location);
    }
  }

  NamedCode& code_;
  const u32 skid_;
  std::vector<u8> is_part_;  // by recorded location; empty if none is
  absl::flat_hash_map<u32, u32> without_innermost_;
  std::vector<u32> own_;  // by location: the one that starts at its own frame; empty without --mine
};

}  // namespace

void settle_stacks(Profile& profile, NamedCode& code) {
  const Settler settler(profile, code);
  std::vector<Stack> stacks(profile.stacks.begin(), profile.stacks.end());
  const auto stores = std::make_shared<PerThread<SequenceStore>>();
  parallel_ranges(stacks.size(), kStacksSettledPerTask, [&](size_t begin, size_t end) {
    std::vector<u32> settled;
    for (Stack& stack : std::span(stacks).subspan(begin, end - begin)) {
      settler.settle(stack, settled);
      const Sequence recorded = stack.has_chain() ? stack.recorded_chain() : stack.recorded_place();
      const bool is_tail = settled.size() <= recorded.size() &&
                           std::ranges::equal(settled, recorded.last(settled.size()));
      stack = {stack, settled.empty() ? recorded
                      : is_tail       ? recorded.last(settled.size())
                                      : stores->local().keep(settled)};
    }
  });
  profile.stacks = std::move(stacks);
  profile.stack_storage.push_back(stores);
}

}  // namespace bt::profile
