#include <set>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/text_buffer.h"
#include "binary/symbols/object.h"
#include "binary/symbols/symbol_lists.h"
#include "cli/command.h"
#include "cli/input_options.h"

namespace bt::cli {
namespace {

// Paths with their build ids, in the order of printing.
using Listing = std::set<std::pair<std::string, std::string>>;

void add_objects_with_hits(stream::Recording& recording, Listing& listing,
                           Diagnostics& diagnostics) {
  Progress progress;
  const profile::Samples samples = profile::collect(recording, {profile::need::kChains}, progress);
  std::set<const symbols::Object*> hit;
  for (const profile::Location& location : samples.locations)
    if (location.object &&
        location.object->identity().kind != symbols::ObjectIdentity::Kind::kMemory)
      hit.insert(location.object);
  for (const symbols::Object* object : hit)
    listing.emplace(object->identity().path, object->build_id().hex());
  progress.finish();
  profile::warn_of_losses(recording, diagnostics);
}

class BuildidListCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    input_.declare_files(options);
    options.flag('H', "with-hits", "Only the binaries that have samples", with_hits_);
    options.flag('k', "kernel", "Print the running kernel's build id instead", kernel_);
    options.unsupported("m:kernel-maps v:verbose");
  }

  int run(Arguments) override {
    const std::string path = input_.only_path();
    TextBuffer out;
    if (kernel_)
      print_alone(symbols::running_kernel_build_id(), "the running kernel", out);
    else if (const auto binary = symbols::ElfFile::open(path))
      print_alone(binary->build_id(), path, out);
    else
      with_threads(0, [&] { print_recorded(path, out); });
    out.flush();
    return 0;
  }

 private:
  static void print_alone(const BuildId& id, std::string_view owner, TextBuffer& out) {
    if (id.empty()) fail("{} has no build id", owner);
    out << id.hex() << '\n';
  }

  void print_recorded(const std::string& path, TextBuffer& out) {
    stream::Recording recording(path, {}, {}, diagnostics);
    Listing listing;
    // Without a list in the header, the ids are spread over the records.
    if (with_hits_ || recording.header().piped ||
        !recording.header().features.contains(perfdata::Feature::kBuildId))
      add_objects_with_hits(recording, listing, diagnostics);
    else
      for (const perfdata::BuildIdEntry& entry : recording.header().build_ids)
        listing.emplace(entry.path, entry.id.hex());
    for (const auto& [name, id] : listing) out.padded(id, -40) << ' ' << printable(name) << '\n';
  }

  InputOptions input_;
  bool with_hits_ = false;
  bool kernel_ = false;
};

}  // namespace

extern const CommandInfo kBuildidListCommand = {"buildid-list",
                                                "List the build ids of a recording's binaries", "",
                                                "backtrail buildid-list\n"
                                                "backtrail buildid-list -i /usr/bin/gzip",
                                                make_command<BuildidListCommand>};

}  // namespace bt::cli
