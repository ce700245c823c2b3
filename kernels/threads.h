// A thread pool that stays fast when other processes compete for its cores.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace opdiff::kernels {

// The caller runs every task that no other thread has begun, so it never waits for one to wake or
// to get a core. The threads start on first use. They serve one kernel at a time; any other kernel
// meanwhile runs on its caller's thread.
class Threads {
 public:
  // `count` includes the caller's thread.
  explicit Threads(int count) : count_(count) {}
  ~Threads();

  int count() const { return count_; }

  // Returns false, and runs nothing, if they are busy. The first exception of a task is thrown
  // here, once all have ended.
  bool TryRun(int32_t tasks, absl::FunctionRef<void(int64_t)> task);

 private:
  void Work();
  void RunUnclaimed();
  void Run(int32_t index);

  const int count_;
  std::mutex mutex_;
  std::vector<std::thread> workers_;
  std::atomic<bool> stopping_ = false;

  // Counts the calls of TryRun. Idle threads wait for it to change.
  alignas(64) std::atomic<int32_t> round_ = 0;
  std::atomic<int32_t> unclaimed_ = 0;
  std::atomic<int32_t> unfinished_ = 0;
  // Valid for a thread that has claimed a task, until it has finished it.
  const absl::FunctionRef<void(int64_t)>* task_ = nullptr;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace opdiff::kernels
