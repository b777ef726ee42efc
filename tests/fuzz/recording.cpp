#include "replay/stream/recording.h"

#include <sys/mman.h>

#include "analysis/doctor/diagnose.h"
#include "base/error.h"
#include "base/parallel.h"
#include "profile/load.h"
#include "profile/symbolize/place_cache.h"
#include "targets.h"
#include "views/text/header_text.h"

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
      profile::Request request{{fmt::format("/proc/self/fd/{}", file.get())},
                               {.symfs = "/nonexistent"}};
      request.stitches_call_stacks = input.size() % 2;
      const auto needs_of = [&](const stream::Recording& read) {
        using namespace profile::need;
        TextBuffer header;
        text::print_header(read.header(), header);
        return kChains | kTransfers | kComm | kSource | (input.size() % 2 ? kHistories : 0);
      };
      Diagnostics diagnostics;
      doctor::diagnose(
          load(request, profile::TraceView::kInstructions, needs_of, diagnostics, progress));
    } catch (const Error&) {
      return;
    }
  });
}

}  // namespace bt::fuzz
