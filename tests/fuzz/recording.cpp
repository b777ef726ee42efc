#include "profile/recording.h"

#include <sys/mman.h>

#include "base/error.h"
#include "base/parallel.h"
#include "doctor/diagnose.h"
#include "output/header_text.h"
#include "profile/collect.h"
#include "profile/resolved_places.h"
#include "profile/symbolize.h"
#include "targets.h"

namespace bt::fuzz {
namespace {

void read_cached_places(Bytes input) try {
  profile::ResolvedPlaces(input).serialize();
} catch (const Error&) {
  return;
}

}  // namespace

void recording(Bytes input) {
  read_cached_places(input);
  const FileDescriptor file(memfd_create("recording", MFD_CLOEXEC));
  if (!write_all(file.get(), input)) fail_errno("memfd");
  with_threads(1, [&] {
    try {
      Progress progress(false);
      profile::Recording read(fmt::format("/proc/self/fd/{}", file.get()),
                              {.symfs = "/nonexistent"});
      TextBuffer header;
      output::print_header(read.header(), header);
      profile::CollectOptions options;
      options.call_chains = options.transfers = options.comm = true;
      options.branch_histories = options.stream.stitch_call_stacks = input.size() % 2;
      profile::Profile profile = profile::collect(read, options, progress);
      profile::symbolize(profile, {}, progress);
      doctor::diagnose(profile);
    } catch (const Error&) {
      return;
    }
  });
}

}  // namespace bt::fuzz
