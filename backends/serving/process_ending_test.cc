#include "backends/serving/process_ending.h"

#include <sys/mman.h>
#include <unistd.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"

namespace opdiff {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string TailOf(const std::string& log) {
  const int file = memfd_create("log", 0);
  EXPECT_EQ(write(file, log.data(), log.size()), log.size());
  std::string tail = LastLines(file);
  close(file);
  EXPECT_LE(tail.size(), 2001);
  return tail;
}

std::string Lines(const std::string& word) {
  std::string lines;
  for (int i = 0; i < 500; ++i) absl::StrAppend(&lines, word, " ", i, ".\n");
  return lines;
}

TEST(LastLines, KeepsWholeLinesFromTheEnd) {
  EXPECT_EQ(TailOf(""), "");
  EXPECT_EQ(TailOf("a\nb\n"), "\na\nb");
  EXPECT_THAT(TailOf(Lines("noise")), AllOf(StartsWith("\nnoise "), EndsWith("noise 499.")));
}

TEST(LastLines, KeepsTheTopOfALongStack) {
  for (const std::string report : {"Fatal Python error: Aborted\n", "thread 'a' panicked at b\n"}) {
    EXPECT_THAT(TailOf(Lines("noise") + report + Lines("frame")),
                AllOf(HasSubstr("noise 499.\n" + report + "frame 0.\n"), EndsWith(".")));
  }
  EXPECT_EQ(TailOf("frame\n\nExtension modules: numpy (total: 1)\n"), "\nframe");
}

}  // namespace
}  // namespace opdiff
