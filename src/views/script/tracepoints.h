#pragma once

#include <unordered_map>

#include "base/text_buffer.h"
#include "replay/stream/recording.h"

struct tep_event;
struct tep_handle;

namespace bt::script {

// Prints the payloads of tracepoints by the formats in the recording, through libtraceevent.
// Not for several threads at once.
class Tracepoints {
 public:
  // Formats that are damaged, or that come after damage, are left out.
  explicit Tracepoints(const perfdata::Header& header);
  Tracepoints(const Tracepoints&) = delete;
  ~Tracepoints();

  void print(const stream::Item& item, const perfdata::Sample& sample, TextBuffer& out);

 private:
  void read_tracing_data(Bytes data);
  void add_formats(ByteReader& in, const std::string& system);
  void add_strings(std::string_view list);
  static char* name_kernel_address(void* self, unsigned long long* address, char** module);

  tep_handle* handle_;
  std::unordered_map<u64, tep_event*> formats_;  // by the event's config
  std::vector<u8> payload_;
  // For name_kernel_address.
  const process::ThreadView* thread_ = nullptr;
  std::string kernel_name_;
};

}  // namespace bt::script
