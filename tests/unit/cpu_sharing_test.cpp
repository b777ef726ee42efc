#include "record/stacks/cpu_sharing.h"

#include <gtest/gtest.h>
#include <unistd.h>

namespace bt::record {
namespace {

using std::chrono::milliseconds;

int allowed_cpus() {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 0;
}

// The test's thread is both the tracer and the thread that it follows.
class CpuSharingTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!sharing_.is_possible()) GTEST_SKIP() << "it takes two CPUs and CAP_SYS_NICE";
    sample(10, milliseconds(1));
    ASSERT_TRUE(is_sharing());
  }

  void sample(int count, milliseconds gap, pid_t thread = gettid()) {
    while (count-- > 0) sharing_.follow(thread, now_ += gap);
  }
  static bool is_sharing() { return sched_getscheduler(0) == SCHED_IDLE && allowed_cpus() == 1; }
  bool is_as_before() const {
    return sched_getscheduler(0) == SCHED_OTHER && allowed_cpus() == cpus_;
  }

  int cpus_ = allowed_cpus();
  CpuSharing sharing_{milliseconds(1)};
  CpuSharing::Clock::time_point now_;
};

TEST_F(CpuSharingTest, EndsWhenASampleIsLateAndWaitsForSteadyOnes) {
  sample(1, milliseconds(8));
  EXPECT_TRUE(is_as_before());
  sample(2, milliseconds(1));
  EXPECT_TRUE(is_as_before());
  sample(8, milliseconds(1));
  EXPECT_TRUE(is_sharing());
}

TEST_F(CpuSharingTest, EndsWhenAnotherProgramTakesHalfOfTheCpu) {
  sample(50, milliseconds(2));
  EXPECT_TRUE(is_as_before());
}

TEST_F(CpuSharingTest, EndsWhenAnotherThreadIsSampled) {
  sample(1, milliseconds(1), getppid());
  EXPECT_TRUE(is_as_before());
}

}  // namespace
}  // namespace bt::record
