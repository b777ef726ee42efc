#include "trace/recording.h"

#include "base/error.h"
#include "perfdata/time_order.h"

namespace bt::trace {

Recording::Recording(const std::string& path, symbols::Search search)
    : reader_(path), machine_(reader_.header(), std::move(search)),
      trace_(Trace::of_bts(reader_.header(), machine_)) {
  perfdata::TimeOrder order(reader_);
  for (perfdata::RecordBatch batch; order.next(batch);) {
    for (const perfdata::Record& record : batch.records) {
        machine_.apply(record);
        if (!trace_ && record.type() == perfdata::RecordType::kAuxtraceInfo)
          trace_ = Trace::of_intel_pt(reader_.header(), record, machine_);
        if (trace_) trace_->note(record, batch.chunks);
    }
  }
  if (!trace_) fail("no trace");
}

}  // namespace bt::trace
