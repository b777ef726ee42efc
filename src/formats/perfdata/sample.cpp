#include "formats/perfdata/sample.h"

#include "base/error.h"

namespace bt::perfdata {
namespace {

Words read_rows(ByteReader& in, u64 rows, size_t words_per_row) {
  if (rows > in.remaining()) fail("a sample claims {} entries", rows);
  return in.words(rows * words_per_row);
}

CounterValues read_counters(ByteReader& in, u64 format) {
  const size_t times =
      std::popcount(format & (read_format::kTimeEnabled | read_format::kTimeRunning));
  const bool has_id = format & read_format::kId;
  CounterValues counters;
  counters.stride = 1 + std::popcount(format & (read_format::kId | read_format::kLost));
  if (format & read_format::kGroup) {
    const u64 members = in.read<u64>();
    counters.words = read_rows(in.skip(8 * times), members, counters.stride);
    counters.id_position = has_id;
  } else {
    counters.stride += times;
    counters.words = in.words(counters.stride);
    counters.id_position = has_id ? 1 + times : 0;
  }
  return counters;
}

BranchStack read_branches(ByteReader& in, u64 filter) {
  const u64 count = in.read<u64>();
  const u64 index = filter & branch_filter::kHwIndex ? in.read<u64>() : BranchStack::kNoIndex;
  const BranchStack branches(read_rows(in, count, 3), index);
  if (filter & branch_filter::kCounters) in.words(count);
  return branches;
}

Registers read_registers(ByteReader& in, u64 mask) {
  const u64 abi = in.read<u64>();
  if (abi == 0) return {};
  return {abi, mask, in.words(std::popcount(mask))};
}

void read_user_stack(ByteReader& in, Sample& sample) {
  const Bytes room = in.bytes(in.read<u64>());
  if (room.empty()) return;
  const u64 used = in.read<u64>();
  if (used > room.size()) fail("a sample's stack is larger than its room");
  sample.user_stack = room.first(used);
  sample.user_stack_filled = used == room.size();
}

void read_thread(ByteReader& in, SampleIdentity& identity) {
  identity.pid = in.read<i32>();
  identity.tid = in.read<i32>();
}

void read_source(ByteReader& in, const Attr& attr, SampleIdentity& identity) {
  if (attr.samples(field::kId)) identity.id = in.read<u64>();
  if (attr.samples(field::kStreamId)) in.skip(8);
  if (attr.samples(field::kCpu)) identity.cpu = in.slice(8).read<i32>();
}

// The sample's own fields tell of the thread that left the CPU as the wait ended.
void read_wait(Sample& sample, bool swapped) {
  ByteReader in(sample.raw, swapped);
  read_thread(in, sample);
  sample.period = in.read<u64>();
  sample.call_chain = in.words(in.read<u64>());
  sample.ip = sample.call_chain.size() > 1 ? sample.call_chain[1] : 0;
  sample.misc = (sample.misc & ~misc::kCpuModeMask) | static_cast<u16>(CpuMode::kUser);
}

}  // namespace

BranchFlags BranchFlags::from_other_order(u64 word) {
  BranchFlags flags;
  int position = 0;
  for (const int width : {1, 1, 1, 1, 16, 4, 2, 4, 3}) {
    flags.bits |= (word >> (64 - position - width) & ((u64{1} << width) - 1)) << position;
    position += width;
  }
  return flags;
}

std::string_view BranchFlags::type_name() const {
  static constexpr std::string_view kNames[] = {
      "",       "COND",      "UNCOND",   "IND",  "CALL", "IND_CALL", "RET",  "SYSCALL",
      "SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ",  "SERROR",   "NO_TX"};
  static constexpr std::string_view kExtended[] = {
      "FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1", "ARCH_2", "ARCH_3", "ARCH_4", "ARCH_5"};
  if (type() < std::size(kNames)) return kNames[type()];
  return extended_type() < std::size(kExtended) ? kExtended[extended_type()] : "";
}

std::string_view BranchFlags::speculation_name() const {
  static constexpr std::string_view kNames[] = {"", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
                                                "SPEC_CORRECT_PATH"};
  return kNames[speculation()];
}

SampleIdentity SampleIdentity::parse(const Record& record) {
  SampleIdentity identity;
  if (!record.event || record.event->trailer_size == 0) return identity;
  const Attr& attr = record.event->attr;
  ByteReader in = record.body();
  in.seek(in.remaining() - record.event->trailer_size);
  if (attr.samples(field::kTid)) read_thread(in, identity);
  if (attr.samples(field::kTime)) identity.time = in.read<u64>();
  read_source(in, attr, identity);
  if (attr.samples(field::kIdentifier)) identity.id = in.read<u64>();
  return identity;
}

Sample Sample::parse(const Record& record) {
  using namespace field;
  const Attr& attr = record.event->attr;
  ByteReader in = record.body();
  Sample sample;
  sample.misc = record.misc;
  if (attr.samples(kIdentifier)) sample.id = in.read<u64>();
  if (attr.samples(kIp)) sample.ip = in.read<u64>();
  if (attr.samples(kTid)) read_thread(in, sample);
  if (attr.samples(kTime)) sample.time = in.read<u64>();
  if (attr.samples(kAddr)) sample.addr = in.read<u64>();
  read_source(in, attr, sample);
  sample.period = attr.samples(kPeriod) ? in.read<u64>() : attr.sample_period;
  if (attr.samples(kRead)) sample.counters = read_counters(in, attr.read_format);
  if (attr.samples(kCallchain)) sample.call_chain = in.words(in.read<u64>());
  if (attr.samples(kRaw)) sample.raw = in.bytes(in.read<u32>());
  if (attr.samples(kBranchStack)) sample.branches = read_branches(in, attr.branch_sample_type);
  if (attr.samples(kRegsUser)) sample.user_registers = read_registers(in, attr.sample_regs_user);
  if (attr.samples(kStackUser)) read_user_stack(in, sample);
  if (attr.samples(kWeight | kWeightStruct)) sample.weight = in.read<u64>();
  if (attr.samples(kWeightStruct)) {
    sample.instruction_latency = sample.weight >> 32;
    sample.retire_latency = sample.weight >> 48;
    sample.weight &= UINT32_MAX;
  }
  if (attr.samples(kDataSrc)) sample.data_source = in.read<u64>();
  if (attr.samples(kTransaction)) in.skip(8);
  if (attr.samples(kRegsIntr))
    sample.interrupt_registers = read_registers(in, attr.sample_regs_intr);
  if (attr.samples(kPhysAddr)) sample.physical_address = in.read<u64>();
  if (attr.samples(kCgroup)) in.skip(8);
  if (attr.samples(kDataPageSize)) sample.data_page_size = in.read<u64>();
  if (attr.samples(kCodePageSize)) sample.code_page_size = in.read<u64>();
  sample.unread_bytes = in.remaining();
  if (attr.has_waits_in_raw_data()) read_wait(sample, record.swapped);
  return sample;
}

}  // namespace bt::perfdata
