#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/parallel.h"
#include "base/path.h"
#include "cli/command.h"
#include "cli/input_options.h"
#include "cli/source_options.h"
#include "cli/warnings.h"
#include "packing/pack.h"
#include "profile/collect.h"
#include "profile/symbolize.h"

namespace bt::cli {
namespace {

// A recording is read twice here, so one from a pipe is stored first. Invalid for any other.
FileDescriptor store_if_piped(const std::string& path) {
  struct stat status {};
  if ((path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0 ||
      !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
    return FileDescriptor();
  const FileDescriptor pipe(path == "-" ? dup(STDIN_FILENO)
                                        : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  FileDescriptor copy = create_unnamed_file();
  std::vector<u8> buffer(1 << 20);
  while (const ssize_t count = read(pipe.get(), buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) fail_errno(path);
    if (count > 0 && !write_all(copy.get(), Bytes(buffer).first(count)))
      fail_errno("a temporary file");
  }
  return copy;
}

bool holds_trace(const profile::Recording& recording) {
  return recording.reader()
             .statistics()
             .records[static_cast<u8>(perfdata::RecordType::kAuxtrace)] ||
         std::ranges::any_of(recording.header().events, [](const perfdata::Event& event) {
           return event.attr.is_branch_trace();
         });
}

class ArchiveCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    input_.declare(options);
    source_options_.declare(options);
    options.text('o', "output", "FILE",
                 "The archive, or - (default: the recording's name and .tar.zst)", output_);
    options.flag(0, "sources", "Pack source files too (the default)", with_sources_);
    options.flag('v', "verbose", "List each file that is packed", verbose_);
    options.unsupported("all unpack exclude-buildids");
  }

  int run(Arguments operands) override {
    if (operands.size() + !input_.path.empty() > 1) fail("archive takes one recording");
    if (!operands.empty()) input_.path = operands[0];
    with_threads(input_.threads, [this] { pack(); });
    return 0;
  }

 private:
  void pack() const {
    std::string path = input_.chosen_path();
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    const std::string target =
        !output_.empty() ? output_ : (path == "-" ? "perf.data" : path) + ".tar.zst";
    if (is_same_file(path, target)) fail("{} is the recording itself", target);
    WholeFile out(target);
    if (out.is_terminal()) fail("an archive is not for a terminal; give a file with -o");

    Progress progress;
    const FileDescriptor stored = store_if_piped(path);
    profile::Recording recording(stored ? fmt::format("/proc/self/fd/{}", stored.get()) : path,
                                 input_.search);
    if (recording.reader().files().empty()) fail("{} is not a file", path);
    profile::CollectOptions options;
    options.call_chains = options.transfers = options.prepares_debug_info = true;
    options.folds_garbage = false;
    profile::Profile profile = profile::collect(recording, options, progress);
    profile::symbolize(profile, {}, progress);
    source::Finder finder(source_options_.search(input_.search.symfs));
    const packing::Contents contents =
        packing::gather(profile, holds_trace(recording), with_sources_ ? &finder : nullptr);

    progress.begin("Writing " + target);
    archive::Writer writer(out, recording.header().modified);
    packing::write(contents, writer, progress);
    out.commit();
    progress.finish();

    for (const auto* group : {&contents.recording, &contents.objects, &contents.sources})
      for (const packing::Contents::File& file : *group)
        if (verbose_) print_diagnostic(fmt::format("{} from {}", file.name, file.origin));
    print_diagnostic(fmt::format(
        "wrote {} ({:.1f} MB): the recording, {} with code or symbols, and {}{}", target,
        static_cast<double>(writer.written()) / 1e6, counted(contents.objects.size(), "file"),
        counted(contents.sources.size(), "source file"),
        contents.missing_sources
            ? fmt::format(" ({} more missing or changed)", contents.missing_sources)
            : ""));
    warn_of_losses(recording);
    warn_of_unknowns(profile);
  }

  InputOptions input_;
  SourceOptions source_options_;
  std::string output_;
  bool with_sources_ = true;
  bool verbose_ = false;
};

}  // namespace

extern const CommandInfo kArchiveCommand = {
    "archive", "Pack a recording with its binaries, debug files and sources", "[RECORDING]",
    "backtrail archive\n"
    "backtrail archive --no-sources -o bug.tar.zst\n"
    "backtrail report -i perf.data.tar.zst",
    make_command<ArchiveCommand>};

}  // namespace bt::cli
