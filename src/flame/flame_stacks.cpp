#include "flame/flame_stacks.h"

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
    const u32 text = frame.function ? frame.function : profile.places[frame.location].object;
    const Name::Kind kind = kind_of(profile, frame, options);
    const auto [position, is_new] = positions.try_emplace({text, file, line, kind}, names.size());
    numbers.push_back(position->second);
    if (!is_new) continue;
    names.push_back({function_or_object(profile, frame), kind});
    if (line) names.back().text += fmt::format(" {}:{}", profile.texts[file], line);
  }
  return numbers;
}

}  // namespace

std::string function_or_object(const Profile& profile, const Frame& frame) {
  if (frame.function) return profile.texts[frame.function];
  const std::string& object = profile.texts[profile.places[frame.location].object];
  // Generated code is named after its process, which would keep any two runs from matching.
  if (object.starts_with("[JIT]")) return "[JIT]";
  return object.starts_with('[') ? object : '[' + object + ']';
}

NameTable::NameTable(std::span<const merge::MergedProfile* const> profiles,
                     const FlameOptions& options) {
  std::vector<Name> found;
  for (const merge::MergedProfile* merged : profiles) {
    Spelling& spelling =
        spellings_.emplace_back(Spelling{merged, name_frames(merged->profile, options, found)});
    for (size_t i = 0; !options.across_builds && i < merged->origins.size(); ++i) {
      const std::string& comm = merged->origins[i].comm;
      spelling.origins.push_back(found.size());
      found.push_back({comm.empty() ? "[unnamed thread]" : comm, Name::Kind::kThread});
    }
  }
  const auto ranking = merge::Ranking::of(found.size(), [&](u32 i) {
    return std::pair(std::string_view(found[i].text), found[i].kind);
  });
  for (const u32 example : ranking.examples) names_.push_back(std::move(found[example]));
  for (Spelling& spelling : spellings_)
    for (std::vector<u32>* numbers : {&spelling.frames, &spelling.origins})
      for (u32& number : *numbers) number = ranking.rank_of[number];
}

merge::SpelledStacks NameTable::stacks(size_t which, bool inverted) const {
  const Spelling& spelling = spellings_[which];
  const Profile& profile = spelling.merged->profile;
  std::vector<Sequence> names_at;
  names_at.reserve(profile.places.size());
  for (const profile::Place& place : profile.places)
    names_at.push_back(Sequence(spelling.frames).subspan(place.first_frame, place.frame_count));
  const auto spell = [&](const profile::Stack& stack, std::vector<u32>& words) {
    for (const u32 name : names_at[stack.location()]) words.push_back(name);
    for (const u32 caller : merge::callers_of(profile, stack))
      for (const u32 name : names_at[caller]) words.push_back(name);
    if (!spelling.origins.empty())
      words.push_back(spelling.origins[profile.contexts[stack.context()].comm]);
    if (!inverted) std::ranges::reverse(words);
  };
  return {profile.stacks, spell};
}

}  // namespace bt::flame
