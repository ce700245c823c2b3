#include "kernels/threads.h"

#include <latch>
#include <new>

#include "gmock/gmock.h"

namespace opdiff::kernels {
namespace {

TEST(Threads, RunEachTaskOnceInEveryRound) {
  Threads threads(4);
  for (int round = 0; round < 2000; ++round) {
    std::vector<int> runs(round % 9);
    ASSERT_TRUE(threads.TryRun(std::ssize(runs), [&](int64_t task) { ++runs[task]; }));
    ASSERT_THAT(runs, testing::Each(1));
  }
}

TEST(Threads, WakeFromSleepToRunTasksSideBySide) {
  Threads threads(3);
  for (int round = 0; round < 3; ++round) {
    std::latch all(3);
    EXPECT_TRUE(threads.TryRun(3, [&](int64_t) { all.arrive_and_wait(); }));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST(Threads, ServeOneCallerAtATime) {
  Threads threads(2);
  bool served = true;
  threads.TryRun(
      1, [&](int64_t) { std::thread([&] { served = threads.TryRun(1, [](int64_t) {}); }).join(); });
  EXPECT_FALSE(served);
}

TEST(Threads, HandAnExceptionOfAnyTaskToTheCaller) {
  Threads threads(2);
  for (const int64_t failing : {0, 1}) {
    std::latch both(2);
    const auto task = [&](int64_t index) {
      both.arrive_and_wait();
      if (index == failing) throw std::bad_alloc();
    };
    EXPECT_THROW(threads.TryRun(2, task), std::bad_alloc);
  }
  EXPECT_TRUE(threads.TryRun(2, [](int64_t) {}));
}

}  // namespace
}  // namespace opdiff::kernels
