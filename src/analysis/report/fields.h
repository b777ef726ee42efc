#pragma once

#include <optional>

#include "profile/needs.h"

namespace bt::analysis {

// The columns that a report can have, and the keys that it can be sorted by.
enum class Field : u8 {
  // Figures.
  kOverhead,
  kChildren,
  kSamples,
  kPeriod,
  kPredicted,
  kAborts,
  kMeanCycles,
  kIpc,
  kInstructions,
  // Of the sample.
  kComm,
  kPid,
  kTid,
  kTgid,
  kCpu,
  kTime,
  kParent,
  // Of the code.
  kDso,
  kSymbol,
  kSymbolOffset,
  kSourceLine,
  kSourceFile,
  kAddress,
  kIp,
  // Of a branch's ends.
  kDsoFrom,
  kSymbolFrom,
  kSourceLineFrom,
  kAddressFrom,
  kIpFrom,
  kDsoTo,
  kSymbolTo,
  kSourceLineTo,
  kAddressTo,
  kIpTo,
  // Of a branch.
  kMispredict,
  kAbort,
  kInTransaction,
  kCycles,
  kBranchType,
};

enum class FieldSource : u8 {
  kFigure,
  kContext,
  kStack,
  kCode,
  kBranchSource,
  kBranchTarget,
  kBranch
};

struct FieldInfo {
  Field field;
  std::string_view name;
  std::string_view header;
  FieldSource source;
  profile::Needs needs = 0;
  Field of_code = field;  // for the end of a branch: the same field of plain code
};

std::span<const FieldInfo> all_fields();
inline const FieldInfo& info_of(Field field) { return all_fields()[static_cast<size_t>(field)]; }
// As in perf, any start of a name will do, and the first field that it fits is meant.
std::optional<Field> field_named(std::string_view name);

}  // namespace bt::analysis
