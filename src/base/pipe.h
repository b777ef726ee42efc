#pragma once

#include <utility>

#include "base/file.h"

namespace bt {

// The reading end and the writing end, both closed by exec. Throws Error.
std::pair<FileDescriptor, FileDescriptor> make_pipe(int flags = 0);

}  // namespace bt
