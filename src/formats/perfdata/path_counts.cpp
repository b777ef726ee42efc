#include "formats/perfdata/path_counts.h"

#include "base/byte_reader.h"
#include "base/error.h"

namespace bt::perfdata {
namespace {

constexpr u64 kNoPath = 0;
constexpr u64 kFormat = 1;

u64 zigzag(u64 difference) { return difference << 1 ^ -(difference >> 63); }
u64 from_zigzag(u64 code) { return code >> 1 ^ -(code & 1); }

}  // namespace

std::vector<u8> PathCounts::encode() const {
  std::vector<u8> raw;
  const auto write = [&](std::initializer_list<u64> numbers) {
    for (const u64 number : numbers) write_uleb(std::back_inserter(raw), number);
  };
  write({kFormat, branches.size()});
  for (u64 last = 0; const Branch& branch : branches) {
    write({zigzag(branch.from - std::exchange(last, branch.from)), zigzag(branch.to - branch.from),
           branch.flags.type()});
  }
  write({steps.size()});
  for (const Step& step : steps) write({step.branch, step.previous, step.count});
  return raw;
}

void PathCounts::decode(Bytes raw) {
  branches.clear();
  steps.clear();
  ByteReader in(raw);
  const u64 format = in.done() ? kNoPath : in.uleb();
  if (format == kNoPath) return;
  if (format != kFormat) fail("a path has the unknown format {}", format);
  for (u64 left = in.uleb(), from = 0; left > 0; --left) {
    from += from_zigzag(in.uleb());
    branches.push_back({from, from + from_zigzag(in.uleb()), BranchFlags::of_type(in.uleb())});
  }
  for (u64 left = in.uleb(); left > 0; --left) {
    const auto number = [&] { return static_cast<u32>(in.uleb()); };
    const Step& step = steps.emplace_back(Step{number(), number(), number()});
    if (step.branch >= branches.size() || step.previous > branches.size() || step.count == 0)
      fail("a path has an impossible step");
  }
}

}  // namespace bt::perfdata
