#include "views/script/data_source.h"

#include <fmt/format.h>

#include <bit>

// The layout is that of union perf_mem_data_src in include/uapi/linux/perf_event.h. In most of its
// fields the lowest bit means "not available".
namespace bt::script {
namespace {

constexpr const char* kNotAvailable = "N/A";

u64 bits(u64 word, int first, int count) { return word >> first & ((u64{1} << count) - 1); }

std::string either_of(u64 mask, std::initializer_list<std::string_view> names) {
  std::string text;
  for (const std::string_view name : names)
    if (std::exchange(mask, mask >> 1) & 1) text.append(text.empty() ? "" : " or ").append(name);
  return text;
}

std::string operation(u64 word) {
  constexpr const char* kNames[] = {kNotAvailable, "LOAD", "STORE", "PFETCH", "EXEC", "No"};
  return kNames[std::countr_zero(bits(word, 0, 5) | 1 << 5)];
}

std::string level(u64 word) {
  constexpr std::string_view kLevels[] = {
      "",     "L1",       "L2",  "L3",  "L4",        "L2 MHB",  "Memory-side Cache",
      "L0",   "Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM",
      "PMEM", ""};
  constexpr std::string_view kHops[] = {
      "", "core, same node ", "node, same socket ", "socket, same board ", "board ", "", "", ""};
  const u64 mask = bits(word, 5, 14);
  const char* outcome = mask & 2 ? "hit" : mask & 4 ? "miss" : kNotAvailable;
  if (const std::string_view name = kLevels[bits(word, 33, 4)]; !name.empty())
    return fmt::format("{}{}{} {}", bits(word, 37, 1) ? "Remote " : "", kHops[bits(word, 43, 3)],
                       name, outcome);
  const std::string names =
      either_of(mask >> 3, {"L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)",
                            "Remote RAM (2 hops)", "Remote Cache (1 hop)", "Remote Cache (2 hops)",
                            "I/O", "Uncached"});
  return (mask & 1) || names.empty() ? kNotAvailable : names + " " + outcome;
}

std::string snoop(u64 word) {
  const std::string names =
      either_of(bits(word, 19, 5) | bits(word, 38, 2) << 5,
                {kNotAvailable, "None", "Hit", "Miss", "HitM", "Fwd", "Peer"});
  return names.empty() ? kNotAvailable : names;
}

std::string translation(u64 word) {
  const u64 mask = bits(word, 26, 7);
  const std::string names =
      either_of(mask & ~u64{6}, {kNotAvailable, "", "", "L1", "L2", "Walker", "Fault"});
  return (names.empty() ? kNotAvailable : names) + (mask & 2 ? " hit" : "") +
         (mask & 4 ? " miss" : "");
}

std::string lock(u64 word) {
  return bits(word, 24, 1) ? kNotAvailable : bits(word, 25, 1) ? "Yes" : "No";
}

std::string blocking(u64 word) {
  const u64 mask = bits(word, 40, 3);
  if (mask == 0 || (mask & 1)) return " N/A";
  return std::string(mask & 2 ? " Data" : "") + (mask & 4 ? " Addr" : "");
}

}  // namespace

std::string describe_data_source(u64 word) {
  return fmt::format("|OP {}|LVL {}|SNP {}|TLB {}|LCK {}|BLK {}", operation(word), level(word),
                     snoop(word), translation(word), lock(word), blocking(word));
}

}  // namespace bt::script
