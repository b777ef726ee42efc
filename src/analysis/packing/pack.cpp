#include "analysis/packing/pack.h"

#include <absl/container/flat_hash_set.h>

#include <set>

#include "base/error.h"
#include "binary/symbols/dwarf/debug_info.h"
#include "replay/stream/recording.h"

namespace bt::packing {
namespace {

using symbols::Object;
using symbols::dwarf::SourceFile;
using SourceFiles = std::map<std::string, std::pair<const Object*, const SourceFile*>>;

void add_file(const Object& object, const SourceFile* file, SourceFiles& files) {
  if (!file) return;
  auto& chosen = files.try_emplace(file->path(), &object, file).first->second;
  if (object.id() < chosen.first->id()) chosen = {&object, file};
}

void add_sampled_files(const profile::Profile& profile, SourceFiles& files) {
  std::vector<symbols::dwarf::SourceFrame> frames;
  absl::flat_hash_set<const SourceFile*> seen;
  for (u32 i = 0; i < profile.locations.size(); ++i) {
    const profile::Location& location = profile.locations[i];
    if (!location.object || location.role != profile::Location::Role::kCode) continue;
    location.object->frames_at(profile.places[i].address - location.is_return_address, frames);
    for (const symbols::dwarf::SourceFrame& frame : frames)
      for (const SourceFile* file : {frame.file, frame.function.file()})
        if (seen.insert(file).second) add_file(*location.object, file, files);
  }
}

// This also opens all its split units, so that they are packed.
void add_all_files(const Object& object, SourceFiles& files) {
  const symbols::dwarf::DebugInfo* info = object.debug_info();
  for (size_t index = 0; info && index < info->units().units().size(); ++index) {
    try {
      const symbols::dwarf::LineTable& lines = info->entries_of(index).lines();
      std::set<u32> numbers;
      lines.for_each_row([&](const symbols::dwarf::LineRow& row) { numbers.insert(row.file); });
      for (const u32 number : numbers) add_file(object, lines.file(number), files);
    } catch (const Error&) {
      continue;  // a damaged unit names no files
    }
  }
}

}  // namespace

Contents gather(const profile::Profile& profile, bool is_trace, source::Finder* sources) {
  const stream::Recording& recording = profile.recording();
  Contents contents;
  for (const auto& [name, file] : recording.reader().files())
    contents.recording.push_back({name, recording.reader().name(), file->bytes()});

  std::set<const Object*> hit;
  for (const profile::Location& location : profile.locations)
    if (location.role == profile::Location::Role::kCode) hit.insert(location.object);
  SourceFiles files;
  add_sampled_files(profile, files);
  for (const Object& object : recording.machine().objects().all()) {
    // Without its jitdump, the code that it describes would not even be mapped.
    const bool is_needed = object.identity().kind == symbols::ObjectIdentity::Kind::kJitDump;
    const bool is_traced =
        is_trace && object.identity().executable && !object.identity().in_kernel();
    if (!is_needed && !is_traced && !hit.contains(&object)) continue;
    if (is_traced) add_all_files(object, files);
    for (Object::UsedFile& used : object.used_files())
      contents.objects.push_back({std::move(used.packed_name), std::move(used.path), used.bytes});
  }

  for (const auto& [path, place] : sources ? files : SourceFiles()) {
    const source::File& file = sources->find(*place.first, *place.second);
    const bool is_newer = file.state == source::File::State::kNewer;
    if (file.state <= source::File::State::kNewer)
      contents.sources.push_back(
          {source::packed_name(path, is_newer), file.path, as_bytes(file.text.bytes())});
    else
      ++contents.missing_sources;
  }
  return contents;
}

void write(const Contents& contents, archive::Writer& writer, Progress& progress) {
  const auto groups = {&contents.recording, &contents.objects, &contents.sources};
  double total = 1;
  double done = 0;
  for (const auto* group : groups)
    for (const Contents::File& file : *group) total += static_cast<double>(file.bytes.size());
  for (const auto* group : groups) {
    for (const Contents::File& file : *group) {
      writer.add(file.name, file.bytes);
      progress.set((done += static_cast<double>(file.bytes.size())) / total);
    }
  }
  writer.finish();
}

}  // namespace bt::packing
