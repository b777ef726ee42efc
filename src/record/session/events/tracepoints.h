#pragma once

#include "formats/perfdata/writer.h"

// The kernel's tracepoints, as tracefs describes them. These throw Error if it cannot be read.
namespace bt::record {

struct Tracepoint {
  std::string name;  // SYSTEM:NAME
  u64 id;
};

// Both parts may hold the wildcards of a shell.
std::vector<Tracepoint> find_tracepoints(std::string_view system, std::string_view name);

// The TRACING_DATA feature, by which a reader prints the fields of those among `events`.
perfdata::ByteWriter describe_tracepoints(std::span<const perfdata::EventToWrite> events);

}  // namespace bt::record
