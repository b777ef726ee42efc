#include "diff/matcher.h"

#include "flame/flame_stacks.h"

namespace bt::diff {

using profile::Frame;
using profile::Profile;

Matcher::Matcher(BothSides<const Profile*> profiles, bool full_paths)
    : profiles_(profiles), full_paths_(full_paths) {
  texts_("");
  for (const Side side : kSides)
    for (const profile::Place& place : profiles[side]->places)
      objects_[side].insert(profiles[side]->texts[place.object]);

  for (const Side side : kSides) {
    const Profile& profile = *profiles[side];
    for (const Frame& frame : profile.frames) {
      const std::string& object = profile.texts[profile.places[frame.location].object];
      CodeKey key{texts_(object_key(object)), texts_(flame::function_or_object(profile, frame))};
      if (frame.function && frame.line_owner == frame.function) {
        key.function_file = texts_(profile.texts[frame.file]);
        key.line = frame.line_offset;
      } else if (frame.line_owner) {  // a line of an inlined function, which is not shown as one
        key.line_file = texts_(profile.texts[frame.line_owner]);
        key.line = frame.line_offset;
      } else if (frame.line) {
        key.line_file = texts_(profile.texts[frame.file]);
        key.line = frame.line;
      }
      keys_[side].push_back(key);
    }
  }
  tell_namesakes_apart();
}

// A function may move to another file, so its file counts only where its name is not enough.
void Matcher::tell_namesakes_apart() {
  absl::flat_hash_set<std::pair<u32, u32>> shared_names;
  for (const std::vector<CodeKey>& keys : keys_) {
    absl::flat_hash_map<std::pair<u32, u32>, u32> files;
    for (const CodeKey& key : keys)
      if (key.function_file &&
          files.try_emplace({key.object, key.function}, key.function_file).first->second !=
              key.function_file)
        shared_names.insert({key.object, key.function});
  }
  for (std::vector<CodeKey>& keys : keys_)
    for (CodeKey& key : keys)
      if (!shared_names.contains({key.object, key.function})) key.function_file = 0;
  for (const auto& [object, function] : shared_names)
    shared_names_.emplace(texts_.texts()[object], texts_.texts()[function]);
}

std::string_view Matcher::object_key(std::string_view name) const {
  return objects_[kOld].contains(name) && objects_[kNew].contains(name) ? name : "";
}

bool Matcher::is_shared_name(std::string_view object, std::string_view function) const {
  return shared_names_.contains(std::pair(object_key(object), function));
}

CodeKey Matcher::function_key(Side side, u32 frame) const {
  const CodeKey& key = keys_[side][frame];
  return {key.object, key.function, key.function_file};
}

CodeName Matcher::name(Side side, u32 number, bool with_line) const {
  const Profile& profile = *profiles_[side];
  const Frame& frame = profile.frames[number];
  const CodeKey& key = keys_[side][number];
  CodeName name{profile.texts[profile.places[frame.location].object], texts_.texts()[key.function]};
  if (with_line ? frame.line : key.function_file)
    name.file = profile.texts[full_paths_ ? frame.path : frame.file];
  if (with_line) name.line = frame.line;
  if (with_line && frame.line && !key.line_file) name.line_offset = frame.line_offset;
  return name;
}

}  // namespace bt::diff
