#include "base/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <atomic>

#ifdef BACKTRAIL_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace bt {
namespace {

// ThreadSanitizer cannot see into the thread library, so it is told of the order that the library
// promises: all that came before give() is done when a later take() of the same key returns.
#ifdef BACKTRAIL_TSAN
void give(const void* key) { __tsan_release(const_cast<void*>(key)); }
void take(const void* key) { __tsan_acquire(const_cast<void*>(key)); }
#else
void give(const void*) {}
void take(const void*) {}
#endif

// One task, which comes after `before` and before `after`. Tasks of one thread_index() never
// overlap.
class Ordered {
 public:
  Ordered(const void* before, const void* after) : after_(after) {
    take(before);
    take(own_index());
  }
  ~Ordered() {
    give(after_);
    give(own_index());
  }

 private:
  static const void* own_index() {
    static const char keys[1024] = {};
    return &keys[thread_index() % std::size(keys)];
  }

  const void* after_;
};

}  // namespace

void with_threads(unsigned threads, const std::function<void()>& body) {
  const int count = threads ? static_cast<int>(threads) : tbb::info::default_concurrency();
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, count);
  // The demanglers recurse, and keep their tables on the stack.
  const tbb::global_control stack(tbb::global_control::thread_stack_size, size_t{8} << 20);
  tbb::task_arena(count).execute(body);
}

unsigned thread_count() { return tbb::this_task_arena::max_concurrency(); }

unsigned thread_index() { return std::max(0, tbb::this_task_arena::current_thread_index()); }

void parallel_for(size_t count, const std::function<void(size_t)>& body) {
  std::atomic<size_t> next = 0;
  const char done = 0;
  give(&next);
  const auto work = [&] {
    const Ordered ordered(&next, &done);
    for (size_t index = next++; index < count; index = next++) body(index);
  };
  // Isolated, so that a caller who holds a lock never picks up a task that wants the same lock.
  tbb::this_task_arena::isolate([&] {
    tbb::task_group group;
    for (size_t i = 1; i < std::min<size_t>(count, thread_count()); ++i) group.run(work);
    group.run_and_wait(work);
  });
  take(&done);
}

void parallel_ranges(size_t count, size_t grain, const std::function<void(size_t, size_t)>& body) {
  parallel_for((count + grain - 1) / grain,
               [&](size_t run) { body(run * grain, std::min(count, (run + 1) * grain)); });
}

size_t pipeline_slots() { return size_t{3} * thread_count(); }

void run_pipeline(const std::function<bool(size_t)>& produce,
                  const std::function<void(size_t)>& transform,
                  const std::function<void(size_t)>& consume) {
  // Slots leave in order and at most `slots` are in flight, so the next one round is always free.
  const size_t slots = pipeline_slots();
  size_t made = 0;
  const std::vector<char> slot_keys(slots);
  const char consumed = 0;
  give(&made);
  const auto first = [&](tbb::flow_control& control) {
    const Ordered serial(&made, &made);
    const size_t slot = made++ % slots;
    const Ordered ordered(&slot_keys[slot], &slot_keys[slot]);
    if (!produce(slot)) control.stop();
    return slot;
  };
  const auto middle = [&](size_t slot) {
    const Ordered ordered(&slot_keys[slot], &slot_keys[slot]);
    transform(slot);
    return slot;
  };
  const auto last = [&](size_t slot) {
    const Ordered serial(&consumed, &consumed);
    const Ordered ordered(&slot_keys[slot], &slot_keys[slot]);
    consume(slot);
  };
  using tbb::filter_mode;
  tbb::parallel_pipeline(slots,
                         tbb::make_filter<void, size_t>(filter_mode::serial_in_order, first) &
                             tbb::make_filter<size_t, size_t>(filter_mode::parallel, middle) &
                             tbb::make_filter<size_t, void>(filter_mode::serial_in_order, last));
  take(&made);
  take(&consumed);
}

struct BackgroundTasks::Group : tbb::task_group {};

BackgroundTasks::BackgroundTasks() : group_(std::make_unique<Group>()) {}

BackgroundTasks::~BackgroundTasks() {
  group_->wait();
  take(this);
}

void BackgroundTasks::start(std::function<void()> task) {
  auto kept = std::make_shared<std::function<void()>>(std::move(task));
  give(kept.get());
  group_->run([this, kept] {
    const Ordered ordered(kept.get(), this);
    std::exchange(*kept, nullptr)();
  });
}

}  // namespace bt
