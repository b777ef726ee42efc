#pragma once

#include "record/stat/stat.h"

// The three layouts of `perf stat`.
namespace bt::cli {

struct StatStyle {
  std::string subject;    // completes "Performance counter stats for"
  std::string separator;  // for -x
  bool json = false;
  bool groups_digits = true;  // as the locale does
  bool shows_rates = false;

  bool is_for_people() const { return !json && separator.empty(); }
};

std::string stat_text(const record::StatResult& result, const StatStyle& style);

}  // namespace bt::cli
