#pragma once

#include <vector>

#include "base/byte_reader.h"

namespace bt::symbols::dwarf {

// The attributes that Backtrail reads. All others share the last slot.
enum class Attribute : u8 {
  kName,
  kLinkageName,
  kLowPc,
  kHighPc,
  kEntryPc,
  kRanges,
  kSibling,
  kAbstractOrigin,
  kSpecification,
  kCallFile,
  kCallLine,
  kCallColumn,
  kCallDiscriminator,
  kDeclFile,
  kDeclLine,
  kDeclColumn,
  kType,
  kArtificial,
  kExternal,
  kContainingType,
  kUpperBound,
  kConstValue,
  kStmtList,
  kCompDir,
  kLanguage,
  kProducer,
  kAddrBase,
  kStrOffsetsBase,
  kRangesBase,
  kDwoName,
  kDwoId,
  kOther,
};
static_assert(static_cast<int>(Attribute::kOther) < 32, "a set of them is a u32");

struct AttributeSpec {
  Attribute attribute;
  u16 form;
  i32 implicit_value;
};

struct Abbreviation {
  u64 code = 0;
  u32 first_spec = 0;
  u32 present = 0;  // a bit for each Attribute
  u16 spec_count = 0;
  u16 tag = 0;
  bool has_children = false;
};

// The shapes of a unit's entries.
class Abbreviations {
 public:
  Abbreviations() = default;
  // Keeps what comes before any damage.
  explicit Abbreviations(ByteReader in);

  // Throws Error if there is none.
  const Abbreviation& find(u64 code) const {
    if (code - 1 < table_.size() && table_[code - 1].code == code) return table_[code - 1];
    return search(code);
  }
  std::span<const AttributeSpec> specs(const Abbreviation& abbreviation) const {
    return {specs_.data() + abbreviation.first_spec, abbreviation.spec_count};
  }

 private:
  void read_one(u64 code, ByteReader& in);
  const Abbreviation& search(u64 code) const;

  std::vector<Abbreviation> table_;  // by code
  std::vector<AttributeSpec> specs_;
};

}  // namespace bt::symbols::dwarf
