#pragma once

#include <memory>
#include <string>

#include "binary/isa/instruction.h"

namespace bt::isa {

enum class Syntax : u8 { kAtt, kIntel };  // for x86

struct Architecture {
  u16 elf_machine = 0;
  bool is_64_bit = true;
  bool is_big_endian = false;
};

// Outside x86, only direct branches have a transfer.
struct Disassembled : Instruction {
  u64 address = 0;
  u64 data = 0;  // the address that it reads or takes, if the instruction alone tells it
  std::string text;
};

// Instructions as text: through Zydis for x86, and through LLVM, loaded on demand, for others.
class Disassembler {
 public:
  // Throws Error if the architecture is unknown, or needs LLVM and that is not installed.
  static std::unique_ptr<Disassembler> make(const Architecture& architecture, Syntax syntax);
  virtual ~Disassembler() = default;

  // `code` is not empty. Bytes that are no instruction read "(bad)", and have a length too.
  virtual Disassembled read(Bytes code, u64 address) = 0;
};

std::unique_ptr<Disassembler> make_llvm_disassembler(const Architecture& architecture);

}  // namespace bt::isa
