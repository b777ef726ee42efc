#include "profile/branch_tally.h"

#include "base/byte_reader.h"

namespace bt::profile {
namespace {

using T = BranchTally;

// The most common ones first: a mask of the fields that are not 0 then takes one byte.
constexpr u64 T::*kFields[] = {&T::executions,       &T::predicted,           &T::timed,
                               &T::cycles,           &T::mispredicted,        &T::modelled,
                               &T::passed,           &T::removed_loops,       &T::timed_iterations,
                               &T::iteration_cycles, &T::passed_mispredicted, &T::aborts};
constexpr size_t kMostBytes = 10 * (std::size(kFields) + 1);

void add_next(ByteReader& in, BranchTally& tally) {
  for (u64 mask = in.uleb(); mask != 0; mask &= mask - 1)
    tally.*kFields[std::countr_zero(mask)] += in.uleb();
}

}  // namespace

BranchTally& BranchTally::operator+=(const BranchTally& other) {
  for (const auto field : kFields) this->*field += other.*field;
  return *this;
}

void PackedTallies::add(std::span<BranchTally> tallies) {
  thread_local std::vector<u8> scratch;
  scratch.resize(std::max(scratch.size(), tallies.size() * kMostBytes));
  u8* out = scratch.data();
  ByteReader in(bytes_);
  for (BranchTally& tally : tallies) {
    if (!in.done()) add_next(in, tally);
    u64 mask = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < std::size(kFields); ++i) mask |= u64{tally.*kFields[i] != 0} << i;
    out = write_uleb(out, mask);
    for (; mask != 0; mask &= mask - 1)
      out = write_uleb(out, tally.*kFields[std::countr_zero(mask)]);
  }
  bytes_.assign(scratch.data(), out);
}

void PackedTallies::unpack(std::vector<BranchTally>& tallies) const {
  tallies.clear();
  for (ByteReader in(bytes_); !in.done();) add_next(in, tallies.emplace_back());
}

}  // namespace bt::profile
