#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/types.h"

// The only door to the thread library, whose headers are slow to compile.
namespace bt {

// Runs `body` with `threads` threads for the functions below; 0 means one per core.
void with_threads(unsigned threads, const std::function<void()>& body);

unsigned thread_count();
// Below thread_count(), and distinct among the threads that run at one time.
unsigned thread_index();

// Calls `body` for each index below `count`, in any order. Lower indices start first.
void parallel_for(size_t count, const std::function<void(size_t)>& body);
// Calls `body(begin, end)` for runs of at most `grain` indices.
void parallel_ranges(size_t count, size_t grain, const std::function<void(size_t, size_t)>& body);

// How many slots run_pipeline keeps in flight.
size_t pipeline_slots();
// `produce` fills a slot, serially, until it returns false. `transform` runs on several slots at
// once. `consume` takes them serially, in the order of their making.
void run_pipeline(const std::function<bool(size_t slot)>& produce,
                  const std::function<void(size_t slot)>& transform,
                  const std::function<void(size_t slot)>& consume);

// Tasks that idle threads pick up. They must not throw; the destructor waits for them.
class BackgroundTasks {
 public:
  BackgroundTasks();
  ~BackgroundTasks();
  void start(std::function<void()> task);

 private:
  struct Group;
  std::unique_ptr<Group> group_;
};

// One T for each thread that asks for it.
template <class T>
class PerThread {
 public:
  // The arguments construct the T on a thread's first call.
  template <class... Args>
  T& local(Args&&... args) {
    std::unique_ptr<T>& slot = slots_[thread_index()];
    if (!slot) slot = std::make_unique<T>(std::forward<Args>(args)...);
    return *slot;
  }

  // Once the threads are done.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (const std::unique_ptr<T>& slot : slots_)
      if (slot) visit(*slot);
  }

 private:
  std::vector<std::unique_ptr<T>> slots_{thread_count()};
};

}  // namespace bt
