#include <numeric>

#include "base/error.h"
#include "base/parallel.h"
#include "binary/source/text.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/generated_code.h"
#include "binary/symbols/symbol_lists.h"
#include "formats/archive/archive.h"
#include "formats/archive/tar.h"
#include "guarded_copy.h"
#include "targets.h"

namespace bt::fuzz {
namespace {

void read_perf_map(Bytes input) {
  const symbols::SymbolTable table = symbols::read_perf_map(as_text(input));
  table.index_by_first();
  for (const symbols::Symbol& symbol : table.all()) table.find(symbol.start);
}

void read_kallsyms(Bytes input) {
  const symbols::Kallsyms list{std::string(as_text(input))};
  symbols::SymbolTable table;
  for (const char* module : {"", "[m]"}) list.add_symbols(module, list.address_of("_text"), table);
  table.finish();
}

void read_jit_dump(Bytes input) {
  const GuardedCopy copy(input);
  const symbols::JitDump dump(copy.borrow());
  for (const symbols::JitDump::Load& load : dump.loads()) {
    const u64 last = load.offset + load.size - 1;
    if (dump.code_at(last).size() != 1) std::abort();
    dump.line_at(last);
    dump.is_reused(last);
  }
}

void read_name(Bytes input) {
  symbols::without_signature(symbols::demangle(as_text(input)), input.size() % 2);
}

void read_source(Bytes input) {
  const source::Text text{std::string(as_text(input))};
  for (u64 number = 0; number <= text.line_count() + 1; ++number) text.line(number);
}

// Mends the checksums, which mutation would hardly ever get right.
void read_tar(Bytes input) {
  constexpr size_t kChecksumAt = 148;
  std::vector<u8> bytes(input.begin(), input.end());
  for (size_t at = 0; at + archive::tar::kBlockSize <= bytes.size();
       at += archive::tar::kBlockSize) {
    const std::span block(&bytes[at], archive::tar::kBlockSize);
    if (!archive::tar::has_magic(block)) continue;
    std::ranges::fill(block.subspan(kChecksumAt, 8), ' ');
    std::ranges::copy(fmt::format("{:06o}", std::accumulate(block.begin(), block.end(), 0)),
                      &block[kChecksumAt]);
  }
  const GuardedCopy copy(bytes);
  with_threads(1, [&] {
    try {
      const archive::Archive packed(std::make_shared<MappedMemory>(copy.borrow()));
      for (const char* name : {"perf.data", "link", "a"}) packed.read(name);
    } catch (const Error&) {
      return;
    }
  });
}

}  // namespace

void lists(Bytes input) {
  constexpr std::array kReaders = {read_perf_map, read_kallsyms, read_jit_dump,
                                   read_name,     read_source,   read_tar};
  if (!input.empty()) kReaders[input[0] % kReaders.size()](input.subspan(1));
}

}  // namespace bt::fuzz
