#pragma once

#include "perfdata/reader.h"
#include "trace/trace.h"

namespace bt::trace {

class Recording {
 public:
  Recording(const std::string& path, symbols::Search search);
  Trace& trace() { return *trace_; }

 private:
  perfdata::Reader reader_;
  process::Machine machine_;
  std::unique_ptr<Trace> trace_;
};

}  // namespace bt::trace
