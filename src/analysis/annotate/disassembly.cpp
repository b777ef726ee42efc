#include "analysis/annotate/disassembly.h"

#include "base/error.h"
#include "binary/names/namer.h"
#include "binary/symbols/demangle.h"

namespace bt::analysis {
namespace {

std::string remark_on(const symbols::Object& object, const isa::Disassembled& instruction) {
  const u64 address = instruction.is_direct() ? instruction.target : instruction.data;
  const symbols::Symbol* symbol = address ? object.symbol_at(address) : nullptr;
  if (!symbol || (!symbol->sized && address != symbol->start)) return "";
  if (instruction.is_direct() && !instruction.is_call() &&
      symbol == object.symbol_at(instruction.address))
    return "";
  const std::string name = printable(symbols::demangle(symbol->name));
  return address == symbol->start ? name : fmt::format("{}+{:#x}", name, address - symbol->start);
}

isa::Architecture architecture_of(const symbols::Object& object) {
  if (const symbols::ElfFile* binary = object.files().binary)
    return {binary->machine(), binary->is_64_bit(),
            binary->swapped() == (std::endian::native == std::endian::little)};
  if (object.identity().kind == symbols::ObjectIdentity::Kind::kJitDump)
    return {object.search().machine()};
  const std::string& refusal = object.files().refusal;
  fail("the code of {} is not at hand: {}", object.short_name(),
       !refusal.empty()                ? refusal
       : object.identity().in_kernel() ? "give the kernel's image with -k"
                                       : "its binary was not found");
}

class OriginReader {
 public:
  OriginReader(const Annotation& annotation, source::Finder& finder)
      : annotation_(annotation), finder_(finder) {}

  std::vector<CodeOrigin> at(u64 address) {
    std::vector<CodeOrigin> origins;
    code_.look_up(annotation_.object, address);
    if (!code_.frames[0].file && !code_.frames[0].entry) return origins;
    for (size_t i = annotation_.depth_in(code_.frames) + 1; i-- > 0;) {
      const names::SourceFrame& frame = code_.frames[i];
      origins.push_back({origins.empty() ? annotation_.function.name
                                         : std::string(namer_.function(code_, i).name),
                         frame.line ? file_of(frame.file) : nullptr, frame.line,
                         frame.line_offset() ? frame.function.first_line : 0});
    }
    return origins;
  }

 private:
  const source::File* file_of(const symbols::dwarf::SourceFile* file) {
    const auto [entry, is_new] = files_.try_emplace(file);
    if (is_new && file) entry->second = &finder_.find(*annotation_.object, *file);
    return entry->second;
  }

  const Annotation& annotation_;
  source::Finder& finder_;
  names::Namer namer_;
  names::Code code_;
  absl::flat_hash_map<const void*, const source::File*> files_;
};

}  // namespace

std::vector<CodeLine> disassemble(const symbols::Object& object,
                                  std::span<const AddressRange> ranges, isa::Syntax syntax) {
  const auto disassembler = isa::Disassembler::make(architecture_of(object), syntax);
  std::vector<CodeLine> lines;
  u64 bytes = 0;
  for (const AddressRange& range : ranges) {
    Bytes code = object.code_at(range.start);
    code = code.first(std::min<u64>(code.size(), range.end - range.start));
    bytes += code.size();
    if (bytes > kMostDisassembledBytes)
      fail("the function has over {} MiB of code", kMostDisassembledBytes >> 20);
    for (size_t at = 0; at < code.size(); at += lines.back().length) {
      lines.push_back({disassembler->read(code.subspan(at), range.start + at)});
      lines.back().remark = remark_on(object, lines.back());
    }
  }
  if (lines.empty()) fail("{} has no code at the function's addresses", object.short_name());
  return lines;
}

std::vector<CodeLine> disassemble(const Annotation& annotation, isa::Syntax syntax,
                                  source::Finder& finder) {
  std::vector<CodeLine> lines = disassemble(*annotation.object, annotation.ranges, syntax);
  OriginReader origins(annotation, finder);
  for (CodeLine& line : lines) line.origins = origins.at(line.address);
  // A sample inside an instruction, as in code that the kernel has patched, counts for it.
  for (const auto& [address, weight] : annotation.by_address) {
    const auto after = std::ranges::upper_bound(lines, address, {}, &CodeLine::address);
    (after == lines.begin() ? *after : after[-1]).weight += weight;
  }
  return lines;
}

}  // namespace bt::analysis
