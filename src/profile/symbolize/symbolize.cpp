#include "profile/symbolize/symbolize.h"

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "binary/names/namer.h"
#include "profile/symbolize/place_cache.h"

namespace bt::profile {
namespace {

constexpr size_t kLocationsPerTask = 256;
constexpr u32 kNoFunction = UINT32_MAX;

// What earlier runs found out about an object.
struct Remembered {
  std::optional<PlaceCache> cache;
  ResolvedPlaces places;
};
using Memory = std::map<const symbols::Object*, Remembered>;

// What one task has found. Until all are done, its places count their frames from its own first.
struct FoundPlaces {
  std::span<const u32> locations;
  std::vector<FoundFrame> frames;
  std::vector<u32> functions;  // by frame
  std::vector<u32> symbols;    // by location: the function that stands there without inlines
  size_t first_frame = 0;      // among all that are shown
  bool has_news = false;       // for the memory of some object
};

using FunctionKey = std::pair<const symbols::Object*, Definition>;

// Gives locations their frames, on one thread.
class Symbolizer {
 public:
  Symbolizer(const Naming& naming, const Memory& memory, Interner<std::string>& texts,
             Interner<FunctionKey>& functions)
      : naming_(naming),
        memory_(memory),
        texts_(texts),
        functions_(functions),
        namer_(naming.demangle) {}

  Place describe(const Location& location, FoundPlaces& found) {
    const symbols::Object* object = location.object;
    const bool is_code = location.role == Location::Role::kCode;
    const size_t first = found.frames.size();
    Place place;
    if (is_code) {
      const u64 back = location.is_return_address;
      const u64 address =
          object ? object->address_of(location.offset - back) : location.offset - back;
      place = look_up(object, address, found);
      place.address = address + back;
      if (place.symbol) place.symbol_offset += back;
    } else {
      constexpr std::string_view kMarks[] = {"", "[unknown]", "[truncated]", "[skid]",
                                             "[calls left out]"};
      found.frames.push_back({{text(kMarks[static_cast<size_t>(location.role)])}});
    }
    place.object =
        cached(object, [&] { return object ? printable(object->short_name()) : "[unknown]"; });
    place.first_frame = first;
    place.frame_count = found.frames.size() - first;
    for (const FoundFrame& frame : std::span(found.frames).subspan(first))
      found.functions.push_back(number_of({is_code ? object : nullptr, frame.function}));
    if (Definition linked = found.frames.back().function;
        !naming_.inlines && place.symbol && place.symbol != linked.name) {
      linked.name = place.symbol;
      linked.source_name = 0;
      found.symbols.push_back(number_of({object, linked}));
    } else {
      found.symbols.push_back(found.functions.back());
    }
    return place;
  }

 private:
  Place look_up(const symbols::Object* object, u64 address, FoundPlaces& found) {
    std::vector<FoundFrame>& frames = found.frames;
    if (const auto remembered = memory_.find(object); remembered != memory_.end()) {
      const auto translate = [this](std::string_view kept) { return text(kept); };
      if (const auto place = remembered->second.places.find(address, translate, frames))
        return *place;
      found.has_news = true;
    }
    code_.look_up(object, address, naming_.needs_debug_info());
    for (size_t i = 0; i < code_.frames.size(); ++i) {
      const names::SourceFrame& source = code_.frames[i];
      const names::Function function = namer_.function(code_, i);
      frames.push_back({{text(function.name), text(function.source_name), text(function.path),
                         function.line, function.mark, function.is_unique},
                        text(namer_.path(source.file)),
                        source.file ? source.line : 0,
                        source.line_offset().value_or(-1) + 1});
    }
    if (!code_.symbol) return {};
    return {.symbol = text(namer_.linker_name(code_.symbol->name)),
            .symbol_offset = address - code_.symbol->start};
  }

  u32 number_of(const FunctionKey& key) {
    if (!key.second.name) return kNoFunction;
    if (key == last_function_.first) return last_function_.second;
    const auto [entry, is_new] = numbers_.try_emplace(key);
    if (is_new) entry->second = functions_.intern(key);
    last_function_ = *entry;
    return entry->second;
  }

  // It must stay where it is.
  TextId text(std::string_view kept) {
    return kept.empty() ? 0 : cached(kept.data(), [&] { return std::string(kept); });
  }

  template <class Make>
  TextId cached(const void* source, const Make& make) {
    const auto found = by_source_.find(source);
    if (found != by_source_.end()) return found->second;
    return by_source_[source] = texts_.intern(make());
  }

  const Naming& naming_;
  const Memory& memory_;
  Interner<std::string>& texts_;
  Interner<FunctionKey>& functions_;
  names::Namer namer_;
  names::Code code_;
  absl::flat_hash_map<const void*, TextId> by_source_;
  absl::flat_hash_map<FunctionKey, u32> numbers_;
  std::pair<FunctionKey, u32> last_function_;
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

Memory load_memory(std::span<const Location> locations) {
  Memory memory;
  for (const Location& location : locations)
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
void store_memory(const NamedCode& code, std::span<const FoundPlaces> tasks,
                  std::span<const std::string> texts, Memory& memory) {
  std::vector<Memory::value_type*> entries;
  for (Memory::value_type& entry : memory)
    if (entry.first->debug_info_problem().empty()) entries.push_back(&entry);
  parallel_for(entries.size(), [&](size_t i) {
    auto& [cache, places] = entries[i]->second;
    const size_t known = places.size();
    for (const FoundPlaces& task : tasks) {
      if (!task.has_news) continue;
      for (const u32 id : task.locations) {
        const Location& location = code.locations[id];
        if (location.object != entries[i]->first || location.role != Location::Role::kCode)
          continue;
        Place place = code.places[id];
        if (place.symbol) place.symbol_offset -= location.is_return_address;
        places.add(place.address - location.is_return_address, place,
                   std::span(task.frames).subspan(place.first_frame, place.frame_count), texts);
      }
    }
    if (cache && places.size() > known) cache->store(places);
  });
}

// The frames that the naming shows, with the profile's own functions and labels.
void make_frames(Profile& profile, NamedCode& code, std::span<FoundPlaces> tasks,
                 std::span<const FunctionKey> keys, std::vector<std::string> texts) {
  const Naming& naming = profile.naming;
  std::vector<Function> found;
  found.reserve(keys.size());
  for (const auto& [object, definition] : keys) found.push_back({definition, object});
  std::vector<u32> numbers;
  profile.functions = identify_functions(found, texts, numbers);
  const auto function = [&](u32 key) {
    return key == kNoFunction ? nullptr : &profile.functions[numbers[key]];
  };

  std::vector<bool> paths(texts.size());
  size_t count = 0;
  for (FoundPlaces& task : tasks) {
    task.first_frame =
        std::exchange(count, count + (naming.inlines ? task.frames.size() : task.locations.size()));
    if (naming.lines)
      for (const FoundFrame& frame : task.frames) paths[frame.path] = true;
  }
  const std::vector<TextId> files = label_files(paths, texts);
  profile.texts = std::move(texts);

  code.frames.resize(count);
  parallel_for(tasks.size(), [&](size_t number) {
    const FoundPlaces task = std::move(tasks[number]);
    u32 next = task.first_frame;
    for (size_t at = 0; const u32 id : task.locations) {
      Place& place = code.places[id];
      const u32 first = std::exchange(place.first_frame, place.shown_frame = next);
      const bool hides_frames = !naming.inlines && std::exchange(place.frame_count, 1) > 1;
      for (u32 i = first; i < first + place.frame_count; ++i) {
        const FoundFrame& source = task.frames[i];
        Frame& frame = code.frames[next++];
        frame = {.function = function(naming.inlines ? task.functions[i] : task.symbols[at]),
                 .location = id,
                 .inlined = i + 1 < first + place.frame_count};
        if (!naming.lines) continue;
        frame.path = source.path;
        frame.file = files[source.path];
        frame.line = source.line;
        frame.first_line = hides_frames ? 0 : source.function.line;
        if (!source.line_in_function) continue;
        frame.line_owner = function(task.functions[i]);
        frame.line_offset = source.line_in_function - 1;
      }
      ++at;
    }
  });
}

}  // namespace

Profile symbolized(Profile profile, const Naming& naming, Progress& progress) {
  progress.begin("Looking up addresses");
  profile.naming = naming;
  NamedCode code;
  code.locations.assign(
      profile.locations.begin(),
      std::ranges::find(profile.locations, Location::Role::kSkid, &Location::role));
  code.locations.push_back({.role = Location::Role::kSkid});
  code.places.resize(code.locations.size());
  const std::vector<u32> order = in_address_order(code.locations);
  Memory memory =
      naming.needs_debug_info() && naming.demangle ? load_memory(code.locations) : Memory();

  Interner<std::string> interned;
  interned.intern("");
  Interner<FunctionKey> functions;
  PerThread<Symbolizer> symbolizers;
  std::vector<FoundPlaces> tasks((order.size() + kLocationsPerTask - 1) / kLocationsPerTask);
  parallel_ranges(order.size(), kLocationsPerTask, [&](size_t begin, size_t end) {
    Symbolizer& symbolizer = symbolizers.local(naming, memory, interned, functions);
    FoundPlaces& task = tasks[begin / kLocationsPerTask];
    task.locations = std::span(order).subspan(begin, end - begin);
    for (const u32 id : task.locations)
      code.places[id] = symbolizer.describe(code.locations[id], task);
    progress.set(static_cast<double>(begin) / static_cast<double>(order.size()));
  });
  std::vector<std::string> texts = interned.take();
  store_memory(code, tasks, texts, memory);

  make_frames(profile, code, tasks, functions.take(), std::move(texts));
  settle_stacks(profile, code);
  profile.locations = std::move(code.locations);
  profile.places = std::move(code.places);
  profile.frames = std::move(code.frames);
  return profile;
}

}  // namespace bt::profile
