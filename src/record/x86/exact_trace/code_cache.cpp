#include "record/x86/exact_trace/code_cache.h"

#include <algorithm>

#include "base/error.h"

namespace bt::record::exact_trace {
namespace {

// A visit to the recorder costs as much as translating this many fragments.
constexpr size_t kFragmentsAhead = 24;

}  // namespace

CodeCache::CodeCache(u8* region, GuestCode& code, const TraceOptions& options)
    : region_(region),
      code_(code),
      options_(options),
      out_(region, points_),
      stubs_(Stubs::write(out_, options.slower_than)) {}

const Fragment* CodeCache::find(u64 address) const {
  const auto found = alive_.find(address);
  return found == alive_.end() ? nullptr : &fragments_[found->second];
}

const Fragment* CodeCache::fragment_at(u64 address, u32 tid) {
  if (const Fragment* fragment = find(address)) return fragment;
  for (const bool refreshed : {false, true}) {
    if (refreshed) code_.refresh(tid);
    code_.expect_changes();
    if (const u32 index = translate(address); index != Fragment::kNone) {
      translate_ahead(index);
      return &fragments_[index];
    }
    if (block_.refusal) fail("{}, at {:#x}", block_.refusal, address);
  }
  return nullptr;
}

u32 CodeCache::translate(u64 address) {
  const GuestCode::View view = code_.read(address);
  read_block(address, view.bytes, block_);
  if (block_.instructions.empty()) return Fragment::kNone;
  if (out_.offset() > kCodeSize - kLongestFragment)
    fail("its translated code has filled {} MB", kCodeSize >> 20);
  // Were the old code to come back, its fragments would run under a recording of the new.
  if (code_.publish(address, block_.code) == GuestCode::Change::kReplaced)
    kill_overlapping(address, address + block_.code.size());

  const u32 index = fragments_.size();
  const u32 first_exit = exits_.size();
  Fragment& fragment = fragments_.emplace_back(Fragment{address, code_.time()});
  fragment.size = block_.code.size();
  fragment.first_length = lengths_.size();
  for (const SourceInstruction& instruction : block_.instructions)
    lengths_.push_back(instruction.length);
  write_fragment(
      block_,
      {view.changeable, options_.needs_stack_pointer(),
       options_.has_window() && code_.is_function_entry(address), options_.slower_than != 0},
      stubs_, index, fragment, exits_, out_);
  if (is_stop(address)) out_.overwrite_with_jump(fragment.entry, stubs_.trap);
  auto* const targets = reinterpret_cast<u64*>(region_ + kExitTargetsOffset);
  for (u32 i = first_exit; i < exits_.size(); ++i)
    targets[i] = is_indirect(exits_[i].step.kind) ? 0 : exits_[i].step.to;
  alive_[address] = index;
  fragments_by_stretch_[address / kLongestBlock].push_back(index);

  for (u32 i = first_exit; i < exits_.size(); ++i) {
    const Exit& exit = exits_[i];
    packed_steps_.emplace_back(exit.step);
    if (!exit.link || exit.purpose != Exit::Purpose::kBranch) continue;
    if (const auto target = alive_.find(exit.step.to); target != alive_.end())
      out_.aim(exit.link, fragments_[target->second].entry);
    else
      unlinked_[exit.step.to].push_back(i);
  }
  if (const auto waiting = unlinked_.extract(address))
    for (const u32 exit : waiting.mapped()) out_.aim(exits_[exit].link, fragment.entry);
  return index;
}

// Follows direct branches and return addresses, nearest first.
void CodeCache::translate_ahead(u32 first) {
  size_t next = exits_.size();
  while (next && exits_[next - 1].step.fragment == first) --next;
  const auto visit = [&](u64 address) {
    const auto found = alive_.find(address);
    return found != alive_.end() ? found->second : translate(address);
  };
  for (; next < exits_.size() && fragments_.size() - first < kFragmentsAhead; ++next) {
    const Step step = exits_[next].step;
    if (exits_[next].purpose != Exit::Purpose::kBranch) continue;
    if (step.kind == StepKind::kCall || step.kind == StepKind::kIndirectCall) {
      if (const u32 index = visit(step.from + step.length); index != Fragment::kNone)
        add_to_table(index);
    }
    if (!is_indirect(step.kind)) visit(step.to);
  }
}

void CodeCache::connect(u32 exit, const Fragment& target) {
  const Exit& from = exits_[exit];
  if (is_indirect(from.step.kind))
    add_to_table(&target - fragments_.data());
  else if (from.purpose == Exit::Purpose::kBranch && from.step.to == target.address)
    out_.aim(from.link, target.entry);
}

u32 CodeCache::compare_offset(u32 index) const {
  return index == Fragment::kNone ? Stubs::kLookupFailed : fragments_[index].compare;
}

void CodeCache::set_table_head(u16 slot, u32 index) {
  table_heads_[slot] = index;
  __atomic_store_n(reinterpret_cast<u32*>(region_ + kTableOffset) + slot, compare_offset(index),
                   __ATOMIC_RELEASE);
}

void CodeCache::add_to_table(u32 index) {
  Fragment& fragment = fragments_[index];
  if (std::exchange(fragment.in_table, true)) return;
  const u16 slot = fragment.address;
  fragment.next_in_table = table_heads_.try_emplace(slot, Fragment::kNone).first->second;
  out_.aim(fragment.compare + kNextInTable, compare_offset(fragment.next_in_table));
  set_table_head(slot, index);
}

void CodeCache::remove_from_table(u32 index) {
  const u16 slot = fragments_[index].address;
  const u32 next = fragments_[index].next_in_table;
  u32 before = table_heads_[slot];
  if (before == index) return set_table_head(slot, next);
  while (fragments_[before].next_in_table != index) before = fragments_[before].next_in_table;
  fragments_[before].next_in_table = next;
  out_.aim(fragments_[before].compare + kNextInTable, compare_offset(next));
}

void CodeCache::kill(u32 index) {
  Fragment& fragment = fragments_[index];
  if (!std::exchange(fragment.alive, false)) return;
  alive_.erase(fragment.address);
  if (fragment.in_table) remove_from_table(index);
  out_.overwrite_with_jump(fragment.entry, stubs_.trap);
}

void CodeCache::kill_overlapping(u64 start, u64 end) {
  auto it = fragments_by_stretch_.lower_bound(std::max<u64>(start / kLongestBlock, 1) - 1);
  while (it != fragments_by_stretch_.end() && it->first * kLongestBlock < end) {
    std::erase_if(it->second, [&](u32 index) {
      const Fragment& fragment = fragments_[index];
      if (fragment.address < end && fragment.address + fragment.size > start) kill(index);
      return !fragment.alive;
    });
    it = it->second.empty() ? fragments_by_stretch_.erase(it) : std::next(it);
  }
}

void CodeCache::stop_at(u64 address) {
  const Fragment* fragment = stops_.insert(address).second ? find(address) : nullptr;
  if (fragment) out_.overwrite_with_jump(fragment->entry, stubs_.trap);
}

void CodeCache::forget(u64 start, u64 end) {
  if (code_.forget(start, end)) kill_overlapping(start, end);
}

Step CodeCache::step_inside(const Fragment& fragment, u64 address, u8 not_taken) const {
  Step step{.to = address,
            .fragment = static_cast<u32>(&fragment - fragments_.data()),
            .not_taken = not_taken};
  const Bytes lengths = lengths_from(fragment);
  for (u64 at = fragment.address; at < std::min(address, fragment.address + fragment.size);)
    at += lengths[step.instructions++];
  return step;
}

CodeCache::Place CodeCache::locate(u32 offset) const {
  Place place{*std::prev(std::ranges::upper_bound(points_, offset, {}, &Point::offset))};
  const auto after = std::ranges::upper_bound(fragments_, offset, {}, &Fragment::compare);
  if (after == fragments_.begin()) return place;
  place.fragment = &*std::prev(after);
  place.address = place.fragment->address + place.point.value;
  if (place.point.phase == Point::Phase::kCopied) place.address += offset - place.point.offset;
  return place;
}

}  // namespace bt::record::exact_trace
