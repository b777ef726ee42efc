#pragma once

#include "analysis/annotate/annotation.h"
#include "binary/isa/disassembler.h"

namespace bt::analysis {

// A line of source that an instruction stands for.
struct CodeOrigin {
  std::string function;
  const source::File* file = nullptr;  // null if unknown
  u32 line = 0;
  u32 first_line = 0;  // of the function; 0 if the line is not in its text

  bool operator==(const CodeOrigin&) const = default;
};

struct CodeLine : isa::Disassembled {
  std::string remark;  // the symbol that it calls, jumps to or reads
  profile::Weight weight;
  // From the annotated function to the innermost one that was inlined there.
  std::vector<CodeOrigin> origins;
};

inline constexpr u64 kMostDisassembledBytes = u64{16} << 20;

// Throws Error with the cause if the code is not at hand, or no disassembler knows it.
std::vector<CodeLine> disassemble(const symbols::Object& object,
                                  std::span<const AddressRange> ranges, isa::Syntax syntax);

// The same, with costs and origins.
std::vector<CodeLine> disassemble(const Annotation& annotation, isa::Syntax syntax,
                                  source::Finder& finder);

}  // namespace bt::analysis
