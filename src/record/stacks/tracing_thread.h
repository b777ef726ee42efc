#pragma once

#include <atomic>
#include <exception>
#include <thread>

#include "record/stacks/sampler.h"

namespace bt::record {

// The thread that traces the target and fills the queue.
class TracingThread {
 public:
  // Returns once the target is traced, or throws why it cannot be. `make_sampler` runs on the new
  // thread.
  TracingThread(Target& target, u64 period_ns,
                const std::function<std::unique_ptr<Sampler>()>& make_sampler);
  ~TracingThread();

  // Readable once the thread has ended by itself.
  int fd() const { return ended_signal_.get(); }
  bool has_ended() const { return ended_; }
  // Returns once it has taken effect.
  void set_sampling(bool on);
  // Lets the target go. Throws what ended the thread early, if anything did.
  void stop();

 private:
  void wake();
  void join();

  FileDescriptor ended_signal_;
  std::atomic<bool> should_sample_ = true;
  std::atomic<bool> is_sampling_ = true;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> ended_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace bt::record
