#include "analysis/flow/flow_places.h"

#include <fmt/format.h>

#include "binary/names/spelling.h"

namespace bt::analysis::flow {
namespace {

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

// Without debug information, only its name ties a cold part to its function.
const symbols::Symbol* owner_of(const symbols::Object& object, const symbols::Symbol* symbol) {
  const std::string_view name = symbol->name.substr(0, symbol->name.find(".cold"));
  const std::span<const symbols::Symbol> all = object.symbols().all();
  if (name == symbol->name || std::ranges::count(all, name, &symbols::Symbol::name) != 1)
    return symbol;
  return &*std::ranges::find(all, name, &symbols::Symbol::name);
}

bool is_any_of(std::string_view name, std::initializer_list<std::string_view> names) {
  if (name.ends_with("@plt")) return false;
  name = name.substr(0, name.find_first_of('@'));
  if (name.ends_with(".abi0")) name.remove_suffix(5);
  if (name.starts_with("__")) name.remove_prefix(2);
  return std::ranges::count(names, name);
}

}  // namespace

bool is_system_library(const symbols::Object* object) {
  if (!object || object->identity().kind != symbols::ObjectIdentity::Kind::kFile) return true;
  const std::string_view path = object->identity().path;
  return (path.starts_with("/lib") || path.starts_with("/usr/lib")) &&
         contains(base_name(path), ".so");
}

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
  if (const symbols::ElfFile* binary = object.files().binary) {
    for (const std::string_view name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
      const symbols::ElfSection* section = binary->section(name);
      if (!section || place.address - section->address >= section->size) continue;
      place.in_plt = true;
      place.starts_plt = name == ".plt" && place.address == section->address;
    }
  }
  code_.look_up(&object, place.address, !place.in_plt);
  if (const symbols::Symbol* symbol = code_.symbol) {
    place.starts_function = symbol->start == place.address && !contains(symbol->name, ".cold");
    place.is_in_part = names::is_split_off(symbol->name);
    place.function = &outer_function();
  }
  describe_source(place);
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
  const std::vector<names::SourceFrame>& frames = code_.frames;
  const auto line_of = [&](const symbols::dwarf::SourceFrame& frame) {
    return frame.file && frame.line ? Line{file_of(*place.object, *frame.file), frame.line}
                                    : Line{};
  };
  place.line = line_of(frames.front());
  place.marks = inlined_entries_.marks_at(frames.back().entry, place.address);
  for (size_t caller = frames.size() - 1; caller > 0; --caller) {
    const names::Function function = namer_.function(code_, caller - 1);
    const Scope scope{place.scope, name_of(function), line_of(frames[caller]),
                      wanted_.matches(function),
                      inlined_entries_.keys_of(frames.back().entry, frames[caller - 1].entry)};
    const std::tuple key(place.function, scope.parent, scope.name, scope.call.file,
                         scope.call.number, frames[caller].column);
    place.scope = &scopes_.try_emplace(key, scope).first->second;
  }
}

const std::string* Places::name_of(const names::Function& function, std::string_view symbol) {
  const auto [entry, is_new] = names_.try_emplace(function.identity(), function, "");
  std::string& text = entry->second.second;
  if (!is_new) return &text;
  text = names::called_name(function.name);
  if (choice_.short_names) text = names::shortened_name(text);
  const bool is_mine = !choice_.is_mine || choice_.is_mine(function.path);
  has_own_code_ |= is_mine;
  if (matcher_.covers(function, symbol) && is_mine) chosen_.insert(&text);
  return &text;
}

const Function& Places::outer_function() {
  const symbols::Object& object = *code_.object;
  if (!code_.frames.back().entry) code_.symbol = owner_of(object, code_.symbol);
  const names::Function named = namer_.function(code_, code_.frames.size() - 1);
  const std::string_view name = code_.symbol->name;
  const std::string* text = name_of(named, namer_.linker_name(name));
  Function& function = functions_[text];
  if (function.name) return function;
  function = {.name = text,
              .object = &object,
              .named = true,
              .in_library = is_system_library(&object),
              .wanted = wanted_.matches(named),
              .throws = name.starts_with("_Unwind_Raise") || name.starts_with("_Unwind_Resume") ||
                        name.starts_with("_Unwind_ForcedUnwind"),
              .jumps_long = contains(name, "longjmp"),
              .marks_landing = contains(name, "setjmp"),
              .leaves_stack = is_any_of(name, {"swapcontext", "jump_fcontext", "ontop_fcontext",
                                               "runtime.mcall", "runtime.morestack"}),
              .enters_stack = is_any_of(
                  name, {"swapcontext", "setcontext", "jump_fcontext", "ontop_fcontext", "gogo"})};
  // The user may know it by another of its names.
  if (!function.wanted && !choice_.from.empty()) {
    const auto [entries, added] = wanted_entries_.try_emplace(&object);
    if (added) entries->second = entries_of_function(object, wanted_);
    function.wanted = std::ranges::count(entries->second, code_.symbol->start);
  }
  return function;
}

void Places::finish(Diagnostics& diagnostics) {
  std::vector<names::Function> functions;
  std::set<std::string_view> known;
  for (const auto& [identity, named] : names_)
    known.insert(functions.emplace_back(named.first).name);
  const std::vector<names::Qualifiers> qualifiers = tell_apart(functions);
  for (size_t i = 0; auto& [identity, named] : names_)
    named.second += qualifiers[i++].beside_binary;
  matcher_.warn_of_unmatched(diagnostics, known);
  if (choice_.is_mine && !has_own_code_) diagnostics.warn("{}", names::kNothingIsMine);
}

const Function& Places::function_entered_at(const Place& place) {
  if (place.function) return *place.function;
  Function& function = unnamed_[&place];
  if (function.name) return function;
  function = {intern(fmt::format("{:#x}", place.address)), place.object, false,
              is_system_library(place.object)};
  if (matcher_.covers({place.object}) && !choice_.is_mine) chosen_.insert(function.name);
  return function;
}

u64 Places::landing_pad(const Place& site) {
  const auto [pad, is_new] = landing_pads_.try_emplace(&site);
  const symbols::ElfFile* binary = is_new && site.object ? site.object->files().binary : nullptr;
  if (binary) {
    const auto table = frame_tables_.try_emplace(site.object, *binary, ".eh_frame").first;
    pad->second = table->second.landing_pad(*binary, site.address);
  }
  return pad->second;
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
    alias.wanted |= wanted_.matches({function.object, *alias.name});
    if (is_chosen(function.name) ||
        (matcher_.covers({function.object, *alias.name}) && !choice_.is_mine))
      chosen_.insert(alias.name);
  }
  return entry->second;
}

}  // namespace bt::analysis::flow
