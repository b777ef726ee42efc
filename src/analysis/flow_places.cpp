#include "analysis/flow_places.h"

#include <fmt/format.h>

#include "symbols/demangle.h"
#include "symbols/dwarf/debug_info.h"
#include "trace/function_name.h"

namespace bt::analysis::flow {
namespace {

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

std::string_view without_cold_suffix(std::string_view name) {
  return name.substr(0, name.find(".cold"));
}

}  // namespace

const Place& Places::at(const process::ThreadView& thread, u64 address) {
  const process::Mapping* mapping = thread.find_anywhere(address);
  const Key key =
      mapping ? Key{mapping->object, mapping->offset_of(address)} : Key{nullptr, address};
  const Place*& known = by_offset_[key];
  if (known) return *known;
  Place& place = places_.emplace_back(Place{key.first, key.second});
  if (place.object) describe(place);
  return *(known = &place);
}

void Places::describe(Place& place) {
  const symbols::Object& object = *place.object;
  place.address = object.address_of(place.address);
  if (const symbols::Symbol* symbol = object.symbol_at(place.address)) {
    place.function = &function_of(object, *symbol);
    place.starts_function =
        symbol->start == place.address && without_cold_suffix(symbol->name) == symbol->name;
  }
  if (const symbols::ElfFile* binary = object.files().binary) {
    for (const std::string_view name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
      const symbols::ElfSection* section = binary->section(name);
      if (!section || place.address - section->address >= section->size) continue;
      place.in_plt = true;
      place.starts_plt = name == ".plt" && place.address == section->address;
    }
  }
  if (!place.in_plt) describe_source(place);
}

const SourceFile* Places::file_of(const symbols::Object& object,
                                  const symbols::dwarf::SourceFile& entry) {
  const SourceFile*& known = files_by_entry_[&entry];
  if (!known) {
    const SourceFile file{entry.path(), &object, &entry};
    known = &files_.try_emplace({&object, file.path}, file).first->second;
  }
  return known;
}

void Places::describe_source(Place& place) {
  const symbols::dwarf::DebugInfo* info = place.object->debug_info();
  std::vector<symbols::dwarf::SourceFrame> frames;
  if (info) info->frames_at(place.address, frames);
  if (frames.empty()) return;
  const auto line_of = [&](const symbols::dwarf::SourceFrame& frame) {
    return frame.file && frame.line ? Line{file_of(*place.object, *frame.file), frame.line}
                                    : Line{};
  };
  place.line = line_of(frames.front());
  for (size_t caller = frames.size() - 1; caller > 0; --caller) {
    const std::string full_name = symbols::dwarf::qualified_name(frames[caller - 1].function);
    const Scope scope{place.scope, intern(trace::short_function_name(full_name)),
                      line_of(frames[caller]), trace::is_function(full_name, wanted_)};
    const std::tuple key(place.function, scope.parent, scope.name, scope.call.file,
                         scope.call.number, frames[caller].column);
    place.scope = &scopes_.try_emplace(key, scope).first->second;
  }
}

const Function& Places::function_of(const symbols::Object& object, const symbols::Symbol& symbol) {
  const std::string_view name = without_cold_suffix(symbol.name);
  Function& function = functions_[{&object, name}];
  if (function.name) return function;
  function = {.name = intern(trace::short_function_name(name)),
              .object = &object,
              .named = true,
              .throws = name.starts_with("_Unwind_Raise") || name.starts_with("_Unwind_Resume") ||
                        name.starts_with("_Unwind_ForcedUnwind"),
              .jumps_long = contains(name, "longjmp"),
              .marks_landing = contains(name, "setjmp")};
  // The user may know it by another of its names.
  function.wanted = trace::is_function(name, wanted_);
  if (!function.wanted && !wanted_.empty()) {
    const auto [entries, added] = wanted_entries_.try_emplace(&object);
    if (added) entries->second = trace::entries_of_function(object, wanted_);
    function.wanted = std::ranges::count(entries->second, symbol.start);
  }
  return function;
}

const Function& Places::function_entered_at(const Place& place) {
  if (place.function) return *place.function;
  Function& function = unnamed_[&place];
  if (!function.name) function = {intern(fmt::format("{:#x}", place.address)), place.object};
  return function;
}

const Function& Places::function_behind(const Function& stub, const Place& place) {
  constexpr std::string_view kSuffix = "@plt";
  const Function& function = function_entered_at(place);
  const std::string& name = *stub.name;
  if (!name.ends_with(kSuffix) || name.starts_with('*') || name == kSuffix) return function;
  const auto [entry, added] = aliases_.try_emplace({&stub, &function}, function);
  if (Function& alias = entry->second; added) {
    alias.alias_of = &function;
    alias.name = intern(name.substr(0, name.size() - kSuffix.size()));
    alias.wanted |= trace::is_function(*alias.name, wanted_);
  }
  return entry->second;
}

}  // namespace bt::analysis::flow
