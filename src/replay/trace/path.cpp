#include "replay/trace/path.h"

namespace bt::trace {

std::string_view Gap::message() const {
  switch (code) {
    case Code::kBadPacket:
      return "Bad packet";
    case Code::kNoCode:
      return "Failed to get instruction";
    case Code::kMismatch:
      return "Trace doesn't match instruction";
    case Code::kOverflow:
      return "Overflow packet";
    case Code::kLost:
      return "Lost trace data";
    case Code::kEndlessLoop:
      return "Never-ending loop";
  }
  return {};
}

}  // namespace bt::trace
