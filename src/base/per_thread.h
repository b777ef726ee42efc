#pragma once

#include <memory>
#include <vector>

#include "base/parallel.h"

namespace bt {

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
