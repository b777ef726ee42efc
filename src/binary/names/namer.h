#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "binary/symbols/dwarf/debug_info.h"
#include "binary/symbols/object.h"

// What code is called, and which function it is. Every view gets both from here.
namespace bt::names {

using symbols::dwarf::SourceFrame;

// A function of the source, whichever of its inlined copies, cold parts or clones was met. Its
// texts are printable, and empty where unknown.
struct Function {
  const symbols::Object* object = nullptr;
  std::string_view name;
  // What its inlined copies are called, if its symbol is an alias: __libc_malloc for malloc.
  std::string_view source_name;
  std::string_view path;  // of its definition; a normal path
  u32 line = 0;
  // Parts what shares a name and a line: closures by their number, and without a definition,
  // local symbols by their address.
  u64 mark = 0;
  // C++ allows one definition of an external name, by however many paths it was included.
  bool is_unique = false;

  auto identity() const {
    return std::tuple(object, name, is_unique ? "" : path, is_unique ? 0 : line, mark);
  }
};

// An instruction, as the files describe it.
struct Code {
  const symbols::Object* object = nullptr;
  const symbols::Symbol* symbol = nullptr;
  // The innermost first. There is always one, even if it is blank.
  std::vector<SourceFrame> frames;

  // Replaces all this. With `reads_source` false, it asks only the symbol table.
  void look_up(const symbols::Object* in, u64 address, bool reads_source = true);
};

// The name of a function that is known by its debug information alone. Printable.
std::string name_of(const symbols::dwarf::Function& function, bool demangles = true);

// Whether this is the symbol of GCC's f.part.0: the rest of f, which f calls after its first tests.
bool is_split_off(std::string_view symbol);

// Spells each name once. Its texts last as long as it does. Not for several threads at once.
class Namer {
 public:
  explicit Namer(bool demangles = true) : demangles_(demangles) {}

  Function function(const Code& code, size_t frame);
  // perf's style: the symbol, or the linker's name or bare name of an inlined function.
  std::string_view linker_name(std::string_view raw);
  std::string_view linker_name(const symbols::dwarf::Function& function) {
    return linker_name(function.symbol());
  }
  // As it was compiled.
  std::string_view path(const symbols::dwarf::SourceFile* file);

 private:
  std::string_view source_name(const symbols::dwarf::Function& function);
  std::string_view inlined_name(const SourceFrame& frame, const SourceFrame& caller);
  std::string_view outer_name(const symbols::dwarf::Function& function,
                              const symbols::Symbol* symbol);
  // `source` is the address of whatever the text is made from.
  template <class Make>
  std::string_view cached(const void* source, size_t variant, const Make& make);

  bool demangles_;
  std::deque<std::string> texts_;
  absl::flat_hash_map<std::pair<const void*, size_t>, std::string_view> by_source_;
};

}  // namespace bt::names
