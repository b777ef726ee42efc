#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/doctor/diagnose.h"
#include "analysis/packing/pack.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/path.h"
#include "cli/command.h"
#include "cli/input_options.h"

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

bool holds_trace(const stream::Recording& recording) {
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
    input_.declare_files(options);
    input_.declare_reading(options);
    input_.declare_sources(options);
    options.text('o', "output", "FILE",
                 "The archive, or - (default: the recording's name and .tar.zst)", output_);
    options.flag(0, "sources", "Pack source files too (the default)", with_sources_);
    options.flag('v', "verbose", "List each file that is packed", verbose_);
    options.unsupported("all unpack exclude-buildids");
  }

  int run(Arguments operands) override {
    input_.request.paths.insert(input_.request.paths.end(), operands.begin(), operands.end());
    with_threads(input_.threads, [this] { pack(); });
    return 0;
  }

 private:
  void pack() {
    std::string path = input_.only_path();
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    const std::string target =
        !output_.empty() ? output_ : (path == "-" ? "perf.data" : path) + ".tar.zst";
    if (is_same_file(path, target)) fail("{} is the recording itself", target);
    WholeFile out(target, WholeFile::Readers::kOwner);
    if (out.is_terminal()) fail("an archive is not for a terminal; give a file with -o");

    Progress progress;
    const FileDescriptor stored = store_if_piped(path);
    profile::Request request = input_.request;
    request.paths = {stored ? fmt::format("/proc/self/fd/{}", stored.get()) : path};
    const auto needs_of = [&](const stream::Recording& recording) {
      using namespace profile::need;
      if (recording.reader().files().empty()) fail("{} is not a file", path);
      return kChains | kGarbage | kTransfers | kSource;
    };
    const profile::Profile profile =
        load(request, profile::TraceView::kInstructions, needs_of, diagnostics, progress);
    const stream::Recording& recording = profile.recording();

    source::Finder finder(input_.sources());
    const packing::Contents contents =
        packing::gather(profile, holds_trace(recording), with_sources_ ? &finder : nullptr);

    progress.begin("Writing " + target);
    archive::Writer writer(out, recording.header().modified);
    packing::write(contents, writer, progress);
    out.commit();
    progress.finish();

    for (const auto* group : {&contents.recording, &contents.objects, &contents.sources})
      for (const packing::Contents::File& file : *group)
        if (verbose_) diagnostics.note("{} from {}", file.name, file.origin);
    diagnostics.note("wrote {} ({:.1f} MB): the recording, {} with code or symbols, and {}{}",
                     target, static_cast<double>(writer.written()) / 1e6,
                     counted(contents.objects.size(), "file"),
                     counted(contents.sources.size(), "source file"),
                     contents.missing_sources
                         ? fmt::format(" ({} more missing or changed)", contents.missing_sources)
                         : "");

    doctor::warn_of_unknowns(profile, diagnostics);
  }

  InputOptions input_;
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
