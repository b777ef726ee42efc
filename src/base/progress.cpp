#include "base/progress.h"

#include <unistd.h>

#include <cstdio>

#include "base/text.h"

namespace bt {
namespace {

std::mutex aside_mutex;
std::string aside;

}  // namespace

void Progress::set_aside(std::string text) {
  const std::scoped_lock lock(aside_mutex);
  aside = std::move(text);
}

Progress::Progress(bool wanted) {
  if (wanted && isatty(STDERR_FILENO)) painter_ = std::thread([this] { draw_until_finished(); });
}

void Progress::begin(std::string activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = std::move(activity);
  set(0);
}

void Progress::finish() {
  {
    const std::scoped_lock lock(mutex_);
    finished_ = true;
  }
  finishing_.notify_one();
  if (painter_.joinable()) painter_.join();
}

std::string Progress::describe() const {
  const std::scoped_lock lock(mutex_, aside_mutex);
  if (!aside.empty()) return printable(activity_ + ": " + aside);
  const int percent = static_cast<int>(100 * fraction_.load(std::memory_order_relaxed));
  return printable(activity_) + (percent > 0 ? ": " + std::to_string(percent) + "%" : "...");
}

void Progress::draw_until_finished() {
  const auto finishes_within = [this](int milliseconds) {
    std::unique_lock lock(mutex_);
    return finishing_.wait_for(lock, std::chrono::milliseconds(milliseconds),
                               [this] { return finished_; });
  };
  if (finishes_within(1000)) return;
  do {
    std::fprintf(stderr, "\r%s\x1b[K", describe().c_str());
  } while (!finishes_within(100));
  std::fputs("\r\x1b[K", stderr);
}

}  // namespace bt
