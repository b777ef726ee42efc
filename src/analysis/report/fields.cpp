#include "analysis/report/fields.h"

#include <algorithm>

namespace bt::analysis {
namespace {

using enum Field;
namespace need = profile::need;
using S = FieldSource;

constexpr FieldInfo kFields[] = {
    {kOverhead, "overhead", "Overhead", S::kFigure},
    {kChildren, "overhead_children", "Children", S::kFigure, need::kChains},
    {kSamples, "sample", "Samples", S::kFigure},
    {kPeriod, "period", "Period", S::kFigure},
    {kPredicted, "callchain_branch_predicted", "Predicted", S::kFigure},
    {kAborts, "callchain_branch_abort", "Abort", S::kFigure},
    {kMeanCycles, "callchain_branch_cycles", "Cycles", S::kFigure, need::kCycles},
    {kIpc, "ipc", "IPC", S::kFigure, need::kEfforts},
    {kInstructions, "executed", "Instructions", S::kFigure, need::kEfforts},
    {kComm, "comm", "Command", S::kContext, need::kComm},
    {kPid, "pid", "    Pid:Command", S::kContext, need::kComm | need::kTid},
    {kTid, "tid", "    Tid:Command", S::kContext, need::kComm | need::kTid},
    {kTgid, "tgid", "   Tgid:Command", S::kContext, need::kComm | need::kPid},
    {kCpu, "cpu", "CPU", S::kContext, need::kCpu},
    {kTime, "time", "Time", S::kContext, need::kTime},
    {kParent, "parent", "Parent symbol", S::kStack, need::kChains | need::kInlines},
    {kDso, "dso", "Shared Object", S::kCode},
    {kSymbol, "symbol", "Symbol", S::kCode, need::kInlines},
    {kSymbolOffset, "symoff", "Symbol Offset", S::kCode},
    {kSourceLine, "srcline", "Source:Line", S::kCode, need::kLines},
    {kSourceFile, "srcfile", "Source File", S::kCode, need::kLines},
    {kAddress, "addr", "Address", S::kCode, need::kGarbage},
    {kIp, "ip", "IP", S::kCode, need::kGarbage | need::kRunTimeAddresses},
    {kDsoFrom, "dso_from", "Source Shared Object", S::kBranchSource, 0, kDso},
    {kSymbolFrom, "symbol_from", "Source Symbol", S::kBranchSource, need::kInlines, kSymbol},
    {kSourceLineFrom, "srcline_from", "From Source:Line", S::kBranchSource, need::kLines,
     kSourceLine},
    {kAddressFrom, "addr_from", "Source Address", S::kBranchSource, need::kGarbage, kAddress},
    {kIpFrom, "ip_from", "Source IP", S::kBranchSource, need::kGarbage | need::kRunTimeAddresses,
     kIp},
    {kDsoTo, "dso_to", "Target Shared Object", S::kBranchTarget, 0, kDso},
    {kSymbolTo, "symbol_to", "Target Symbol", S::kBranchTarget, need::kInlines, kSymbol},
    {kSourceLineTo, "srcline_to", "To Source:Line", S::kBranchTarget, need::kLines, kSourceLine},
    {kAddressTo, "addr_to", "Target Address", S::kBranchTarget, need::kGarbage, kAddress},
    {kIpTo, "ip_to", "Target IP", S::kBranchTarget, need::kGarbage | need::kRunTimeAddresses, kIp},
    {kMispredict, "mispredict", "Branch Mispredicted", S::kBranch},
    {kAbort, "abort", "Transaction abort", S::kBranch},
    {kInTransaction, "in_tx", "Branch in transaction", S::kBranch},
    {kCycles, "cycles", "Basic Block Cycles", S::kBranch, need::kCycles},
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
