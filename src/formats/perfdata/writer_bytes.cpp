#include "formats/perfdata/writer_bytes.h"

#include <limits>

#include "base/error.h"

namespace bt::perfdata {

void ByteWriter::end_record() {
  const size_t length = size() - record_start_;
  if (length > std::numeric_limits<u16>::max())
    fail("a record of {} bytes is too large for perf.data", length);
  put_at<u16>(record_start_ + 6, length);
}

}  // namespace bt::perfdata
