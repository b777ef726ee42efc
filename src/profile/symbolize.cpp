#include "profile/symbolize.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/per_thread.h"
#include "base/text.h"
#include "names/namer.h"
#include "profile/place_cache.h"

namespace bt::profile {
namespace {

constexpr size_t kLocationsPerTask = 256;

// What earlier runs found out about an object.
struct Remembered {
  std::optional<PlaceCache> cache;
  ResolvedPlaces places;
};
using Memory = std::map<const symbols::Object*, Remembered>;

// Gives every location its inlined frames and lines, or neither.
class Symbolizer {
 public:
  Symbolizer(const SymbolizeOptions& options, const Memory& memory, Interner<std::string>& texts)
      : options_(options), memory_(memory), texts_(texts), namer_(options.demangle) {}

  // Appends the location's frames.
  Place describe(u32 id, const Location& location, std::vector<Frame>& frames) {
    if (location.role != Location::Role::kCode) return describe_marker(id, location, frames);
    const symbols::Object* object = location.object;
    const u64 back = location.is_return_address;
    const u64 address =
        object ? object->address_of(location.offset - back) : location.offset - back;
    const size_t first = frames.size();
    std::optional<Place> place = recall(object, address, frames);
    if (!place) place = look_up(object, address, frames);
    place->address = address + back;
    place->object = object_name(object);
    if (place->symbol) place->symbol_offset += back;
    place->first_frame = first;
    place->frame_count = frames.size() - first;
    for (Frame& frame : std::span(frames).subspan(first)) frame.location = id;
    return *place;
  }

 private:
  std::optional<Place> recall(const symbols::Object* object, u64 address,
                              std::vector<Frame>& frames) {
    const auto remembered = memory_.find(object);
    if (remembered == memory_.end()) return std::nullopt;
    const auto translate = [this](const std::string& text) {
      return cached(&text, [&] { return std::string_view(text); });
    };
    return remembered->second.places.find(address, translate, frames);
  }

  Place look_up(const symbols::Object* object, u64 address, std::vector<Frame>& frames) {
    code_.look_up(object, address, options_.needs_debug_info());
    for (size_t i = 0; i < code_.frames.size(); ++i)
      frames.push_back(frame_of(text(namer_.function(code_, i).name), code_.frames[i]));
    if (!code_.symbol) return {};
    return {.symbol = text(namer_.linker_name(code_.symbol->name)),
            .symbol_offset = address - code_.symbol->start};
  }

  TextId text(std::string_view kept) {
    return kept.empty() ? 0 : cached(kept.data(), [&] { return kept; });
  }

  Place describe_marker(u32 id, const Location& location, std::vector<Frame>& frames) {
    const bool is_cut = location.role == Location::Role::kCut;
    frames.push_back({id, texts_.intern(is_cut ? "[truncated]" : "[unknown]")});
    return {.object = object_name(location.object),
            .first_frame = static_cast<u32>(frames.size() - 1),
            .frame_count = 1};
  }

  TextId object_name(const symbols::Object* object) {
    return cached(object, [&] { return object ? object->short_name() : "[unknown]"; });
  }

  // `key` is the address of whatever the text is made from.
  template <class Make>
  TextId cached(const void* key, const Make& make) {
    const auto found = by_source_.find(key);
    if (found != by_source_.end()) return found->second;
    return by_source_[key] = texts_.intern(printable(make()));
  }

  Frame frame_of(TextId function, const names::SourceFrame& source) {
    Frame frame{
        .function = function, .first_line = source.function.first_line, .inlined = source.inlined};
    if (!source.file) return frame;
    frame.path = cached(source.file, [&] { return source.file->path(); });
    frame.file = cached(&source.file->name, [&] { return base_name(source.file->name); });
    frame.line = source.line;
    if (const std::optional<u32> offset = source.line_offset()) {
      frame.line_owner = function;
      frame.line_offset = *offset;
    }
    return frame;
  }

  const SymbolizeOptions& options_;
  const Memory& memory_;
  Interner<std::string>& texts_;
  absl::flat_hash_map<const void*, TextId> by_source_;
  names::Namer namer_;
  names::Code code_;
};

// Neighbours share a unit and a function, so in this order each task reads its own part of the
// DWARF.
std::vector<u32> in_address_order(std::span<const Location> locations) {
  std::vector<std::tuple<const symbols::Object*, u64, u32>> places;
  places.reserve(locations.size());
  for (const Location& location : locations)
    places.emplace_back(location.object, location.offset, places.size());
  std::ranges::sort(places);
  std::vector<u32> order;
  order.reserve(places.size());
  for (const auto& place : places) order.push_back(std::get<u32>(place));
  return order;
}

Memory load_memory(const Profile& profile) {
  Memory memory;
  for (const Location& location : profile.locations)
    if (location.object && location.role == Location::Role::kCode) memory[location.object];
  std::vector<Memory::value_type*> entries;
  for (Memory::value_type& entry : memory) entries.push_back(&entry);
  parallel_for(entries.size(), [&](size_t i) {
    auto& [object, remembered] = *entries[i];
    remembered.cache = PlaceCache::of(*object);
    if (remembered.cache) remembered.places = remembered.cache->load();
  });
  std::erase_if(memory, [](const auto& entry) { return !entry.second.cache; });
  return memory;
}

// What lacks a file of its DWARF is not kept: that file may turn up.
void store_memory(const Profile& profile, std::span<const u32> order, Memory& memory) {
  std::vector<std::span<const u32>> runs;
  const auto object_of = [&](u32 id) { return profile.locations[id].object; };
  for (auto start = order.begin(), end = start; start != order.end(); start = end) {
    end = std::find_if(start, order.end(),
                       [&](u32 id) { return object_of(id) != object_of(*start); });
    if (memory.contains(object_of(*start)) && object_of(*start)->debug_info_problem().empty())
      runs.emplace_back(start, end);
  }
  parallel_for(runs.size(), [&](size_t run) {
    auto& [cache, places] = memory.at(object_of(runs[run][0]));
    const size_t known = places.size();
    for (const u32 id : runs[run]) {
      if (profile.locations[id].role != Location::Role::kCode) continue;
      const u64 back = profile.locations[id].is_return_address;
      Place place = profile.places[id];
      if (place.symbol) place.symbol_offset -= back;
      places.add(place.address - back, place, profile.frames_at(id), profile.texts);
    }
    if (cache && places.size() > known) cache->store(places);
  });
}

// One frame for each location: its linker symbol, at the innermost line.
void drop_inlined_frames(Profile& profile) {
  std::vector<Frame> outer;
  for (u32 id = 0; id < profile.places.size(); ++id) {
    const std::span<const Frame> frames = profile.frames_at(id);
    Frame& frame = outer.emplace_back(frames.front());
    Place& place = profile.places[id];
    frame.function = place.symbol ? place.symbol : frames.back().function;
    frame.inlined = false;
    if (frames.size() > 1) frame.first_line = 0;
    place.first_frame = id;
    place.frame_count = 1;
  }
  profile.frames = std::move(outer);
}

void drop_lines(Profile& profile) {
  for (Frame& frame : profile.frames)
    frame = {.location = frame.location, .function = frame.function, .inlined = frame.inlined};
}

}  // namespace

void symbolize(Profile& profile, const SymbolizeOptions& options, Progress& progress) {
  progress.begin("Looking up addresses");
  const std::vector<u32> order = in_address_order(profile.locations);
  Memory memory = options.needs_debug_info() && options.demangle ? load_memory(profile) : Memory();
  Interner<std::string> texts;
  texts.intern("");
  PerThread<Symbolizer> symbolizers;
  std::vector<std::vector<Frame>> frames((order.size() + kLocationsPerTask - 1) /
                                         kLocationsPerTask);
  profile.places.resize(order.size());
  parallel_ranges(order.size(), kLocationsPerTask, [&](size_t begin, size_t end) {
    Symbolizer& symbolizer = symbolizers.local(options, memory, texts);
    for (const u32 id : std::span(order).subspan(begin, end - begin))
      profile.places[id] =
          symbolizer.describe(id, profile.locations[id], frames[begin / kLocationsPerTask]);
    progress.set(static_cast<double>(begin) / static_cast<double>(order.size()));
  });

  profile.frames.clear();
  for (size_t i = 0, base = 0; i < order.size(); ++i) {
    if (i % kLocationsPerTask == 0) {
      const std::vector<Frame> part = std::move(frames[i / kLocationsPerTask]);
      base = profile.frames.size();
      profile.frames.insert(profile.frames.end(), part.begin(), part.end());
    }
    profile.places[order[i]].first_frame += base;
  }
  profile.texts = texts.take();
  profile.has_lines = options.lines;
  store_memory(profile, order, memory);
  if (!options.inlines && options.lines) drop_inlined_frames(profile);
  if (options.inlines && !options.lines) drop_lines(profile);
}

}  // namespace bt::profile
