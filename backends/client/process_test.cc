#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>
#include <tuple>

#include "absl/time/clock.h"
#include "backends/testing/faulty.h"
#include "gmock/gmock.h"

namespace opdiff {
namespace {

using enum Outcome::Kind;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::unique_ptr<Backend> Faulty(const BackendOptions& options = {},
                                const std::string& command = "exec " + FaultyWorker()) {
  return MakeBackend("faulty:x=exec:" + command, options).value();
}

Outcome RunOne(Backend& backend, const std::string& fault) {
  return backend.Run(CasesWith({fault}), {})[0];
}

pid_t PidOf(Backend& backend) { return RunOne(backend, "pid").outputs.at(0).Ints()[0]; }

// A zombie has no program.
bool Ends(pid_t pid) {
  for (int i = 0; i < 30'000; ++i) {
    std::error_code gone;
    std::ignore = std::filesystem::read_symlink(absl::StrCat("/proc/", pid, "/exe"), gone);
    if (gone) return true;
    absl::SleepFor(absl::Milliseconds(1));
  }
  return false;
}

TEST(Process, DescribesItself) {
  const BackendInfo info = Faulty()->info();
  EXPECT_EQ(info.name, "faulty:x");
  EXPECT_EQ(info.family, "faulty");
  EXPECT_EQ(info.version, "1.2");
  EXPECT_FALSE(info.in_process);
}

TEST(Process, BlamesOnlyTheCasesThatCrash) {
  EXPECT_THAT(KindsOf(*Faulty(), CasesWith({"a", "crash", "b", "exit", "crash", "c"})),
              ElementsAre(kOutputs, kCrash, kOutputs, kCrash, kCrash, kOutputs));
}

TEST(Process, SaysHowItDied) {
  EXPECT_THAT(RunOne(*Faulty(), "crash").detail,
              testing::ContainsRegex("^killed by SIGSEGV\nlast words\n+    #0 "));
  EXPECT_EQ(RunOne(*Faulty(), "exit").detail, "exited with status 3");
  EXPECT_THAT(RunOne(*Faulty({}, FaultyWorker() + "; exit $?"), "crash").detail,
              HasSubstr("killed by SIGSEGV"));
}

TEST(Process, BlamesOnlyTheCaseThatHangs) {
  EXPECT_THAT(KindsOf(*Faulty({.timeout = absl::Seconds(1)}), CasesWith({"a", "hang", "b"})),
              ElementsAre(kOutputs, kTimeout, kOutputs));
}

TEST(Process, WaitsForACaseThatIsOnlySlow) {
  const std::unique_ptr<Backend> backend = Faulty();
  EXPECT_THAT(KindsOf(*backend, CasesWith({"a", "b"})), ElementsAre(kOutputs, kOutputs));
  EXPECT_THAT(KindsOf(*backend, CasesWith({"slow", "b"})), ElementsAre(kOutputs, kOutputs));
}

TEST(Process, BlamesNoCaseThatNeedsAnotherToCrash) {
  EXPECT_THAT(KindsOf(*Faulty(), CasesWith({"poison", "crash_if_poisoned", "a"})),
              ElementsAre(kOutputs, kOutputs, kOutputs));
}

TEST(Process, BlamesNoCaseForAKillFromOutside) {
  const std::unique_ptr<Backend> backend = Faulty();
  kill(PidOf(*backend), SIGKILL);
  EXPECT_THAT(KindsOf(*backend, CasesWith({"a", "b"})), ElementsAre(kOutputs, kOutputs));
  kill(PidOf(*backend), SIGKILL);
  EXPECT_THAT(KindsOf(*backend, CasesWith({"a"})), ElementsAre(kOutputs));
}

TEST(Process, SurvivesGarbledAnswers) {
  EXPECT_THAT(KindsOf(*Faulty(), CasesWith({"no_result", "a", "short_data", "error", "b"})),
              ElementsAre(kRejected, kOutputs, kRejected, kUnavailable, kOutputs));
}

TEST(Process, LimitsMemory) {
  EXPECT_EQ(RunOne(*Faulty(), "hoard").kind, kOutputs);
  EXPECT_EQ(RunOne(*Faulty({.memory_bytes = 1 << 30}), "hoard").kind, kCrash);
}

TEST(Process, CarriesCasesPastTheDefaultMessageSize) {
  std::vector<Case> cases = CasesWith({"a", "b", "c", "d"});
  cases[1].inputs[0].tensor = Tensor(DType::kFloat32, {2'000'000});
  cases[2].inputs[0].tensor = Tensor(DType::kFloat32, {500'000});
  EXPECT_THAT(KindsOf(*Faulty(), cases), ElementsAre(kOutputs, kOutputs, kOutputs, kOutputs));
}

TEST(Process, KeepsConcurrentCallsApart) {
  const std::unique_ptr<Backend> backend = Faulty();
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      EXPECT_THAT(KindsOf(*backend, CasesWith({"a", "crash", "b"})),
                  ElementsAre(kOutputs, kCrash, kOutputs));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Process, SaysWhyItDoesNotStart) {
  const absl::Status status = MakeBackend("x=exec:echo no licence >&2; exit 7").status();
  EXPECT_TRUE(absl::IsUnavailable(status));
  EXPECT_EQ(status.message(), "backend x did not start: exited with status 7\nno licence");
  EXPECT_THAT(MakeBackend("x=exec:sleep 60", {.startup_timeout = absl::Milliseconds(20)})
                  .status()
                  .message(),
              HasSubstr("not listening at $OPDIFF_LISTEN"));
}

TEST(Process, IsUnavailableIfItDoesNotRestart) {
  const std::string mark = absl::StrCat(testing::TempDir(), "opdiff_started_", getpid());
  const std::unique_ptr<Backend> backend =
      Faulty({}, absl::StrCat("mkdir '", mark, "' && exec ", FaultyWorker()));
  EXPECT_THAT(KindsOf(*backend, CasesWith({"a", "crash"})),
              ElementsAre(kUnavailable, kUnavailable));
  std::filesystem::remove(mark);
}

TEST(Process, EndsWithTheBackend) {
  std::unique_ptr<Backend> backend = Faulty({}, FaultyWorker() + "; exit");
  const pid_t pid = PidOf(*backend);
  EXPECT_NE(getpgid(pid), getpgrp());
  backend.reset();
  EXPECT_TRUE(Ends(pid));
}

TEST(Process, LeavesNoOrphanWhenWeAreKilled) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // The dying copy of this test inherits the name, and so writes the file that this one reads.
  setenv("OPDIFF_TEST_PID_FILE", absl::StrCat(testing::TempDir(), "opdiff_pid_", getpid()).c_str(),
         0);
  const std::string file = std::getenv("OPDIFF_TEST_PID_FILE");
  const auto die = [&] {
    const std::unique_ptr<Backend> backend = Faulty({}, FaultyWorker() + "; exit");
    std::ofstream(file) << PidOf(*backend);
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die(), testing::KilledBySignal(SIGKILL), "");
  pid_t pid = 0;
  ASSERT_TRUE(std::ifstream(file) >> pid);
  std::filesystem::remove(file);
  EXPECT_TRUE(Ends(pid));
}

}  // namespace
}  // namespace opdiff
