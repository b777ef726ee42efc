#include "base/error.h"
#include "base/parallel.h"
#include "binary/symbols/dwarf/debug_info.h"
#include "binary/symbols/elf_symbols.h"
#include "binary/symbols/go_table.h"
#include "guarded_copy.h"
#include "replay/unwind/frame_state.h"
#include "replay/unwind/object_rules.h"
#include "targets.h"

namespace bt::fuzz {
namespace {

using symbols::ElfFile;

constexpr size_t kMostAddresses = 48;

std::vector<u64> addresses_in(const ElfFile& file) {
  symbols::SymbolTable table;
  add_elf_symbols(file, table);
  add_go_symbols(file, table);
  find_go_code(file);
  add_plt_symbols(file, table);
  table.finish();
  std::vector<u64> addresses;
  for (const symbols::Symbol& symbol : table.all())
    for (u64 third = 0; third < 3 && symbol.sized && addresses.size() < kMostAddresses; ++third)
      addresses.push_back(symbol.start + (symbol.end - symbol.start) / 3 * third);
  return addresses;
}

void read_frame_rules(const ElfFile& file, std::span<const u64> addresses) {
  unwind::RegisterFile registers;
  for (unsigned number = 0; number < unwind::kRegisterCount; ++number)
    registers.set(number, 8 * number);
  const unwind::StackCopy stack{0, file.bytes()};
  const unwind::ObjectRules rules(file);
  unwind::RulePool pool;
  for (const u64 address : addresses) {
    rules.site_at(address, address % 2, pool);
    rules.frame_size_at(address, false);
  }
  for (const char* section : {".eh_frame", ".debug_frame"}) {
    const unwind::FrameTable table(file, section);
    for (const u64 address : addresses) {
      const std::optional<unwind::FrameRule> rule = table.rule_at(address);
      if (!rule) continue;
      unwind::evaluate(rule->base_expression, registers, stack, {});
      for (const unwind::RegisterRule& changed : rule->registers)
        unwind::evaluate(changed.expression, registers, stack, 16);
    }
  }
}

// The file is also its own supplement, and its own .dwo and .dwp.
void read_dwarf(const ElfFile& file, std::span<const u64> addresses) {
  symbols::dwarf::SplitSearch split{.root = "/nonexistent"};
  split.open_packed = [&](const std::string&) {
    return ElfFile::from_memory(MappedMemory::copy_of(file.bytes()), "split");
  };
  const symbols::dwarf::DebugInfo info(file, &file, split);
  std::vector<symbols::dwarf::SourceFrame> frames;
  for (const u64 address : addresses) {
    info.frames_at(address, frames);
    for (const symbols::dwarf::SourceFrame& frame : frames) {
      if (frame.file) frame.file->path();
      if (!frame.function.declaration) continue;
      frame.function.file();
      describes_scopes(frame.function);
      qualified_name(frame.function);
    }
  }
}

}  // namespace

void binary(Bytes input) {
  const GuardedCopy copy(input);
  const std::unique_ptr<ElfFile> file = ElfFile::from_memory(copy.borrow(), "input");
  if (!file) return;
  const std::vector<u64> addresses = addresses_in(*file);
  read_frame_rules(*file, addresses);
  with_threads(1, [&] {
    try {
      read_dwarf(*file, addresses);
    } catch (const Error&) {
      return;
    }
  });
}

}  // namespace bt::fuzz
