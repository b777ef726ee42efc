#include "trace/function_name.h"

#include <elf.h>

#include "symbols/demangle.h"

namespace bt::trace {
namespace {

std::string plain_name(std::string_view name) {
  if (!name.ends_with("@plt")) name = name.substr(0, name.find('@'));
  return symbols::demangle(symbols::without_clone_suffix(name));
}

}  // namespace

std::string short_function_name(std::string_view name) {
  if (name.ends_with("@plt")) return short_function_name(name.substr(0, name.size() - 4)) + "@plt";
  return symbols::without_signature(plain_name(name), true);
}

bool is_function(std::string_view name, std::string_view wanted) {
  if (wanted.empty() || name.ends_with("@plt")) return false;
  if (name == wanted) return true;
  const std::string whole = plain_name(name);
  return whole == wanted || symbols::without_signature(whole, true) == wanted ||
         symbols::without_signature(whole, false) == wanted;
}

std::vector<u64> entries_of_function(const symbols::Object& object, std::string_view wanted) {
  // A mangled name holds the last identifier as it is, which spares demangling nearly all.
  std::string_view identifier = wanted.substr(0, wanted.find_first_of("(<"));
  identifier.remove_prefix(identifier.find_last_of(":~ ") + 1);
  if (identifier.starts_with("operator")) identifier = {};

  std::vector<u64> entries;
  const symbols::ObjectFiles& files = object.files();
  for (const symbols::ElfFile* file : {files.symbols, files.binary}) {
    if (!file) continue;
    const symbols::ElfSection* table = file->section(file == files.symbols ? ".symtab" : ".dynsym");
    if (!table) continue;
    for (const symbols::ElfSymbol& symbol : file->symbols(*table)) {
      const bool is_part = symbol.name.find(".cold") != symbol.name.npos;
      if (symbol.type == STT_FUNC && symbol.section != SHN_UNDEF && !is_part &&
          symbol.name.find(identifier) != symbol.name.npos && is_function(symbol.name, wanted))
        entries.push_back(symbol.value);
    }
  }
  return entries;
}

}  // namespace bt::trace
