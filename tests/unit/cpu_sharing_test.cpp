#include "record/stacks/cpu_sharing.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <future>
#include <latch>
#include <thread>

namespace bt::record {
namespace {

using std::chrono::milliseconds;

cpu_set_t own_cpus() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  return set;
}

// Sleeps for as long as it lives, as the thread to follow.
class Sleeper {
 public:
  Sleeper() = default;
  Sleeper(const Sleeper&) = delete;
  ~Sleeper() {
    end_.count_down();
    thread_.join();
  }
  pid_t id() const { return id_; }

 private:
  std::promise<pid_t> started_;
  std::latch end_{1};
  std::thread thread_{[this] {
    started_.set_value(gettid());
    end_.wait();
  }};
  pid_t id_ = started_.get_future().get();
};

class CpuSharingTest : public testing::Test {
 protected:
  void SetUp() override {
    if (CPU_COUNT(&cpus_) < 2) GTEST_SKIP() << "it takes two CPUs";
    while (!CPU_ISSET(first_, &cpus_)) ++first_;
    second_ = first_ + 1;
    while (!CPU_ISSET(second_, &cpus_)) ++second_;
  }

  // On a thread of its own, whose policy may stay changed.
  void as_tracer(int policy, const std::function<void()>& test) {
    std::thread([&] {
      ASSERT_TRUE(set_own_policy(policy));
      sharing_.emplace(milliseconds(1));
      test();
      sharing_.reset();
    }).join();
  }
  void sample(int count, milliseconds gap = milliseconds(1)) {
    while (count-- > 0) sharing_->note_sample(busy_.id(), second_, now_ += gap);
  }
  void sample_other() { sharing_->note_sample(getppid(), first_, now_); }
  static bool is_only_on(u32 cpu) {
    const cpu_set_t set = own_cpus();
    return CPU_COUNT(&set) == 1 && CPU_ISSET(cpu, &set);
  }
  bool is_free() const {
    const cpu_set_t set = own_cpus();
    return CPU_EQUAL(&set, &cpus_);
  }

  cpu_set_t cpus_ = own_cpus();
  u32 first_ = 0;
  u32 second_ = 0;
  Sleeper busy_;
  std::optional<CpuSharing> sharing_;
  CpuSharing::Clock::time_point now_;
};

TEST_F(CpuSharingTest, AnIdleTracerFollowsAtAnyPace) {
  as_tracer(SCHED_IDLE, [&] {
    sample(3, milliseconds(50));
    EXPECT_TRUE(is_only_on(second_));
    sharing_->note_sample(busy_.id(), first_, now_);
    EXPECT_TRUE(is_only_on(first_));
    sharing_->note_event(busy_.id(), true);
    EXPECT_TRUE(is_free());
  });
}

TEST_F(CpuSharingTest, ABurstOfOtherReportsIsBorneButNotAStream) {
  as_tracer(SCHED_IDLE, [&] {
    sample(30);
    for (int i = 0; i < 10; ++i) sharing_->note_event(getppid(), false);
    EXPECT_TRUE(is_only_on(second_));
    for (int i = 0; i < 10; ++i) sharing_->note_event(getppid(), false);
    EXPECT_TRUE(is_free());
  });
}

TEST_F(CpuSharingTest, EndsForGoodWhenTwoThreadsAreBusy) {
  as_tracer(SCHED_IDLE, [&] {
    sample(30);
    for (int i = 0; i < 30; ++i) {
      sample_other();
      sample(1);
      EXPECT_TRUE(i < 4 || is_free());
    }
  });
}

TEST_F(CpuSharingTest, ACpuThatCannotExistIsIgnored) {
  as_tracer(SCHED_IDLE, [&] {
    sample(5);
    sharing_->note_sample(busy_.id(), ~u32{0}, now_);
    EXPECT_TRUE(is_free());
  });
}

TEST_F(CpuSharingTest, AThreadWithOneCpuIsJoinedAtNormalPriority) {
  cpu_set_t only{};
  CPU_SET(second_, &only);
  ASSERT_EQ(sched_setaffinity(busy_.id(), sizeof only, &only), 0);
  as_tracer(SCHED_OTHER, [&] {
    sample(30);
    EXPECT_TRUE(is_only_on(second_));
    EXPECT_EQ(sched_getscheduler(0), SCHED_OTHER);
  });
}

TEST_F(CpuSharingTest, LooksUpACpuThatIsNotGiven) {
  as_tracer(SCHED_IDLE, [&] {
    for (const u32 cpu : {second_, first_}) {
      cpu_set_t only{};
      CPU_SET(cpu, &only);
      ASSERT_EQ(sched_setaffinity(0, sizeof only, &only), 0);
      for (int i = 0; i < 3; ++i) sharing_->note_sample(gettid(), std::nullopt, now_);
      EXPECT_TRUE(sharing_->is_active() && is_only_on(cpu));
    }
  });
}

class CpuSharingWithPrivilege : public CpuSharingTest {
 protected:
  void SetUp() override {
    CpuSharingTest::SetUp();
    if (!can_return_from_idle()) GTEST_SKIP() << "it takes CAP_SYS_NICE";
  }

  void while_sharing(const std::function<void()>& test) {
    as_tracer(SCHED_OTHER, [&] {
      sample(10);
      ASSERT_TRUE(is_sharing());
      test();
    });
  }
  bool is_sharing() const { return sched_getscheduler(0) == SCHED_IDLE && is_only_on(second_); }
  bool is_as_before() const { return sched_getscheduler(0) == SCHED_OTHER && is_free(); }
};

TEST_F(CpuSharingWithPrivilege, EndsWhenASampleIsLateAndWaitsForSteadyOnes) {
  while_sharing([&] {
    sample(1, milliseconds(8));
    EXPECT_TRUE(is_as_before());
    sample(2);
    EXPECT_TRUE(is_as_before());
    sample(8);
    EXPECT_TRUE(is_sharing());
  });
}

TEST_F(CpuSharingWithPrivilege, EndsWhenAnotherProgramTakesHalfOfTheCpu) {
  while_sharing([&] {
    sample(50, milliseconds(2));
    EXPECT_TRUE(is_as_before());
  });
}

TEST_F(CpuSharingWithPrivilege, EndsWhenAnotherThreadIsSampled) {
  while_sharing([&] {
    sample_other();
    EXPECT_TRUE(is_as_before());
  });
}

}  // namespace
}  // namespace bt::record
