#pragma once

#include <absl/container/node_hash_set.h>

#include "replay/unwind/code_reading.h"

namespace bt::unwind {

// What unwinding needs to know of one address.
struct Site {
  enum class Kind : u8 {
    kNoCode,
    kCode,         // which is where a thread was, or follows a call, or may
    kAfterNoCall,  // it was asked for as a return address
    kSignalReturn,
    kFiberReturn,
  };

  const FrameRule* rule = nullptr;
  Kind kind = Kind::kNoCode;
  bool is_derived = false;           // the rule was read off the code
  bool needs_aligned_frame = false;  // as in DerivedRule
  bool has_frame_pointer = false;    // whatever the rule goes by
  bool switches_stack = false;       // its caller is on another one
};

// Keeps one copy of each rule. Few are distinct, and those stay in the processor's cache.
class RulePool {
 public:
  // Its expressions must last as long as the pool.
  const FrameRule* keep(FrameRule rule) { return &*rules_.insert(std::move(rule)).first; }

 private:
  // Both the hash and the equality.
  struct ByContent {
    size_t operator()(const FrameRule& rule) const;
    bool operator()(const FrameRule& a, const FrameRule& b) const;
  };

  absl::node_hash_set<FrameRule, ByContent, ByContent> rules_;
};

// One address of some code, and what is known of that code.
struct SiteQuery {
  u16 machine;
  CodeReader code;
  u64 address;
  bool is_return_address;
  size_t most_steps;  // for deriving a rule
};

// `rule` is what the call frame information says.
Site make_site(const SiteQuery& query, std::optional<FrameRule> rule, RulePool& pool);

// The code of one process at one moment.
class CodeMap {
 public:
  virtual ~CodeMap() = default;

  virtual Site site_at(u64 address, bool is_return_address) = 0;
  // Whether a process or thread starts there, though no rule says so.
  virtual bool is_outermost(u64 address) = 0;
  virtual bool may_be_same_stack(u64 stack_pointer, u64 address) {
    return address - stack_pointer < 1 << 20;
  }
  // For samples that lack the frame pointer: see fixed_frame_size().
  virtual std::optional<i64> frame_size_at(u64 /*address*/, bool /*is_return_address*/) {
    return std::nullopt;
  }
};

}  // namespace bt::unwind
