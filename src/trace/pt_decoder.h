#pragma once

#include "trace/block_cache.h"
#include "trace/pt_segments.h"

namespace bt::trace {

// Appends the branches of one segment. libipt answers which way each branch went; the
// code is walked here, a cached block at a time. After a gap, it goes on at the next known address.
void decode_segment(const PtSegments& trace, const PtSegment& segment, BlockCache& blocks,
                    Path& path);

}  // namespace bt::trace
