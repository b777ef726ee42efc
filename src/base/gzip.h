#pragma once

#include <string>

namespace bt {

std::string gzipped(std::string_view bytes);

}  // namespace bt
