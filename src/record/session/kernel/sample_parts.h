#pragma once

#include "formats/perfdata/sample.h"
#include "formats/perfdata/writer_records.h"

namespace bt::record {

// The bytes of a sample with a call chain, registers and a stack copy, for writing it anew.
struct SampleParts {
  Bytes before_chain;  // without the record's header
  Bytes before_registers;
  Bytes before_stack;  // all of it, but the record's header
  Bytes after_stack;

  SampleParts(const perfdata::Record& record, const perfdata::Sample& sample);
};

// A stack copy in as little room as tells whether it had filled its own.
void append_stack_copy(perfdata::ByteWriter& out, Bytes stack, bool was_filled);

}  // namespace bt::record
