#include "replay/unwind/site.h"

#include <elf.h>

namespace bt::unwind {
namespace {

auto content_of(const RegisterRule& rule) {
  return std::tuple(rule.kind, rule.number, rule.operand, as_text(rule.expression));
}

auto head_of(const FrameRule& rule) {
  return std::tuple(rule.base_register, rule.base_offset, as_text(rule.base_expression),
                    rule.return_register, rule.is_signal_frame, rule.return_is_signed);
}

Site::Kind kind_of_return_address(const SiteQuery& query) {
  const Bytes before = query.code(query.address - kLongestCall);
  if (before.size() < kLongestCall || follows_call(query.machine, before)) return Site::Kind::kCode;
  return Site::Kind::kAfterNoCall;
}

}  // namespace

size_t RulePool::ByContent::operator()(const FrameRule& rule) const {
  size_t hash = absl::HashOf(head_of(rule));
  for (const RegisterRule& changed : rule.registers) hash = absl::HashOf(hash, content_of(changed));
  return hash;
}

bool RulePool::ByContent::operator()(const FrameRule& a, const FrameRule& b) const {
  return head_of(a) == head_of(b) &&
         std::ranges::equal(a.registers, b.registers, {}, content_of, content_of);
}

Site make_site(const SiteQuery& query, std::optional<FrameRule> rule, RulePool& pool) {
  Site site{.kind = query.is_return_address ? kind_of_return_address(query) : Site::Kind::kCode};
  if (rule && rule->is_signal_frame) site.kind = Site::Kind::kSignalReturn;
  if (site.kind == Site::Kind::kAfterNoCall &&
      is_fiber_return(query.machine, query.code(query.address)))
    return {.kind = Site::Kind::kFiberReturn};
  if (!rule && query.machine == EM_X86_64) {
    if (std::optional<DerivedRule> derived =
            derive_rule(query.code, query.address, query.is_return_address, query.most_steps)) {
      rule = std::move(derived->rule);
      site.is_derived = true;
      site.needs_aligned_frame = derived->needs_aligned_frame;
    }
  }
  if (rule) site.rule = pool.keep(std::move(*rule));
  return site;
}

}  // namespace bt::unwind
