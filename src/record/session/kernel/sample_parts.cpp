#include "record/session/kernel/sample_parts.h"

namespace bt::record {

SampleParts::SampleParts(const perfdata::Record& record, const perfdata::Sample& sample) {
  const perfdata::Attr& attr = record.event->attr;
  ByteReader in = record.body();
  const Bytes body = in.rest();
  before_chain = in.bytes(sample.call_chain.bytes().data() - 8 - body.data());
  in.words(1 + sample.call_chain.size());
  size_t size = attr.samples(perfdata::field::kRaw) ? 4 + sample.raw.size() : 0;
  if (attr.samples(perfdata::field::kBranchStack)) {
    const bool has_index = attr.branch_sample_type & perfdata::branch_filter::kHwIndex;
    size += 8 * (1 + has_index + 3 * sample.branches.size());
  }
  before_registers = in.bytes(size);
  in.words(1 + sample.user_registers.values.size());
  before_stack = body.first(in.offset());
  if (const u64 room = in.read<u64>()) in.skip(room + 8);
  after_stack = in.rest();
}

void append_stack_copy(perfdata::ByteWriter& out, Bytes stack, bool was_filled) {
  const size_t room = was_filled ? stack.size() : stack.size() / 8 * 8 + 8;
  out.put<u64>(room).append(stack).zeros(room - stack.size()).put<u64>(stack.size());
}

}  // namespace bt::record
