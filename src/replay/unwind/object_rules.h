#pragma once

#include <deque>

#include "binary/symbols/go_table.h"
#include "replay/unwind/site.h"

namespace bt::symbols {
class Object;
}

namespace bt::unwind {

// How to unwind through one binary. Addresses are the binary's own.
class ObjectRules {
 public:
  // From all the files of the object.
  explicit ObjectRules(const symbols::Object& object);
  explicit ObjectRules(const symbols::ElfFile& binary);

  // By the call frame information alone.
  std::optional<FrameRule> rule_at(u64 address) const;
  Site site_at(u64 address, bool is_return_address, RulePool& pool) const;
  // Only a process's first code, and Go's threads, end without a rule that says so.
  bool is_outermost(u64 address) const;
  std::optional<i64> frame_size_at(u64 address, bool is_return_address) const;

 private:
  void add_binary(const symbols::ElfFile& binary);
  CodeReader code() const;
  std::string_view go_function_at(u64 address) const;
  Site go_site(const SiteQuery& query, RulePool& pool) const;

  const symbols::ElfFile* binary_ = nullptr;
  std::deque<FrameTable> tables_;
  symbols::GoCode go_code_;
  Lazy<symbols::SymbolTable> go_symbols_;
};

// The rule at `distance` from the start of a generated function of `size` bytes, by the .eh_frame
// in its jitdump.
std::optional<FrameRule> generated_rule_at(Bytes eh_frame, u64 size, u64 distance);

// Generated code has frame pointers as a rule, and very many addresses. So it is followed only as
// far as it takes to get through a prologue, an epilogue or a stub.
inline constexpr size_t kMostStepsInGeneratedCode = 24;

}  // namespace bt::unwind
