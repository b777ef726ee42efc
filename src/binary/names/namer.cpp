#include "binary/names/namer.h"

#include <fmt/format.h>

#include "base/path.h"
#include "base/text.h"
#include "binary/symbols/demangle.h"

namespace bt::names {
namespace {

using symbols::is_mangled;
using symbols::Symbol;
using symbols::dwarf::SourceFile;
using Described = symbols::dwarf::Function;

// Of functions with identical code, compilers and linkers keep one, under all their symbols. Its
// lines must not stand under another's name. Exported and internal aliases are one function.
bool is_folded_into(std::string_view name, const Symbol& symbol, const Described& function) {
  if (is_mangled(name))
    return !name.starts_with("_ZT") && is_mangled(function.linkage_name) &&
           name != function.linkage_name;
  return symbol.binding == Symbol::Binding::kLocal && !name.starts_with("__") &&
         name != function.name && !function.used_by_cxx && function.first_line != 0;
}

// GCC splits a function, puts the part back, and describes that as a call at the function's name.
bool is_put_back(const SourceFrame& inner, const SourceFrame& outer) {
  const Described& function = outer.function;
  return function.first_column && outer.line == function.first_line &&
         outer.column == function.first_column &&
         inner.function.declaration == function.declaration;
}

std::string lambda_name(const SourceFile* file, u32 line, std::string_view call) {
  return printable(
      fmt::format("{{lambda at {}:{}}}::{}", file ? base_name(file->name) : "??", line, call));
}

// Rust's older mangling calls all closures of a function alike. Their entries are "{closure#0}".
u64 mark_of(const Described& function, std::string_view name) {
  if (name.starts_with("{lambda at ")) return function.first_column;
  const size_t sign = function.name.starts_with('{') ? function.name.find('#') : name.npos;
  if (sign == name.npos) return 0;
  const std::string_view rest = function.name.substr(sign + 1);
  return parse_unsigned(rest.substr(0, rest.find('}'))).value_or(0) + 1;
}

}  // namespace

void Code::look_up(const symbols::Object* in, u64 address, bool reads_source) {
  object = in;
  symbol = object ? object->symbol_at(address) : nullptr;
  frames.clear();
  if (object && reads_source) object->frames_at(address, frames);
  if (frames.empty()) frames.emplace_back();
  for (size_t i = frames.size() - 1; i > 0; --i) {
    if (!is_put_back(frames[i - 1], frames[i])) continue;
    frames[i].file = frames[i - 1].file;
    frames[i].line = frames[i - 1].line;
    frames[i].column = frames[i - 1].column;
    frames.erase(frames.begin() + i - 1);
  }
}

std::string name_of(const Described& function, bool demangles) {
  if (!function.declaration) return "";
  if (!demangles)
    return printable(is_mangled(function.linkage_name)
                         ? symbols::without_clone_suffix(function.linkage_name)
                         : function.name);
  const std::string name = qualified_name(function);
  // Debug information without scopes. Only their places tell lambdas apart.
  if (name.starts_with("operator()") && name == function.name && function.first_line &&
      function.file())
    return lambda_name(function.file(), function.first_line, name);
  return printable(name);
}

bool is_split_off(std::string_view symbol) { return symbol.find(".part.") != symbol.npos; }

template <class Make>
std::string_view Namer::cached(const void* source, size_t variant, const Make& make) {
  const auto found = by_source_.find({source, variant});
  if (found != by_source_.end()) return found->second;
  return by_source_[{source, variant}] = texts_.emplace_back(make());
}

std::string_view Namer::linker_name(std::string_view raw) {
  return cached(raw.data(), raw.size(),
                [&] { return demangles_ ? printable(symbols::demangle(raw)) : printable(raw); });
}

std::string_view Namer::path(const SourceFile* file) {
  return file ? cached(file, 0, [&] { return printable(file->path()); }) : "";
}

std::string_view Namer::source_name(const Described& function) {
  if (!function.declaration) return {};
  if (is_mangled(function.linkage_name))
    return linker_name(symbols::without_clone_suffix(function.linkage_name));
  const u8* entry = function.declaration.unit->sections->info.data() + function.declaration.offset;
  return cached(entry, 0, [&] { return name_of(function, demangles_); });
}

std::string_view Namer::inlined_name(const SourceFrame& frame, const SourceFrame& caller) {
  const std::string_view name = source_name(frame.function);
  if (name.empty()) return "[unknown]";
  if (!name.starts_with("operator()") || name != frame.function.name) return name;
  // Not even the lambda's own place is known, so that of its call must do.
  return cached(frame.entry.unit->sections->info.data() + frame.entry.offset, 1,
                [&] { return lambda_name(caller.file, caller.line, name); });
}

// The symbol is the name that people know: malloc, not __libc_malloc. But a function must have the
// same name as its inlined copies and the parts that the compiler split off.
std::string_view Namer::outer_name(const Described& function, const Symbol* symbol) {
  if (!symbol) return source_name(function);
  if (function.name.empty()) return linker_name(symbol->name);
  const bool is_spelled_from_entries = function.may_be_inlined && function.used_by_cxx &&
                                       function.linkage_name.empty() && demangles_;
  if (is_spelled_from_entries && (!is_mangled(symbol->name) || describes_scopes(function)))
    return source_name(function);
  const std::string_view whole = symbols::without_clone_suffix(symbol->name);
  return is_folded_into(whole, *symbol, function) ? source_name(function) : linker_name(whole);
}

Function Namer::function(const Code& code, size_t frame) {
  const SourceFrame& source = code.frames[frame];
  const Described& described = source.function;
  Function function{code.object, source.inlined ? inlined_name(source, code.frames[frame + 1])
                                                : outer_name(described, code.symbol)};
  const bool has_linkage_name = is_mangled(described.linkage_name);
  if (!source.inlined && !has_linkage_name && (described.may_be_inlined || !described.used_by_cxx))
    if (const std::string_view own = source_name(described); own != function.name)
      function.source_name = own;

  if (const SourceFile* file = described.first_line ? described.file() : nullptr) {
    function.path = cached(file, 1, [&] { return printable(normal_path(file->path())); });
    function.line = described.first_line;
    function.mark = mark_of(described, function.name);
    function.is_unique = has_linkage_name && described.used_by_cxx && described.is_external;
  } else if (code.symbol && !source.inlined && !described.may_be_inlined &&
             code.symbol->binding == Symbol::Binding::kLocal &&
             !code.object->identity().is_generated() &&
             (described.name.empty() ||
              symbols::without_clone_suffix(code.symbol->name) == code.symbol->name)) {
    function.mark = code.symbol->start;
  }
  return function;
}

}  // namespace bt::names
