#include "profile/symbolize.h"

#include <numeric>

#include "base/error.h"
#include "base/per_thread.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/object.h"

namespace bt::profile {
namespace {

using symbols::Symbol;
using symbols::dwarf::SourceFile;
using symbols::dwarf::SourceFrame;

constexpr size_t kLocationsPerTask = 256;

// Of functions with identical code, compilers and linkers keep one, under all their symbols. Its
// lines must not stand under another's name. Exported and internal aliases are one function.
bool is_folded_into(std::string_view name, const Symbol& symbol,
                    const symbols::dwarf::Function& function) {
  if (symbols::is_mangled(name))
    return !name.starts_with("_ZT") && symbols::is_mangled(function.linkage_name) &&
           name != function.linkage_name;
  return symbol.binding == Symbol::Binding::kLocal && !name.starts_with("__") &&
         name != function.name && !function.used_by_cxx && function.first_line != 0;
}

class Symbolizer {
 public:
  Symbolizer(const SymbolizeOptions& options, Interner<std::string>& texts)
      : options_(options), texts_(texts) {}

  // Appends the location's frames.
  Place describe(u32 id, const Location& location, std::vector<Frame>& frames) {
    if (location.role != Location::Role::kCode) return describe_marker(id, location, frames);
    const symbols::Object* object = location.object;
    const u64 back = location.is_return_address;
    const u64 address =
        object ? object->address_of(location.offset - back) : location.offset - back;
    const Symbol* symbol = object ? object->symbol_at(address) : nullptr;
    Place place{address + back, object_name(object)};
    if (symbol) {
      place.symbol = cached(symbol, [&] { return spelled(symbol->name); });
      place.symbol_offset = place.address - symbol->start;
    }

    source_.clear();
    if (object && options_.needs_debug_info()) object->frames_at(address, source_);
    place.first_frame = frames.size();
    if (source_.empty()) {
      frames.push_back({id, place.symbol});
    } else if (!options_.inlines) {
      const TextId outer = symbol ? place.symbol : function_name(source_.back());
      frames.push_back(frame_of(id, outer, source_.front(), source_.size() == 1));
      frames.back().inlined = false;
      if (frames.back().line_owner && source_.size() > 1)
        frames.back().line_owner = inlined_name(source_[0], source_[1]);
      else if (frames.back().line_owner)
        frames.back().line_owner = outer_name(source_[0], symbol, place.symbol);
    } else {
      for (size_t i = 0; i < source_.size(); ++i) {
        const TextId name = source_[i].inlined ? inlined_name(source_[i], source_[i + 1])
                                               : outer_name(source_[i], symbol, place.symbol);
        frames.push_back(frame_of(id, name, source_[i], true));
      }
    }
    place.frame_count = frames.size() - place.first_frame;
    return place;
  }

 private:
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

  std::string spelled(std::string_view name) const {
    return options_.demangle ? symbols::demangle(name) : std::string(name);
  }

  TextId function_name(const SourceFrame& frame) {
    const symbols::dwarf::Function& function = frame.function;
    if (!function.declaration) return 0;
    if (symbols::is_mangled(function.linkage_name))
      return cached(function.linkage_name.data(),
                    [&] { return spelled(symbols::without_clone_suffix(function.linkage_name)); });
    const u8* entry =
        function.declaration.unit->sections->info.data() + function.declaration.offset;
    return cached(entry, [&] {
      return options_.demangle ? qualified_name(function) : std::string(function.name);
    });
  }

  TextId inlined_name(const SourceFrame& frame, const SourceFrame& caller) {
    const TextId name = function_name(frame);
    if (name == 0) return texts_.intern("[unknown]");
    if (frame.function.name.starts_with("operator()") &&
        name == texts_.intern(std::string(frame.function.name))) {
      // Debug information without scopes. Only their places tell lambdas apart.
      const bool placed = frame.function.file() && frame.function.first_line;
      const SourceFile* file = placed ? frame.function.file() : caller.file;
      return texts_.intern(printable(
          fmt::format("{{lambda at {}:{}}}::{}", file ? base_name(file->name) : "??",
                      placed ? frame.function.first_line : caller.line, frame.function.name)));
    }
    return name;
  }

  // The symbol is the name that people know: malloc, not __libc_malloc. But a function must have
  // the same name as its inlined copies and the parts that the compiler split off.
  TextId outer_name(const SourceFrame& frame, const Symbol* symbol, TextId symbol_name) {
    const symbols::dwarf::Function& function = frame.function;
    if (!symbol) return function_name(frame);
    if (function.name.empty()) return symbol_name;
    const bool is_mangled = symbols::is_mangled(symbol->name);
    const bool is_spelled_from_entries = function.may_be_inlined && function.used_by_cxx &&
                                         function.linkage_name.empty() && options_.demangle;
    if (is_spelled_from_entries && (!is_mangled || symbols::dwarf::describes_scopes(function)))
      return function_name(frame);
    const std::string_view whole = symbols::without_clone_suffix(symbol->name);
    if (is_folded_into(whole, *symbol, function)) return function_name(frame);
    if (whole.size() == symbol->name.size()) return symbol_name;
    return cached(&symbol->end, [&] { return spelled(whole); });
  }

  Frame frame_of(u32 location, TextId function, const SourceFrame& source, bool is_its_function) {
    Frame frame{location, function};
    frame.inlined = source.inlined;
    if (is_its_function && options_.lines) frame.first_line = source.function.first_line;
    if (!source.file || !options_.lines) return frame;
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
  Interner<std::string>& texts_;
  absl::flat_hash_map<const void*, TextId> by_source_;
  std::vector<SourceFrame> source_;
};

}  // namespace

void symbolize(Profile& profile, const SymbolizeOptions& options, Progress& progress) {
  progress.begin("Looking up addresses");
  // Neighbours share a unit and a function, so each task reads its own part of the DWARF.
  std::vector<std::tuple<const symbols::Object*, u64, u32>> order;
  order.reserve(profile.locations.size());
  for (const Location& location : profile.locations)
    order.emplace_back(location.object, location.offset, order.size());
  std::ranges::sort(order);

  Interner<std::string> texts;
  texts.intern("");
  PerThread<Symbolizer> symbolizers;
  std::vector<std::vector<Frame>> frames((order.size() + kLocationsPerTask - 1) /
                                         kLocationsPerTask);
  profile.places.resize(order.size());
  parallel_ranges(order.size(), kLocationsPerTask, [&](size_t begin, size_t end) {
    Symbolizer& symbolizer = symbolizers.local(options, texts);
    for (size_t i = begin; i < end; ++i) {
      const u32 id = std::get<u32>(order[i]);
      profile.places[id] =
          symbolizer.describe(id, profile.locations[id], frames[i / kLocationsPerTask]);
    }
    progress.set(static_cast<double>(begin) / static_cast<double>(order.size()));
  });

  profile.frames.clear();
  for (size_t i = 0, base = 0; i < order.size(); ++i) {
    if (i % kLocationsPerTask == 0) {
      const std::vector<Frame> part = std::move(frames[i / kLocationsPerTask]);
      base = profile.frames.size();
      profile.frames.insert(profile.frames.end(), part.begin(), part.end());
    }
    profile.places[std::get<u32>(order[i])].first_frame += base;
  }
  profile.texts = texts.take();
  profile.has_lines = options.lines;
}

}  // namespace bt::profile
