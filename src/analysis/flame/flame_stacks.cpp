#include "analysis/flame/flame_stacks.h"

#include "base/error.h"

namespace bt::flame {
namespace {

using profile::Frame;
using profile::Profile;

Name::Kind kind_of(const Profile& profile, const Frame& frame, const FlameOptions& options) {
  if (frame.inlined && !options.across_builds) return Name::Kind::kInlined;
  if (!frame.function || profile.locations[frame.location].role != profile::Location::Role::kCode)
    return Name::Kind::kUnnamed;
  const bool in_kernel = profile.locations[frame.location].mode == perfdata::CpuMode::kKernel;
  return in_kernel ? Name::Kind::kKernel : Name::Kind::kFunction;
}

// Appends the distinct names, and returns each frame's position among all.
std::vector<u32> name_frames(const Profile& profile, const FlameOptions& options,
                             std::vector<Name>& names) {
  absl::flat_hash_map<std::tuple<u32, u32, u32, Name::Kind>, u32> positions;
  std::vector<u32> numbers;
  numbers.reserve(profile.frames.size());
  for (const Frame& frame : profile.frames) {
    const u32 line = options.lines ? frame.line : 0;
    const u32 file = !line ? 0 : options.full_paths ? frame.path : frame.file;
    const u32 text = !frame.function ? profile.places[frame.location].object
                     : line          ? frame.name()
                                     : frame.label(options.across_builds);
    const Name::Kind kind = kind_of(profile, frame, options);
    const auto [position, is_new] = positions.try_emplace({text, file, line, kind}, names.size());
    numbers.push_back(position->second);
    if (!is_new) continue;
    names.push_back({frame.function ? profile.texts[text] : profile.unnamed(frame), kind});
    if (line) names.back().text += fmt::format(" {}:{}", profile.texts[file], line);
  }
  return numbers;
}

}  // namespace

NameTable::NameTable(std::span<const profile::Profile* const> profiles,
                     const FlameOptions& options) {
  std::vector<Name> found;
  for (const profile::Profile* profile : profiles) {
    Spelling& spelling =
        spellings_.emplace_back(Spelling{profile, name_frames(*profile, options, found)});
    for (size_t i = 0; !options.across_builds && i < profile->origins.size(); ++i) {
      const std::string& comm = profile->origins[i].comm;
      spelling.origins.push_back(found.size());
      found.push_back({comm.empty() ? "[unnamed thread]" : comm, Name::Kind::kThread});
    }
  }
  const auto ranking = analysis::Ranking::of(found.size(), [&](u32 i) {
    return std::pair(std::string_view(found[i].text), found[i].kind);
  });
  for (const u32 example : ranking.examples) names_.push_back(std::move(found[example]));
  for (Spelling& spelling : spellings_) {
    for (std::vector<u32>* numbers : {&spelling.frames, &spelling.origins})
      for (u32& number : *numbers) number = ranking.rank_of[number];
    for (const profile::Place& place : spelling.profile->places)
      spelling.names_at.push_back(
          Sequence(spelling.frames).subspan(place.first_frame, place.frame_count));
  }
}

void NameTable::spell(size_t which, const profile::Stack& stack, bool inverted,
                      std::vector<u32>& words) const {
  const Spelling& spelling = spellings_[which];
  words.clear();
  for (const u32 location : stack.locations())
    for (const u32 name : spelling.names_at[location]) words.push_back(name);
  if (!spelling.origins.empty())
    words.push_back(spelling.origins[spelling.profile->contexts[stack.context()].comm]);
  if (!inverted) std::ranges::reverse(words);
}

analysis::SpelledStacks NameTable::stacks(size_t which, bool inverted) const {
  return {spellings_[which].profile->stacks,
          [&](const profile::Stack& stack, std::vector<u32>& words) {
            spell(which, stack, inverted, words);
          }};
}

}  // namespace bt::flame
