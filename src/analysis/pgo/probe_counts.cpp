// A probe counts as often as all its copies together, so no optimization blurs the figure.
#include <absl/container/flat_hash_set.h>

#include "analysis/pgo/pseudo_probes.h"
#include "analysis/pgo/source_counts.h"
#include "base/error.h"

namespace bt::analysis::pgo {
namespace {

class ProbeCounter {
 public:
  explicit ProbeCounter(const BinaryCounts& counts) : counts_(counts), code_(counts) {}

  SourceCounts count(std::span<const ProbedSymbol> symbols) {
    absl::flat_hash_set<std::string_view> that_ran;
    for (const auto& [symbol, address, body] : symbols) {
      if (symbol.substr(0, symbol.find(".llvm.")) == body.name) callees_[address] = body.name;
      if (ran(body)) that_ran.insert(body.name);
    }
    for (const auto& [symbol, address, body] : symbols)
      if (that_ran.contains(body.name)) add(body, result_[{body.name}]);
    return std::move(result_);
  }

 private:
  bool ran(const ProbedBody& body) const {
    return std::ranges::any_of(body.probes, [&](auto& it) { return code_.count_at(it.address); }) ||
           std::ranges::any_of(body.inlined, [&](auto& it) { return ran(it); });
  }

  // Returns what it added to the weight.
  u64 add(const ProbedBody& body, Instance& instance) {
    u64 weight = 0;
    instance.checksum = body.checksum;
    for (const Probe& probe : body.probes) {
      const u64 count = code_.count_at(probe.address);
      Instance::Line& line = instance.lines[{probe.number, probe.discriminator}];
      line.count += count;
      weight += count;
      if (probe.number == 1) instance.entries += count;
      if (!probe.is_call) continue;
      for (const auto& [jump, tally] : counts_.jumps_from(probe.address))
        if (const auto callee = callees_.find(jump.to); tally.taken && callee != callees_.end())
          line.targets[{callee->second}] += tally.taken;
    }
    for (const ProbedBody& inlined : body.inlined) {
      if (inlined.call == 0)  // calls were merged before it was inlined, so it has no one caller
        add(inlined, result_[{inlined.name}]);
      else
        weight += add(inlined, instance.inlined[{{inlined.call}, {inlined.name}}]);
    }
    instance.weight += weight;
    return weight;
  }

  const BinaryCounts& counts_;
  const ExecutedCode code_;
  absl::flat_hash_map<u64, std::string_view> callees_;  // by the address of their entry
  SourceCounts result_;
};

}  // namespace

SourceCounts count_by_probes(const BinaryCounts& counts, Diagnostics& diagnostics) {
  SourceCounts result = ProbeCounter(counts).count(read_probes(counts, diagnostics));
  if (result.empty()) fail("none of the code that has pseudo probes ran in {}", counts.name);
  return result;
}

}  // namespace bt::analysis::pgo
