#include "record/stacks/sample_forecast.h"

#include <gtest/gtest.h>

namespace bt::record {
namespace {

using std::chrono::microseconds;

class SampleForecastTest : public testing::Test {
 protected:
  // Returns how many of the samples came with a forecast.
  int sample(int count, microseconds gap) {
    int forecasts = 0;
    while (count-- > 0) {
      forecasts += forecast_.window().has_value();
      forecast_.note_report(now_ += gap);
      forecast_.note_resumption(now_ += microseconds(80));
    }
    return forecasts;
  }

  SampleForecast forecast_{microseconds(1000)};
  SampleForecast::Clock::time_point now_;
};

TEST_F(SampleForecastTest, SurroundsTheNextSampleOfASteadyThread) {
  sample(5, microseconds(1020));
  const auto window = forecast_.window();
  ASSERT_TRUE(window);
  EXPECT_LT(window->start, now_ + microseconds(1000));
  EXPECT_GT(window->end, now_ + microseconds(1020));
  EXPECT_LE(window->end - window->start, microseconds(200));
}

TEST_F(SampleForecastTest, OutlastsASkippedSample) {
  sample(20, microseconds(1020));
  EXPECT_EQ(sample(1, microseconds(2020)) + sample(5, microseconds(1020)), 6);
}

TEST_F(SampleForecastTest, EndsWhenTheThreadSharesItsCpuOrOthersAreBusy) {
  for (const microseconds gap : {microseconds(2000), microseconds(400)}) {
    sample(50, microseconds(1020));
    EXPECT_GT(sample(5, gap), 0);
    EXPECT_EQ(sample(50, gap), 0);
  }
}

TEST_F(SampleForecastTest, IsSpentByAnyReport) {
  sample(20, microseconds(1020));
  forecast_.note_report(now_ + microseconds(1000));
  EXPECT_FALSE(forecast_.window());
}

}  // namespace
}  // namespace bt::record
