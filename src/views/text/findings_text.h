#pragma once

#include "base/text_buffer.h"
#include "profile/finding.h"

namespace bt::text {

struct Diagnosis {
  std::string recording;
  u64 samples = 0;
  std::vector<profile::Finding> findings;
};

// Without `all`, findings that affect under 0.1% of the samples are only counted.
void print_text(const Diagnosis& diagnosis, bool all, TextBuffer& out);
void print_json(const Diagnosis& diagnosis, TextBuffer& out);

}  // namespace bt::text
