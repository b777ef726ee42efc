#pragma once

#include <string>

#include "base/build_id.h"

// Files from the servers in DEBUGINFOD_URLS. Without that variable nothing here does anything.
// Any thread may call these. They block while they download, and show their progress.
namespace bt::symbols::debuginfod {

struct Download {
  std::string path;     // in the client's cache; empty if the file was not got
  std::string failure;  // why, for a user; empty if no server is configured
};

bool is_configured();

// `name` is for the progress line.
Download fetch_debug_file(const BuildId& id, std::string_view name);
Download fetch_binary(const BuildId& id, std::string_view name);
// `path` is the absolute one that the DWARF gives.
Download fetch_source(const BuildId& id, const std::string& path);

}  // namespace bt::symbols::debuginfod
