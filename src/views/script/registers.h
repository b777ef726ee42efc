#pragma once

#include "base/text_buffer.h"
#include "formats/perfdata/sample.h"

namespace bt::script {

class RegisterPrinter {
 public:
  // `machine` is an ELF machine. The registers of an unknown one are called by their numbers.
  explicit RegisterPrinter(u16 machine);

  void print(const perfdata::Registers& registers, TextBuffer& out) const;

 private:
  std::vector<std::string> names_;
};

}  // namespace bt::script
