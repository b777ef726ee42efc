#include "binary/names/pattern.h"

#include <absl/strings/ascii.h>
#include <elf.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/path.h"
#include "base/text.h"
#include "binary/names/spelling.h"
#include "binary/symbols/demangle.h"

namespace bt::names {
namespace {

constexpr size_t kMostMatches = 8;
constexpr size_t kLongestCompared = 256;

// Without Go's (*T), and without square brackets: its type arguments, and C++'s ABI tags.
std::string without_decoration(std::string_view name) {
  std::string plain;
  for (size_t at = 0, depth = 0; at < name.size(); ++at) {
    const std::string_view rest = name.substr(at);
    if (const size_t end = rest.starts_with("(*") && (at == 0 || name[at - 1] == '.')
                               ? rest.find(").")
                               : rest.npos;
        end != rest.npos && depth == 0) {
      plain += without_decoration(rest.substr(2, end - 2));
      at += end;
    } else if (at > 0 && rest.starts_with('[') && (depth || !rest.starts_with("[]"))) {
      ++depth;
    } else if (depth == 0) {
      plain += name[at];
    } else if (name[at] == ']') {
      --depth;
    }
  }
  return plain;
}

// Rust's generic functions end in ::<T>.
std::string without_arguments(std::string_view name, bool keeps_templates) {
  std::string plain = symbols::without_signature(name, keeps_templates);
  if (plain.ends_with("::")) plain.resize(plain.size() - 2);
  return plain;
}

std::string bare_name(std::string_view name) {
  // The type of a conversion has scopes of its own.
  if (name.find("operator ") != name.npos) return "operator";
  const std::string plain =
      without_arguments(without_decoration(name.substr(0, name.find('@'))), false);
  return plain.substr(plain.find_last_of(":.") + 1);
}

// Rust's <Type as Trait>::f and <impl Trait for Type>::f are also Type::f and Trait::f.
void add_rust_methods(std::string_view name, std::vector<std::string>& names) {
  const size_t start = name.starts_with('<') ? 0 : name.find("<impl ");
  const size_t end = start == name.npos ? start : list_end(name, start);
  if (end == name.npos) return;
  std::string_view inside = name.substr(start + 1, end - start - 1);
  for (const std::string_view word : {" as ", " for "})
    if (const size_t at = inside.rfind(word); at != inside.npos) {
      names.push_back(std::string(inside.substr(at + word.size())).append(name.substr(end + 1)));
      inside = inside.substr(0, at);
    }
  names.push_back(std::string(inside).append(name.substr(end + 1)));
}

std::string without_blanks(std::string_view text) {
  std::string result(text);
  std::erase(result, ' ');
  return result;
}

// Whether `name` is `typed`, perhaps after scopes or a return type.
bool ends_in(std::string_view name, std::string_view typed) {
  size_t at = name.size();
  for (size_t left = typed.size(); left > 0; --left) {
    while (at > 0 && name[at - 1] == ' ') --at;
    if (at == 0 || name[at - 1] != typed[left - 1]) return false;
    --at;
  }
  return at == 0 || std::string_view(" :./").find(name[at - 1]) != name.npos;
}

bool is_called(const symbols::Object* object, std::string_view name) {
  return object ? object->identity().path == name || object->short_name() == name
                : name == "[unknown]";
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    size_t diagonal = std::exchange(row[0], i + 1);
    for (size_t j = 0; j < b.size(); ++j)
      diagonal = std::exchange(row[j + 1],
                               std::min({diagonal + (a[i] != b[j]), row[j] + 1, row[j + 1] + 1}));
  }
  return row.back();
}

}  // namespace

NamePattern::NamePattern(std::string_view typed) : typed_(typed) {
  // @plt and @@GLIBC_2.35 are parts of a symbol, and " (*)" of a type.
  if (const size_t at = typed.rfind('@'); at != typed.npos) {
    const std::string_view file = typed.substr(at + 1);
    const size_t dot = file.rfind('.');
    if (file.find(" (") == file.npos &&
        (file.find('/') != file.npos ||
         (dot != file.npos && !parse_unsigned(file.substr(dot + 1))))) {
      file_ = file;
      typed = typed.substr(0, at);
    }
  }
  if (const size_t at = typed.rfind(" (");
      at != typed.npos && !typed.substr(0, at).ends_with("operator") &&
      typed.find_first_of("()*&,", at + 2) == typed.size() - 1 && typed.size() > at + 3) {
    qualifier_ = typed.substr(at + 2, typed.size() - at - 3);
    typed = typed.substr(0, at);
  }
  const std::string name = symbols::demangle(typed);
  is_whole_ = name != typed;
  name_ = without_blanks(name);
  bare_ = bare_name(name);
}

bool NamePattern::matches_as(std::string_view name, std::string_view typed) const {
  if (symbols::is_mangled(name))
    if (const std::string whole = symbols::demangle(name); whole != name)
      return matches_as(whole, typed);
  if (name.find(bare_) == name.npos || typed == "const" || typed.empty()) return false;
  if (without_blanks(name) == typed) return true;
  // A stub is not the function that it leads to.
  if (name.ends_with("@plt") != typed.ends_with("@plt")) return false;
  const std::string_view stem = symbols::without_clone_suffix(
      name.substr(0, std::min(name.find('@'), name.find(" [clone "))));
  if (is_whole_) return without_blanks(stem) == typed;

  const std::string_view wanted = typed.substr(0, typed.rfind("@plt"));
  if (stem.find(".(") != stem.npos)
    return ends_in(stem, wanted) ||
           ends_in(without_decoration(stem),
                   wanted.find('[') == wanted.npos ? without_decoration(wanted) : wanted);
  std::vector<std::string> names = {std::string(stem), without_decoration(stem)};
  add_rust_methods(stem, names);
  for (const std::string& each : names)
    for (const std::string& spelling :
         {each, each.substr(0, each.rfind(')') + 1), shortened_name(each),
          without_arguments(each, true), without_arguments(each, false),
          shortened_name(without_arguments(each, true))})
      if (ends_in(spelling, wanted)) return true;
  return false;
}

// The qualifier is as tell_apart() writes it: a place, a binary, or "PLACE in BINARY".
bool NamePattern::is_placed_as(const Function& function) const {
  const auto is_binary = [&](std::string_view text) {
    return function.object && (function.object->short_name() == text ||
                               (function.object->identity().is_generated() && text == "[JIT]") ||
                               path_ends_in(function.object->identity().path, text));
  };
  const auto is_place = [&](std::string_view text) {
    if (function.path.empty()) return text == fmt::format("{:#x}", function.mark);
    for (const std::string& end :
         {fmt::format("#{}", function.mark), fmt::format(":{}", function.line)})
      if (text.ends_with(end)) text.remove_suffix(end.size());
    return path_ends_in(function.path, text);
  };
  const std::string_view text = qualifier_;
  const size_t in = text.rfind(" in ");
  if (!file_.empty() && !path_ends_in(function.path, file_)) return false;
  return text.empty() || is_place(text) || is_binary(text) ||
         (in != text.npos && is_place(text.substr(0, in)) && is_binary(text.substr(in + 4)));
}

bool NamePattern::matches(const Function& function) const {
  // What looks like a qualifier may be parameters, or a part of a generated name.
  return (!qualifier_.empty() && matches_as(function.name, without_blanks(typed_))) ||
         function.name == typed_ ||
         ((matches_name(function.name) || matches_name(function.source_name)) &&
          is_placed_as(function));
}

std::string near_matches(std::string_view typed, const std::set<std::string_view>& names) {
  const std::string wanted = absl::AsciiStrToLower(bare_name(typed)).substr(0, kLongestCompared);
  const size_t most_edits = std::clamp<size_t>(wanted.size() / 3, 1, 4) + (wanted.size() > 3);
  std::set<std::tuple<size_t, size_t, std::string>> ranked;
  for (const std::string_view name : names) {
    const std::string bare = bare_name(name);
    const std::string known = absl::AsciiStrToLower(bare);
    const size_t gap =
        std::max(known.size(), wanted.size()) - std::min(known.size(), wanted.size());
    size_t edits = gap <= most_edits ? edit_distance(known, wanted) : SIZE_MAX;
    if (wanted.size() > 2 && known.find(wanted) != known.npos) edits = std::min<size_t>(edits, 2);
    if (edits <= most_edits && !bare.empty()) ranked.emplace(edits, gap, bare);
    if (ranked.size() > kMostMatches) ranked.erase(--ranked.end());
  }
  std::string text;
  for (const auto& [edits, gap, name] : ranked) append_item(text, name);
  return text.empty() ? text : "; did you mean " + text + "?";
}

std::vector<u64> entries_of_function(const symbols::Object& object, const NamePattern& pattern) {
  // A mangled name holds the last identifier as it is, which spares demangling nearly all.
  std::string_view identifier = pattern.bare();
  if (identifier.starts_with('~')) identifier.remove_prefix(1);
  if (identifier.starts_with("operator") || identifier.starts_with('{')) identifier = {};

  std::vector<u64> entries;
  Namer namer;
  Code code;
  const symbols::ObjectFiles& files = object.files();
  for (const symbols::ElfFile* file : {files.symbols, files.binary}) {
    const symbols::ElfSection* table =
        file ? file->section(file == files.symbols ? ".symtab" : ".dynsym") : nullptr;
    if (!table) continue;
    for (const symbols::ElfSymbol& symbol : file->symbols(*table)) {
      if (symbol.type != STT_FUNC || symbol.section == SHN_UNDEF ||
          symbol.name.find(identifier) == symbol.name.npos ||
          symbol.name.find(".cold") != symbol.name.npos || !pattern.matches_name(symbol.name))
        continue;
      if (!pattern.matches({.name = symbol.name})) {
        code.look_up(&object, symbol.value);
        Function function = namer.function(code, code.frames.size() - 1);
        function.name = symbol.name;
        if (!pattern.matches(function)) continue;
      }
      entries.push_back(symbol.value);
    }
  }
  return entries;
}

bool CodeFilter::covers_object(const symbols::Object* object) const {
  return objects.empty() || std::ranges::any_of(objects, [&](const std::string& name) {
           return is_called(object, name);
         });
}

CodeMatcher::CodeMatcher(const CodeFilter& filter)
    : filter_(filter),
      patterns_(filter.functions.begin(), filter.functions.end()),
      met_(patterns_.size() + filter.objects.size() + 1) {}

bool CodeMatcher::covers(const Function& function, std::string_view symbol) {
  Function linked = function;
  linked.name = symbol;
  auto met = met_.begin();
  const auto note = [&](bool matches) {
    if (matches) met->store(true, std::memory_order_relaxed);
    ++met;
    return matches;
  };
  bool has_name = patterns_.empty();
  for (const NamePattern& pattern : patterns_)
    has_name |= note(pattern.matches(function) ||
                     (!symbol.empty() && symbol != function.name && pattern.matches(linked)));
  bool has_object = filter_.objects.empty();
  for (const std::string& name : filter_.objects)
    has_object |= note(is_called(function.object, name));
  return note(has_name && has_object);
}

void CodeMatcher::warn_of_unmatched(Diagnostics& diagnostics,
                                    const std::set<std::string_view>& known) const {
  auto met = met_.begin();
  for (const NamePattern& pattern : patterns_)
    if (!*met++)
      diagnostics.warn("--symbols: nothing was recorded in a function {}{}", pattern.typed(),
                       near_matches(pattern.typed(), known));
  for (const std::string& name : filter_.objects)
    if (!*met++) diagnostics.warn("--dsos: nothing was recorded in a binary {}", name);
  if (!filter_.empty() && !*met && std::all_of(met_.begin(), met, [](bool each) { return each; }))
    diagnostics.warn("--symbols and --dsos: nothing that was recorded passes both");
}

}  // namespace bt::names
