#include "analysis/fields.h"

#include <algorithm>

namespace bt::analysis {
namespace {

using enum Field;
using S = FieldSource;

constexpr FieldInfo kFields[] = {
    {kOverhead, "overhead", "Overhead", S::kFigure},
    {kChildren, "overhead_children", "Children", S::kFigure},
    {kSamples, "sample", "Samples", S::kFigure},
    {kPeriod, "period", "Period", S::kFigure},
    {kPredicted, "callchain_branch_predicted", "Predicted", S::kFigure},
    {kAborts, "callchain_branch_abort", "Abort", S::kFigure},
    {kMeanCycles, "callchain_branch_cycles", "Cycles", S::kFigure},
    {kComm, "comm", "Command", S::kContext},
    {kPid, "pid", "    Pid:Command", S::kContext},
    {kTid, "tid", "    Tid:Command", S::kContext},
    {kTgid, "tgid", "   Tgid:Command", S::kContext},
    {kCpu, "cpu", "CPU", S::kContext},
    {kTime, "time", "Time", S::kContext},
    {kParent, "parent", "Parent symbol", S::kStack},
    {kDso, "dso", "Shared Object", S::kCode},
    {kSymbol, "symbol", "Symbol", S::kCode},
    {kSymbolOffset, "symoff", "Symbol Offset", S::kCode},
    {kSourceLine, "srcline", "Source:Line", S::kCode},
    {kSourceFile, "srcfile", "Source File", S::kCode},
    {kAddress, "addr", "Address", S::kCode},
    {kIp, "ip", "IP", S::kCode},
    {kDsoFrom, "dso_from", "Source Shared Object", S::kBranchSource, kDso},
    {kSymbolFrom, "symbol_from", "Source Symbol", S::kBranchSource, kSymbol},
    {kSourceLineFrom, "srcline_from", "From Source:Line", S::kBranchSource, kSourceLine},
    {kAddressFrom, "addr_from", "Source Address", S::kBranchSource, kAddress},
    {kIpFrom, "ip_from", "Source IP", S::kBranchSource, kIp},
    {kDsoTo, "dso_to", "Target Shared Object", S::kBranchTarget, kDso},
    {kSymbolTo, "symbol_to", "Target Symbol", S::kBranchTarget, kSymbol},
    {kSourceLineTo, "srcline_to", "To Source:Line", S::kBranchTarget, kSourceLine},
    {kAddressTo, "addr_to", "Target Address", S::kBranchTarget, kAddress},
    {kIpTo, "ip_to", "Target IP", S::kBranchTarget, kIp},
    {kMispredict, "mispredict", "Branch Mispredicted", S::kBranch},
    {kAbort, "abort", "Transaction abort", S::kBranch},
    {kInTransaction, "in_tx", "Branch in transaction", S::kBranch},
    {kCycles, "cycles", "Basic Block Cycles", S::kBranch},
    {kBranchType, "type", "Branch Type", S::kBranch},
};

static_assert(std::ranges::is_sorted(kFields, {}, &FieldInfo::field) &&
              std::size(kFields) == static_cast<size_t>(kBranchType) + 1);

}  // namespace

std::span<const FieldInfo> all_fields() { return kFields; }

std::optional<Field> field_named(std::string_view name) {
  if (name == "sym_from" || name == "sym_to") return name == "sym_to" ? kSymbolTo : kSymbolFrom;
  if (name == "samples") return kSamples;
  for (const bool whole : {true, false})
    for (const FieldInfo& info : kFields)
      if (whole ? info.name == name : info.name.starts_with(name)) return info.field;
  return std::nullopt;
}

}  // namespace bt::analysis
