// `list`, and `probe -L`, which is perf's spelling of it.
#include <elf.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/parallel.h"
#include "base/path.h"
#include "cli/command.h"
#include "cli/display_options.h"
#include "cli/input_options.h"
#include "profile/core_kinds.h"
#include "views/text/listing_text.h"

namespace bt::cli {
namespace {

using symbols::Object;
using symbols::ObjectIdentity;

ObjectIdentity identity_of_file(const std::string& path) {
  if (!open_regular_file(path)) fail_errno(path);
  const auto file = symbols::ElfFile::open(path);
  if (!file) fail("{} is not an ELF file", path);
  if (file->type() == ET_REL && !file->is_kernel_module())
    fail("{} is not linked, and its debug information lacks addresses; give a linked binary", path);
  ObjectIdentity identity{.path = real_path(path), .build_id = file->build_id()};
  if (file->is_kernel_module()) identity.kind = ObjectIdentity::Kind::kModule;
  // A separate debug file is placed by the mapping of its code.
  for (const symbols::ElfSegment& segment : file->segments())
    if (segment.executable)
      identity.mapped_length = (segment.address % kPageSize + segment.memory_size + kPageSize - 1) /
                               kPageSize * kPageSize;
  return identity;
}

ObjectIdentity identity_of_running_kernel(symbols::Search& search) {
  utsname machine{};
  uname(&machine);
  search.os_release = machine.release;
  const std::string notes = read_regular_file("/sys/kernel/notes").value_or("");
  return {.kind = ObjectIdentity::Kind::kKernel,
          .path = "[kernel.kallsyms]",
          .build_id = symbols::find_build_id(ByteReader(as_bytes(notes)))};
}

// The binaries that ran most come first.
std::vector<const Object*> objects_by_cost(const profile::Profile& profile) {
  absl::flat_hash_map<const Object*, u64> samples;
  for (const profile::Stack& stack : profile.stacks)
    samples[profile.locations[stack.location()].object] += stack.weight().samples;
  std::vector<const Object*> objects;
  for (const Object* object : profile.objects)
    if (object->identity().kind != ObjectIdentity::Kind::kMemory) objects.push_back(object);
  std::ranges::stable_sort(objects, std::greater(),
                           [&](const Object* object) { return samples[object]; });
  return objects;
}

class ListCommand : public Command {
 public:
  void declare(OptionTable& options) override {
    options.text('x', "exec", "BINARY", "The program, library or kernel module to look in",
                 binary_);
    input_.declare_files(options);
    input_.declare_reading(options);
    input_.declare_sources(options, 's');
    options.text('e', "event", "NAME", "The recording's event to show (default: the first)",
                 event_);
    declare_line_numbers(options, "relative", [this](auto how) { style_.numbering = how; });
    display_.declare(options);
  }

  int run(Arguments operands) override {
    if (operands.size() != 1) fail("give one function or file to list, as in `list main`");
    list(operands[0], true);
    return 0;
  }

 protected:
  void list(std::string_view text, bool reads_recording_by_default) {
    spec_ = analysis::ListingSpec::parse(text);
    style_.appearance = display_.appearance();
    const bool names_binary = !binary_.empty() || !input_.request.search.vmlinux.empty();
    const bool has_recording =
        !input_.request.paths.empty() || (reads_recording_by_default && !names_binary);
    if (!has_recording && !event_.empty()) fail("--event needs a recording; give it with -i");
    with_threads(input_.threads, [&] { has_recording ? list_recorded() : list_binary(); });
  }

  std::string binary_;

 private:
  void list_binary() {
    symbols::Search search = input_.request.search;
    const std::string& path = binary_.empty() ? search.vmlinux : binary_;
    const Object object(0,
                        path.empty() ? identity_of_running_kernel(search) : identity_of_file(path),
                        search, nullptr);
    if (path.empty() && !object.debug_info())
      fail(
          "no vmlinux of the running kernel was found; give -k VMLINUX, -x BINARY or -i RECORDING");
    source::Finder finder(input_.sources());
    print(find({&object}, finder).second);
  }

  void list_recorded() {
    Progress progress;
    const profile::Profile profile = join_kinds_of_core(
        load(input_.chosen(), profile::need::kSource, diagnostics, progress), event_);
    const u32 event = chosen_events(profile, event_)[0];
    std::vector<const Object*> objects = objects_by_cost(profile);
    if (!binary_.empty()) keep_named_binary(objects);

    progress.begin("Searching");
    source::Finder finder(input_.sources());
    auto [object, listings] = find(objects, finder);
    for (analysis::Listing& listing : listings) add_costs(profile, event, *object, listing);
    style_.total_period = profile.totals[event].period;
    progress.finish();
    print(listings);
  }

  void keep_named_binary(std::vector<const Object*>& objects) const {
    const names::CodeFilter by_name{.objects = {binary_}};
    const auto file = symbols::ElfFile::open(binary_);
    const bool has_id = file && !file->build_id().empty();
    std::erase_if(objects, [&](const Object* object) {
      const symbols::ElfFile* recorded = has_id ? object->files().any() : nullptr;
      return recorded ? !recorded->build_id().matches(file->build_id())
                      : !by_name.covers_object(object);
    });
    if (objects.empty())
      fail("the recording has no binary {} {}", has_id ? "with the build id of" : "called",
           binary_);
  }

  std::pair<const Object*, std::vector<analysis::Listing>> find(
      const std::vector<const Object*>& objects, source::Finder& finder) const {
    for (const Object* object : objects)
      if (auto listings = find_listings(*object, spec_, finder); !listings.empty())
        return {object, std::move(listings)};
    std::string cause = why_not_listed(objects, spec_);
    for (const Object* object : objects) {
      const std::string problem =
          object->debug_info() ? object->debug_info_problem() : object->files().refusal;
      if (!problem.empty()) cause += fmt::format(" ({})", problem);
    }
    throw Error(cause);
  }

  void print(const std::vector<analysis::Listing>& listings) {
    const Pager pager(display_.wants_pager());

    TextBuffer out;
    for (const analysis::Listing& listing : listings) {
      const std::string problem = listing.file->problem();
      if (!problem.empty()) diagnostics.warn("{}", problem);
      text::print_listing(listing, style_, out);
      out.flush();
    }
  }

  InputOptions input_;
  DisplayOptions display_;
  std::string event_;
  analysis::ListingSpec spec_;
  text::ListingStyle style_;
};

class ProbeCommand final : public ListCommand {
 public:
  void declare(OptionTable& options) override {
    options.value('L', "line", "SPEC", "List FUNC[@FILE][:N[-M|+K]] or FILE[:N[-M|+K]]",
                  [this](std::string_view text) { spec_text_ = text; });
    options.text('m', "module", "FILE", "The same as -x, for a kernel module's file", binary_);
    ListCommand::declare(options);
    options.unsupported(
        "a:add d:del D:definition F:funcs l:list n:dry-run q:quiet V:vars v:verbose "
        "bootconfig cache demangle-kernel externs filter max-probes no-inlines range target-ns");
  }

  int run(Arguments operands) override {
    if (!spec_text_ || !operands.empty())
      throw Unsupported("probe only lists source, with -L SPEC; it sets no probes");
    list(*spec_text_, false);
    return 0;
  }

 private:
  std::optional<std::string> spec_text_;
};

}  // namespace

extern const CommandInfo kListCommand = {
    "list", "Show a function's source, numbering the lines that have code",
    "FUNC[@FILE][:N[-M|+K]] | FILE[:N[-M|+K]]",
    "backtrail list main\n"
    "backtrail list -x ./program 'parse:3+10'\n"
    "backtrail list -k vmlinux --source ~/linux mempolicy.c:1629-1650",
    make_command<ListCommand>};

extern const CommandInfo kProbeCommand = {
    "probe", "The same, in perf's spelling: probe -L", "",
    "backtrail probe -k vmlinux -L get_vma_policy --line-numbers=both", make_command<ProbeCommand>};

}  // namespace bt::cli
