#include "base/error.h"
#include "replay/trace/segments.h"

namespace bt::trace {

std::unique_ptr<Segments> make_pt_segments(const perfdata::Header&, BufferSettings) {
  fail("Backtrail was built without libipt, so it cannot decode this trace; --no-itrace skips it");
}

}  // namespace bt::trace
