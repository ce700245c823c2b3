#include "kernels/threads.h"

#include <chrono>
#include <utility>

#include "hwy/cache_control.h"

namespace opdiff::kernels {
namespace {

// Long enough to span the gap between two kernels of a graph. Waking a thread takes about as long.
constexpr std::chrono::microseconds kPollTime(100);

// Polls, and then sleeps. Polling offers the core to any other thread that wants it: a worker that
// gives way while idle is seldom preempted in a task, where the caller would have to wait for it.
void AwaitChange(const std::atomic<int32_t>& value, int32_t old) {
  const auto end = std::chrono::steady_clock::now() + kPollTime;
  do {
    for (int i = 0; i < 64; ++i) {
      if (value.load() != old) return;
      hwy::Pause();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < end);
  value.wait(old);
}

}  // namespace

Threads::~Threads() {
  stopping_ = true;
  ++round_;
  round_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

bool Threads::TryRun(int32_t tasks, absl::FunctionRef<void(int64_t)> task) {
  if (tasks < 1) return true;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  while (std::ssize(workers_) + 1 < count_) workers_.emplace_back(&Threads::Work, this);
  task_ = &task;
  unfinished_ = tasks;
  unclaimed_ = tasks - 1;
  ++round_;
  round_.notify_all();
  Run(0);
  RunUnclaimed();
  for (int32_t left = unfinished_; left > 0; left = unfinished_) AwaitChange(unfinished_, left);
  if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
  return true;
}

void Threads::Run(int32_t index) {
  try {
    (*task_)(index);
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
  if (--unfinished_ == 0) unfinished_.notify_one();
}

void Threads::Work() {
  for (int32_t seen = round_; !stopping_; seen = round_) {
    RunUnclaimed();
    AwaitChange(round_, seen);
  }
}

void Threads::RunUnclaimed() {
  for (int32_t index = unclaimed_; index > 0;) {
    if (!unclaimed_.compare_exchange_weak(index, index - 1)) continue;
    Run(index);
    index = unclaimed_;
  }
}

}  // namespace opdiff::kernels
