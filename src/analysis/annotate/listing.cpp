#include "analysis/annotate/listing.h"

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "binary/names/pattern.h"
#include "binary/source/function_search.h"
#include "binary/symbols/dwarf/debug_info.h"
#include "binary/symbols/object.h"

namespace bt::analysis {
namespace {

using source::Definition;
using symbols::dwarf::DebugInfo;
using symbols::dwarf::Function;
using symbols::dwarf::SourceFrame;

constexpr size_t kMostFilesNamed = 20;

std::string path_of(const Function& function) {
  return function.file() ? normal_path(function.file()->path()) : "";
}

// A report calls a function by its symbol, which can be an alias: malloc for __libc_malloc.
std::vector<Function> functions_of_symbols(const symbols::Object& object,
                                           const names::NamePattern& pattern) {
  std::vector<Function> functions;
  std::vector<SourceFrame> frames;
  for (const u64 address : entries_of_function(object, pattern)) {
    object.debug_info()->frames_at(address, frames);
    if (!frames.empty() && frames.back().entry) functions.push_back(frames.back().function);
  }
  return functions;
}

std::vector<Definition> find_functions(const symbols::Object& object, const ListingSpec& spec) {
  const names::NamePattern pattern(spec.name);
  const std::vector<Function> aliased = functions_of_symbols(object, pattern);
  std::vector<Definition> found =
      source::find_definitions(*object.debug_info(), [&](const Function& function) {
        for (const Function& other : aliased)
          if (other.first_line == function.first_line && other.name == function.name &&
              other.linkage_name == function.linkage_name && path_of(other) == path_of(function))
            return true;
        if (function.name.find(pattern.bare()) == std::string::npos &&
            !function.name.starts_with('{'))
          return false;
        names::Namer namer;
        return pattern.matches(namer.function({&object, nullptr, {{function}}}, 0));
      });
  // A whole name means that function, and not those of other scopes that end in it.
  if (std::ranges::count(found, spec.name, &Definition::name))
    std::erase_if(found, [&](const Definition& other) { return other.name != spec.name; });
  return found;
}

// Without the text, only the lines with code can be shown.
void add_lines(u64 first, u64 last, const std::set<u32>& with_code, Listing& listing) {
  const u64 length = listing.file->text.line_count();
  for (u64 number = first; number <= std::min(last, length); ++number)
    listing.lines.push_back({static_cast<u32>(number), with_code.contains(number)});
  for (const u32 number : with_code)
    if (number >= first && number <= last && number > length)
      listing.lines.push_back({number, true});
}

std::vector<Listing> list_functions(const symbols::Object& object, const ListingSpec& spec,
                                    source::Finder& finder) {
  std::vector<Listing> listings;
  std::optional<u32> longest;
  for (const Definition& definition : find_functions(object, spec)) {
    source::Extent extent = source::extent_of(object, definition, finder);
    if (!extent.file) continue;
    extent.with_code.insert(extent.first_line);  // its entry
    longest = std::max(longest.value_or(0), extent.last_line - extent.first_line);
    Listing listing{definition.name, extent.file, extent.first_line};
    add_lines(u64{extent.first_line} + spec.first,
              std::min<u64>(u64{extent.first_line} + spec.last, extent.last_line), extent.with_code,
              listing);
    if (!listing.lines.empty()) listings.push_back(std::move(listing));
  }
  if (longest && listings.empty())
    fail("{} has no lines to show from {} on: its last is {}", spec.name, spec.first, *longest);
  return listings;
}

void add_owner(const DebugInfo& info, u64 address, const std::string& path, ListedLine& line) {
  std::vector<SourceFrame> frames;
  info.frames_at(address, frames);
  for (const SourceFrame& frame : frames) {
    const std::optional<u32> offset = frame.line_offset();
    if (frame.line != line.number || !offset || normal_path(frame.file->path()) != path) continue;
    line.owner = names::name_of(frame.function);
    line.offset = *offset;
    return;
  }
}

std::vector<Listing> list_file(const symbols::Object& object, const ListingSpec& spec,
                               source::Finder& finder) {
  const auto files = source::find_files(*object.debug_info(), spec.name);
  if (files.empty()) return {};
  if (files.size() > 1) {
    std::string paths;
    for (size_t count = 0; const auto& [path, lines] : files)
      if (count++ < kMostFilesNamed) append_item(paths, path);
    fail("{} files are called {}; give more of the path: {}{}", files.size(), spec.name, paths,
         files.size() > kMostFilesNamed ? ", ..." : "");
  }
  const auto& [path, lines] = *files.begin();
  Listing listing{.file = &finder.find(object, *lines.file)};
  std::set<u32> with_code;
  for (const auto& [number, address] : lines.addresses) with_code.insert(number);
  add_lines(std::max(spec.first, 1U), spec.last, with_code, listing);
  if (listing.lines.empty())
    fail("{} has no lines to show from {} on: its last is {}", spec.name, spec.first,
         std::max(listing.file->text.line_count(), *with_code.rbegin()));
  for (ListedLine& line : listing.lines)
    if (line.has_code) add_owner(*object.debug_info(), lines.addresses.at(line.number), path, line);
  return {std::move(listing)};
}

u32 to_line(std::string_view text, std::string_view range) {
  const std::optional<u64> number = parse_unsigned(text);
  if (!number || *number >= INT32_MAX)
    fail("'{}' is not a range of lines: give N, N-M or N+COUNT", range);
  return *number;
}

// Where ":N" starts. Colons in pairs or brackets belong to a name.
size_t range_start(std::string_view text) {
  const size_t colon = text.rfind(':');
  const bool in_name = colon == text.npos || (colon > 0 && text[colon - 1] == ':') ||
                       text.find_first_of("]})", colon) != text.npos;
  return in_name ? text.npos : colon;
}

void parse_range(std::string_view range, ListingSpec& spec) {
  const size_t sign = range.find_first_of("+-");
  spec.first = to_line(range.substr(0, sign), range);
  if (sign == range.npos) return;
  const u32 other = to_line(range.substr(sign + 1), range);
  if (range[sign] == '+' ? other == 0 : other < spec.first) fail("the range {} is empty", range);
  spec.last = range[sign] == '+' ? spec.first + other - 1 : other;
}

bool has_extension(std::string_view name) {
  return name.find_first_of("(<{:") == name.npos && base_name(name).find('.') != name.npos &&
         name.find('@') == name.npos;
}

// A chain's node, "function file.c", names the file. Other text comes back as it is.
std::string_view file_of_node(std::string_view text) {
  const size_t blank = text.rfind(' ');
  if (blank == text.npos) return text;
  const std::string_view before = text.substr(0, blank);
  const std::string_view last = text.substr(blank + 1);
  if (last.find_first_of("(<{:&") != last.npos || last == "const" || last == "volatile")
    return text;
  const bool is_in_path = before.find('/') != before.npos && before.find('(') == before.npos;
  // C++'s own headers have no extension.
  const bool is_file = has_extension(last) || before.find_first_of("):") != before.npos;
  return is_file && !is_in_path && !before.ends_with("operator") ? last : text;
}

}  // namespace

std::vector<Listing> find_listings(const symbols::Object& object, const ListingSpec& spec,
                                   source::Finder& finder) {
  if (!object.debug_info()) return {};
  // Go's main.main and GCC's f.cold look like files, and a C++ header need not.
  const bool file_first = spec.looks_like_file();
  std::vector<Listing> found = (file_first ? list_file : list_functions)(object, spec, finder);
  if (found.empty()) found = (file_first ? list_functions : list_file)(object, spec, finder);
  return found;
}

std::string why_not_listed(std::span<const symbols::Object* const> objects,
                           const ListingSpec& spec) {
  const names::NamePattern pattern(spec.name);
  std::set<std::string_view> names;
  for (const symbols::Object* object : objects) {
    if (object->debug_info()) {
      names.merge(source::function_names(*object->debug_info()));
      const std::string name = spec.name.substr(0, spec.name.rfind('@'));
      if (!pattern.file().empty() && !find_functions(*object, {name}).empty())
        return fmt::format("{} is not defined in {}; leave out @FILE to see where it is", name,
                           pattern.file());
    }
    for (const symbols::Symbol& symbol : object->symbols().all())
      if (symbol.name.find(pattern.bare()) != std::string::npos &&
          pattern.matches_name(symbol.name))
        return fmt::format("{} has no debug information on the lines of {}; compile it with -g",
                           object->identity().path, spec.name);
  }
  const std::string where = objects.size() == 1 ? objects[0]->identity().path : "the recording";
  if (names.empty()) return fmt::format("{} has no debug information; compile with -g", where);
  if (spec.looks_like_file()) return fmt::format("{} has no code from {}", where, spec.name);
  return fmt::format("{} has no function {}{}", where, spec.name,
                     names::near_matches(spec.name, names));
}

void add_costs(const profile::Profile& profile, u32 event, const symbols::Object& object,
               Listing& listing) {
  const std::string path = normal_path(printable(listing.file->recorded_path));
  std::vector<std::optional<bool>> is_listed(profile.texts.size());
  for (const profile::Stack& stack : profile.stacks) {
    if (profile.event_of(stack) != event || profile.locations[stack.location()].object != &object)
      continue;
    std::set<u32> numbers;
    for (const profile::Frame& frame : profile.frames_at(stack.location())) {
      if (!is_listed[frame.path])
        is_listed[frame.path] = normal_path(profile.texts[frame.path]) == path;
      if (*is_listed[frame.path]) numbers.insert(frame.line);
    }
    for (const u32 number : numbers)
      if (const auto line =
              std::ranges::lower_bound(listing.lines, number, {}, &ListedLine::number);
          line != listing.lines.end() && line->number == number) {
        line->cost += stack.weight();
        line->has_code = true;
      }
  }
}

ListingSpec ListingSpec::parse(std::string_view text) {
  text = trim(text);
  if (text.size() > 4 && text[0] == '[' && text.substr(2, 2) == "] ") text.remove_prefix(4);
  if (text.ends_with(" (inlined)")) text = text.substr(0, text.rfind(' '));

  ListingSpec spec;
  if (const size_t colon = range_start(text); colon != text.npos) {
    parse_range(text.substr(colon + 1), spec);
    text = text.substr(0, colon);
  }
  if (spec.first) text = file_of_node(text);
  spec.name = text;
  if (spec.name.empty()) fail("no function or file is named");
  return spec;
}

bool ListingSpec::looks_like_file() const {
  return names::NamePattern(name).file().empty() && !name.ends_with(')') &&
         (has_extension(name) ||
          (name.find('/') != name.npos && name.find("operator") == name.npos));
}

}  // namespace bt::analysis
