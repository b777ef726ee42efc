// Samples without a name or a line, by the object that they fell in.

#include "analysis/doctor/diagnose.h"
#include "base/error.h"
#include "binary/symbols/debuginfod.h"
#include "binary/symbols/object.h"
#include "profile/profile.h"

namespace bt::doctor {
namespace {

using Kind = Finding::Kind;
using ObjectKind = symbols::ObjectIdentity::Kind;
using symbols::Object;

struct Tally {
  u64 all = 0;
  u64 unnamed = 0;
  u64 without_line = 0;
  u64 at_reused_addresses = 0;
  u64 unnamed_callers = 0;
  size_t last_stack = SIZE_MAX;
};

using Tallies = absl::flat_hash_map<const Object*, Tally>;

Tallies tally_objects(const profile::Profile& profile) {
  std::vector<u8> is_unnamed_code(profile.locations.size());
  bool has_unnamed_callers = false;
  for (u32 i = 0; i < profile.locations.size(); ++i) {
    const profile::Location& location = profile.locations[i];
    is_unnamed_code[i] = location.object && !profile.frames_at(i)[0].function;
    has_unnamed_callers |= is_unnamed_code[i] && location.is_return_address;
  }
  Tallies tallies;
  for (size_t index = 0; index < profile.stacks.size(); ++index) {
    const profile::Stack& stack = profile.stacks[index];
    const u64 samples = stack.weight().samples;
    const Object* object = profile.locations[stack.recorded_location()].object;
    const profile::Frame& leaf = profile.frames_at(stack.recorded_location())[0];
    Tally& tally = tallies[object];
    tally.all += samples;
    // A wait whose stack was not seen has no address, and a finding of its own.
    if (!object && profile.locations[stack.recorded_location()].offset == 0 && stack.has_chain() &&
        profile.locations[stack.recorded_chain().back()].role == profile::Location::Role::kCut)
      continue;
    if (!leaf.function) tally.unnamed += samples;
    if (leaf.function && !leaf.path) tally.without_line += samples;
    if (object && object->is_reused(profile.places[stack.recorded_location()].address))
      tally.at_reused_addresses += samples;
    for (const u32 location : has_unnamed_callers ? stack.recorded_chain() : Sequence()) {
      if (!is_unnamed_code[location]) continue;
      Tally& caller = tallies[profile.locations[location].object];
      if (std::exchange(caller.last_stack, index) != index) caller.unnamed_callers += samples;
    }
  }
  return tallies;
}

std::string debug_file_cure() {
  return fmt::format("install its debug package{}, or build it with -g and do not strip it",
                     symbols::debuginfod::is_configured() ? "" : ", set DEBUGINFOD_URLS");
}

std::pair<Kind, std::string> kind_and_cure(const Object& object) {
  const symbols::ObjectIdentity& identity = object.identity();
  const symbols::ObjectFiles& files = object.files();
  const Kind absence = files.refusal.empty() ? Kind::kMissing : Kind::kOtherBuild;
  if (identity.kind == ObjectKind::kGenerated)
    return {object.why_unnamed().empty() ? Kind::kUncovered : Kind::kMissing,
            "have the runtime describe all its code: node --perf-prof or --perf-basic-prof, java "
            "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, python -X perf, "
            "DOTNET_PerfMapEnabled=1"};
  if (identity.kind == ObjectKind::kMemory)
    return {Kind::kUnmapped, "record again from the program's start"};
  if (object.why_unnamed().empty())
    return {Kind::kUncovered, "give hand-written code a symbol with .type and .size"};
  if (identity.in_kernel())
    return {absence,
            "give that boot's /proc/kallsyms with --kallsyms or its vmlinux with -k, or record and "
            "report as root"};
  if (files.binary) return {Kind::kStripped, debug_file_cure()};
  if (identity.kind == ObjectKind::kVdso)
    return {absence, "run `backtrail archive` on the recorded machine"};
  return {absence,
          "put the file that ran under a --symfs folder (for a container or chroot, its root), or "
          "run `backtrail archive` on the recorded machine"};
}

void check_object(const Object& object, const Tally& tally, bool has_lines,
                  std::vector<Finding>& findings) {
  const std::string& path = object.identity().path;
  const auto add = [&](Kind kind, u64 samples, std::string problem, std::string cure) -> Finding& {
    return findings.emplace_back(
        Finding{kind, samples, 0, path, std::move(problem), std::move(cure)});
  };
  std::string cause = object.why_unnamed();
  const bool lacks_files = !cause.empty();
  if (!lacks_files) cause = "none of its symbols covers them";
  if (tally.unnamed || tally.unnamed_callers) {
    const auto [kind, cure] = kind_and_cure(object);
    Finding& finding =
        tally.unnamed
            ? add(kind, tally.unnamed, fmt::format("have no name in {}: {}", path, cause), cure)
            : add(kind, tally.unnamed_callers,
                  fmt::format("have callers without a name in {}: {}", path, cause), cure);
    finding.is_minor = !tally.unnamed;
    if (lacks_files) finding.searched = object.searched();
  }
  if (tally.at_reused_addresses)
    add(Kind::kReusedAddresses, tally.at_reused_addresses,
        fmt::format("may have the wrong name: {} gives their addresses to several functions, "
                    "without usable times, and the last one was taken",
                    path),
        "have the runtime write a jitdump (node --perf-prof), and give perf record `-k mono`");

  if (const std::string problem = object.debug_info_problem(); !problem.empty()) {
    add(Kind::kBadDebugInfo, tally.all,
        fmt::format("may lack lines and inlined frames in {}: {}", path, problem),
        "keep the debug files whole, beside the binary or where they were built")
        .is_minor = tally.all == 0;
    if (tally.all == 0) findings.back().problem = fmt::format("{} lacks lines: {}", path, problem);
  } else if (has_lines && tally.without_line && !tally.unnamed && !object.files().debug &&
             (object.identity().kind == ObjectKind::kFile ||
              object.identity().kind == ObjectKind::kKernel ||
              object.identity().kind == ObjectKind::kModule)) {
    Finding& finding =
        add(Kind::kNoLines, tally.without_line,
            fmt::format("have no source line in {}: no debug information was found", path),
            object.identity().in_kernel()
                ? "install the kernel's debug package, or give its vmlinux with -k"
                : debug_file_cure());
    finding.searched = object.searched();
    // Few have the kernel's debug package, and few who ask for lines mean the kernel's.
    finding.is_minor = object.identity().in_kernel();
  }
}

}  // namespace

void check_names(const profile::Profile& profile, std::vector<Finding>& findings) {
  std::vector<Finding> found;
  for (const auto& [object, tally] : tally_objects(profile)) {
    if (object)
      check_object(*object, tally, profile.naming.lines, found);
    else if (tally.unnamed)
      found.push_back({Kind::kUnmapped, tally.unnamed, 0, "",
                       "have no name: the recording shows nothing mapped at their addresses",
                       "record again: mappings get lost with full buffers (-m), and the kernel's "
                       "are hidden from a user who is not root"});
  }
  // One file can be several objects, such as a library in two containers.
  const auto identity = [](const Finding& f) { return std::tie(f.kind, f.problem, f.searched); };
  std::ranges::sort(found, {}, identity);
  for (size_t i = 0; i < found.size(); ++i) {
    if (i > 0 && findings.back().problem == found[i].problem)
      findings.back().samples += found[i].samples;
    else
      findings.push_back(std::move(found[i]));
  }
}

}  // namespace bt::doctor
