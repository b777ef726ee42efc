#include "analysis/diff/matcher.h"

#include "base/path.h"
#include "base/text.h"
#include "binary/names/spelling.h"

namespace bt::diff {

using profile::Frame;
using profile::Profile;

Matcher::Matcher(BothSides<const Profile*> profiles, bool full_paths, source::Finder* sources)
    : profiles_(profiles), full_paths_(full_paths) {
  texts_("");
  for (const Side side : kSides)
    for (const profile::Place& place : profiles[side]->places)
      objects_[side].insert(profiles[side]->texts[place.object]);

  tell_namesakes_apart();
  if (sources) align_lines(*sources);
  for (const Side side : kSides) {
    const Profile& profile = *profiles[side];
    for (const Frame& frame : profile.frames) {
      const std::string& object = profile.texts[profile.places[frame.location].object];
      CodeKey key{texts_(object_key(object)), texts_(profile.name_or_binary(frame))};
      if (const auto namesake = namesakes_.find(frame.function); namesake != namesakes_.end())
        key.namesake = namesake->second.key;
      if (frame.line_owner) {
        const std::string& owner = profile.texts[frame.line_owner->name];
        // It may be a line of an inlined function, which is not shown as one.
        if (frame.line_owner != frame.function) key.line_file = texts_(owner);
        key.line = line_key(side, object, owner, frame.line_offset);
      } else if (frame.line) {
        key.line_file = texts_(base_name(profile.texts[frame.path]));
        key.line = frame.line;
      }
      keys_[side].push_back(key);
    }
  }
}

// A function may move, so its place counts only where its name is not enough. Several in one file
// match in their order if both sides have as many, and else only if they have not moved.
void Matcher::tell_namesakes_apart() {
  using Functions = std::vector<const profile::Function*>;
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, BothSides<Functions>> by_name;
  absl::flat_hash_map<const symbols::Object*, std::string_view> objects;
  for (const Side side : kSides) {
    const Profile& profile = *profiles_[side];
    for (size_t i = 0; i < profile.places.size(); ++i)
      if (const auto [object, is_new] = objects.try_emplace(profile.locations[i].object); is_new)
        object->second = object_key(profile.texts[profile.places[i].object]);
    for (const profile::Function& function : profile.functions)
      if (function.object)
        by_name[{objects[function.object], profile.texts[function.name]}][side].push_back(
            &function);
  }

  for (const auto& [name, sides] : by_name) {
    if (sides[kOld].size() < 2 && sides[kNew].size() < 2) continue;
    const auto path_of = [&](Side side, const profile::Function* function) -> std::string_view {
      return profiles_[side]->texts[function->path];
    };
    size_t parts = 1;
    for (const Side side : kSides) {
      std::vector<std::string_view> paths;
      for (const profile::Function* function : sides[side])
        paths.push_back(path_of(side, function));
      parts = std::max(parts, names::telling_parts(paths));
    }
    std::map<std::string_view, BothSides<std::set<std::pair<u32, u64>>>> files;
    BothSides<size_t> counts{};
    for (const Side side : kSides)
      for (const profile::Function* function : sides[side])
        counts[side] += files[last_parts(path_of(side, function), parts)][side]
                            .emplace(function->line, function->mark)
                            .second;
    if (counts[kOld] < 2 && counts[kNew] < 2) continue;  // copies of one binary

    telling_parts_[name] = parts;
    for (const Side side : kSides) {
      for (const profile::Function* function : sides[side]) {
        const std::string_view path = path_of(side, function);
        const auto& in_file = files[last_parts(path, parts)];
        std::string place = path.empty()
                                ? fmt::format("{:#x}", function->mark)
                                : std::string(full_paths_ ? path : last_parts(path, parts));
        if (!path.empty() && std::max(in_file[kOld].size(), in_file[kNew].size()) > 1)
          place += function->mark ? fmt::format(":{}#{}", function->line, function->mark)
                                  : fmt::format(":{}", function->line);
        const auto order = std::distance(in_file[side].begin(),
                                         in_file[side].find({function->line, function->mark}));
        const bool are_as_many = in_file[kOld].size() == in_file[kNew].size();
        namesakes_[function] = {
            texts_(fmt::format("{}\n{}", last_parts(path, parts),
                               are_as_many ? fmt::format("{}", order)
                                           : fmt::format("{} {}", function->line, function->mark))),
            std::move(place)};
      }
    }
  }
}

void Matcher::align_lines(source::Finder& sources) {
  constexpr size_t kLinesPastLastSample = 100;
  struct Extent {
    BothSides<const Frame*> frames{};
    size_t lines = 0;
  };
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, Extent> functions;
  for (const Side side : kSides) {
    const Profile& profile = *profiles_[side];
    for (const Frame& frame : profile.frames) {
      if (!frame.line_owner) continue;
      Extent& extent = functions[{object_key(profile.texts[profile.places[frame.location].object]),
                                  profile.texts[frame.line_owner->name]}];
      extent.frames[side] = &frame;
      extent.lines = std::max(extent.lines, frame.line_offset + kLinesPastLastSample);
    }
  }
  for (const auto& [name, extent] : functions) {
    if (!extent.frames[kOld] || !extent.frames[kNew] || telling_parts_.contains(name) ||
        extent.lines > LineAlignment::kMostLines)
      continue;
    BothSides<std::vector<std::string>> texts;
    for (const Side side : kSides) {
      const Profile& profile = *profiles_[side];
      const Frame& frame = *extent.frames[side];
      const profile::Location& location = profile.locations[frame.location];
      const source::File& file = sources.find(
          location.object, profile.places[frame.location].address - location.is_return_address,
          profile.texts[frame.path]);
      if (file.state > source::File::State::kUnchecked) break;
      for (size_t line = 0; line < extent.lines; ++line)
        texts[side].emplace_back(trim(file.text.line(frame.line - frame.line_offset + line)));
    }
    if (!texts[kNew].empty()) alignments_.try_emplace(name, texts[kOld], texts[kNew]);
  }
}

i64 Matcher::line_key(Side side, std::string_view object, std::string_view function,
                      i64 offset) const {
  const auto alignment = alignments_.find(std::pair(object_key(object), function));
  return side == kOld || alignment == alignments_.end() ? offset
                                                        : alignment->second.old_line_of(offset);
}

std::string_view Matcher::object_key(std::string_view name) const {
  return objects_[kOld].contains(name) && objects_[kNew].contains(name) ? name : "";
}

std::string Matcher::file_key(std::string_view object, std::string_view function,
                              std::string_view path) const {
  const auto parts = telling_parts_.find(std::pair(object_key(object), function));
  return parts == telling_parts_.end() ? ""
                                       : std::string(last_parts(normal_path(path), parts->second));
}

CodeKey Matcher::function_key(Side side, u32 frame) const {
  const CodeKey& key = keys_[side][frame];
  return {key.object, key.function, key.namesake};
}

CodeName Matcher::name(Side side, u32 number, bool with_line) const {
  const Profile& profile = *profiles_[side];
  const Frame& frame = profile.frames[number];
  const CodeKey& key = keys_[side][number];
  CodeName name{profile.texts[profile.places[frame.location].object], texts_.texts()[key.function]};
  if (!with_line && key.namesake) name.file = namesakes_.at(frame.function).place;
  if (with_line && frame.line) name.file = profile.texts[full_paths_ ? frame.path : frame.file];
  if (with_line) name.line = frame.line;
  if (with_line && frame.line && !key.line_file) name.line_offset = frame.line_offset;
  return name;
}

}  // namespace bt::diff
