#pragma once

#include <string>

#include "base/text_buffer.h"
#include "base/types.h"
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

// A perf_mem_data_src in perf's words, such as "|OP LOAD|LVL L1 hit|SNP None|TLB ...".
std::string describe_data_source(u64 word);

}  // namespace bt::script
