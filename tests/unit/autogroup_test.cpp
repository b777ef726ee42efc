#include "record/stacks/autogroup.h"

#include <gtest/gtest.h>

namespace bt::record {
namespace {

TEST(Autogroup, Version1GoesByTheLineOfTheCpuController) {
  EXPECT_TRUE(is_in_root_cpu_cgroup("3:cpuset:/a\n2:cpu,cpuacct:/\n0::/b\n", std::nullopt));
  EXPECT_FALSE(is_in_root_cpu_cgroup("3:cpuset:/\n2:cpu,cpuacct:/docker\n0::/\n", std::nullopt));
  EXPECT_FALSE(is_in_root_cpu_cgroup("1:cpu:/a:/\n", std::nullopt));
}

TEST(Autogroup, Version2GoesByWhatTheRootHandsDown) {
  EXPECT_TRUE(is_in_root_cpu_cgroup("0::/user.slice\n", "cpuset memory pids\n"));
  EXPECT_TRUE(is_in_root_cpu_cgroup("0::/\n", "cpu memory\n"));
  EXPECT_FALSE(is_in_root_cpu_cgroup("0::/user.slice\n", "memory cpu\n"));
}

TEST(Autogroup, WhatIsNotKnownCountsAsOverridden) {
  EXPECT_FALSE(is_in_root_cpu_cgroup("0::/user.slice\n", std::nullopt));
  EXPECT_FALSE(is_in_root_cpu_cgroup("", std::nullopt));
}

}  // namespace
}  // namespace bt::record
