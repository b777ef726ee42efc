// Call chains that are cut, broken, or lack a caller.
#include "analysis/doctor/diagnose.h"
#include "analysis/doctor/frame_pointers.h"
#include "base/error.h"
#include "binary/symbols/object.h"
#include "replay/unwind/unwinder.h"

namespace bt::doctor {
namespace {

using Kind = Finding::Kind;
using Role = profile::Location::Role;
using Use = FramePointerUse::Use;
using symbols::Object;
using unwind::StackEnd;

using unwind::kLargestUnwoundCopy;

constexpr u64 kLargestCopy = 65528;

std::string copy_size_cure(const profile::Profile& profile, u64 copied, bool was_unwound) {
  if (was_unwound)
    return copied >= kLargestUnwoundCopy
               ? "the kernel copies no more; built with -fno-omit-frame-pointer, a program's "
                 "stacks go on beyond the copy"
               : fmt::format("record with --call-graph unwind,{}", kLargestUnwoundCopy);
  u64 known = 0;
  for (const auto& [size, samples] : profile.cut_stack_sizes) known += samples;
  u64 enough = 0;
  u64 held = 0;
  for (const auto& [size, samples] : profile.cut_stack_sizes) {
    if (size > kLargestCopy || (held * 100 >= known * 99 && size > enough)) break;
    enough = std::min(kLargestCopy, (std::max(size, copied + 1) + 4095) / 4096 * 4096);
    held += samples;
  }
  constexpr std::string_view kOtherWay =
      "build with -fno-omit-frame-pointer and record with --call-graph fp";
  if (copied >= kLargestCopy || (known && !held))
    return fmt::format("no copy can be large enough: {}", kOtherWay);
  if (!known)
    return fmt::format("record with --call-graph dwarf,{}", std::min(kLargestCopy, 4 * copied));
  if (held * 100 >= known * 99) return fmt::format("record with --call-graph dwarf,{}", enough);
  return fmt::format("--call-graph dwarf,{} would hold {}% of them; for all, {}", enough,
                     held * 100 / known, kOtherWay);
}

class StackChecker {
 public:
  explicit StackChecker(const profile::Profile& profile) : profile_(profile), uses_(profile) {}

  void check(const profile::Stack& stack) {
    const Sequence chain = stack.recorded_chain();
    if (chain.empty()) return;
    const u64 samples = stack.weight().samples;
    const perfdata::Attr& attr = profile_.events[profile_.event_of(stack)].attr;
    const profile::Location& last = profile_.locations[chain.back()];
    const auto end =
        last.role == Role::kCut ? static_cast<StackEnd>(last.offset) : StackEnd::kWhole;
    ends_[end] += samples;
    if (attr.is_off_cpu) time_waited_ += stack.weight().period;
    if (end == StackEnd::kUnseen) time_unseen_ += stack.weight().period;
    if (end == StackEnd::kCopyRanOut) {
      was_unwound_ = unwind::has_unwound_chains(attr);
      copied_ = std::max<u64>(copied_, attr.sample_stack_user);
    }
    if (end == StackEnd::kNoRule && chain.size() >= 2)
      without_rule_[profile_.locations[chain[chain.size() - 2]].object] += samples;
    if (!attr.has_copied_stack() && !attr.has_branch_call_stack() &&
        !unwind::has_unwound_chains(attr))
      check_frame_pointers(chain, samples, attr.has_link_register());
  }

  void report(std::vector<Finding>& findings) {
    const auto add = [&](Kind kind, u64 samples, const std::string& object, std::string problem,
                         std::string cure) {
      if (samples)
        findings.push_back({kind, samples, 0, object, std::move(problem), std::move(cure)});
    };
    add(Kind::kCutByCopy, ends_[StackEnd::kCopyRanOut], "",
        fmt::format("have a truncated stack: it is deeper than the {} bytes that were copied",
                    copied_),
        copy_size_cure(profile_, copied_, was_unwound_));
    add(Kind::kCutByDepth, ends_[StackEnd::kTooDeep], "",
        "have a truncated stack: it has more frames than are kept",
        "raise kernel.perf_event_max_stack, and record again");
    add(Kind::kUntouchedStack, ends_[StackEnd::kUntouchedPage], "",
        "have a truncated stack: the kernel's copy stopped at a page that the program had not "
        "touched, as in a large unused buffer",
        "build with -fstack-clash-protection, which touches each page of a frame");
    add(Kind::kSignalStack, ends_[StackEnd::kOtherStack], "",
        "have a truncated stack: a signal handler or Go's runtime ran on a stack of its own, and "
        "only that was copied",
        "record with -g, which goes on by frame pointers where there are some; or install the "
        "handler without SA_ONSTACK");
    add(Kind::kSwitchedStack, ends_[StackEnd::kSwitched], "",
        "have a stack that starts where the program changed stacks, as a new coroutine's does",
        "none is needed: their own counts, and the calls made since, are exact");
    if (ends_[StackEnd::kSwitched]) findings.back().is_minor = true;
    add(Kind::kNoRegister, ends_[StackEnd::kNoRegister], "",
        "have a truncated stack: a frame is found by its frame pointer, which the kernel does not "
        "tell of a waiting thread",
        "as root, -e sched:sched_switch -g gives the whole stack of each wait");
    add(Kind::kUnseenWaits, ends_[StackEnd::kUnseen], "",
        "are waits without a stack: they ended before it could be read, or reading it was not "
        "allowed",
        "record on a less busy machine; for -p, kernel.yama.ptrace_scope must be 0");
    if (ends_[StackEnd::kUnseen])  // they are mostly the brief ones
      findings.back().is_minor =
          profile::ratio(time_unseen_, time_waited_).value_or(0) * 100 <= Finding::kNotablePercent;
    add(Kind::kNoDeferredFrames, ends_[StackEnd::kNeverCame], "",
        "have a truncated stack: the kernel deferred its user frames, and they never came",
        "record with a larger -m, or with --call-graph fp in place of fp,defer");
    for (const auto& [object, samples] : by_path(without_rule_))
      add(Kind::kNoUnwindRule, samples.first, object,
          fmt::format("have a truncated stack: unwinding stops in {}", object),
          unwinding_cure(samples.second));
    for (const auto& [object, samples] : by_path(without_frame_pointers_))
      add(Kind::kNoFramePointers, samples.first, object,
          fmt::format("have a broken call chain: {} has code without frame pointers", object),
          samples.second && samples.second->identity().is_generated()
              ? "have the runtime keep them (java -XX:+PreserveFramePointer)"
              : "record with `backtrail record -g`, or build it with -fno-omit-frame-pointer");
    add(Kind::kSkippedCallers, skipped_, "",
        "lack their direct caller: the sampled function had not set up a frame",
        "record with `backtrail record -g`; -mno-omit-leaf-frame-pointer helps with some "
        "compilers");
  }

 private:
  using ByObject = absl::flat_hash_map<const Object*, u64>;

  static std::map<std::string, std::pair<u64, const Object*>> by_path(const ByObject& counts) {
    std::map<std::string, std::pair<u64, const Object*>> merged;
    for (const auto& [object, samples] : counts) {
      auto& [sum, first] = merged[object ? object->identity().path : "unmapped code"];
      sum += samples;
      if (!first || object->id() < first->id()) first = object;
    }
    return merged;
  }

  static std::string unwinding_cure(const Object* object) {
    if (!object || object->identity().is_generated())
      return "have the runtime keep frame pointers (java -XX:+PreserveFramePointer)";
    const symbols::ElfFile* binary = object->files().binary;
    if (!binary) return "make its file available: " + object->why_unnamed();
    if (!unwind::Unwinder::supports(binary->machine()))
      return "record with --call-graph fp: copied stacks are unwound only for x86-64 and AArch64";
    return "build it with -fasynchronous-unwind-tables or frame pointers, and give hand-written "
           "code .cfi directives";
  }

  // The C library starts every thread without frame pointers, which loses nothing of the program.
  bool starts_thread(Sequence chain, size_t at) const {
    const auto name = [&](size_t i) -> std::string_view {
      return profile_.texts[profile_.places[chain[i]].symbol];
    };
    if (at > 0 && name(at - 1) == "main") return true;
    if (name(at) == "start_thread" || name(at).starts_with("__libc_start")) return true;
    if (symbols::starts_go_thread(name(at))) return true;
    const Object* object = profile_.locations[chain[at]].object;
    return at > 0 && name(at).empty() && object &&
           base_name(object->identity().path).starts_with("libc.so");
  }

  void check_frame_pointers(Sequence chain, u64 samples, bool has_link_register) {
    bool skips = false;
    for (size_t at = 0; at < chain.size(); ++at) {
      const profile::Location& location = profile_.locations[chain[at]];
      if (location.mode != perfdata::CpuMode::kUser) continue;
      const Use use = uses_.at(chain[at]);
      const bool leads_to_garbage =
          at + 1 < chain.size() && profile_.locations[chain[at + 1]].role == Role::kGarbage;
      if (use == Use::kKept && !leads_to_garbage) continue;
      if (use == Use::kNoFrame && !location.is_return_address && !leads_to_garbage) {
        skips = !has_link_register;
        continue;
      }
      if (starts_thread(chain, at)) break;
      without_frame_pointers_[location.object] += samples;
      return;
    }
    if (skips) skipped_ += samples;
  }

  const profile::Profile& profile_;
  FramePointerUse uses_;
  std::map<StackEnd, u64> ends_;
  u64 time_waited_ = 0;
  u64 time_unseen_ = 0;
  bool was_unwound_ = false;
  u64 copied_ = 0;
  u64 skipped_ = 0;
  ByObject without_rule_;
  ByObject without_frame_pointers_;
};

}  // namespace

void check_stacks(const profile::Profile& profile, std::vector<Finding>& findings) {
  if (!profile.has_like_stacks) return;
  StackChecker checker(profile);
  for (const profile::Stack& stack : profile.stacks) checker.check(stack);
  checker.report(findings);
}

}  // namespace bt::doctor
