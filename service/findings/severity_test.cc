// The rules for severity, declared limits, titles and bisection, without a database.
#include "service/findings/severity.h"

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "corpus/file.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "service/export/issue_link.h"
#include "service/findings/bisection.h"
#include "service/findings/declared_limit.h"
#include "service/findings/title.h"
#include "service/storage/state.h"

namespace opdiff {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

v1::Finding FindingOf(v1::Verdict verdict, const std::string& explanation = "{}") {
  v1::Finding finding;
  finding.set_verdict(verdict);
  finding.set_backend("npu");
  finding.set_backend_family("npu");
  CHECK_OK(FromColumn(explanation, *finding.mutable_explanation()));
  return finding;
}

std::string_view Level(const v1::Finding& finding) { return Name(Assess(finding).severity); }

TEST(Severity, FollowsTheSymptomAndTheInputs) {
  const struct {
    v1::Verdict verdict;
    const char* explanation;
    const char* level;
  } rows[] = {
      {v1::VERDICT_MISMATCH, R"({"conditions": ["negative values"]})", "critical"},
      {v1::VERDICT_MISMATCH, R"({"conditions": ["NaN"]})", "medium"},
      {v1::VERDICT_MISMATCH, R"({"conditions": ["large values"], "largest_error": 1})", "critical"},
      {v1::VERDICT_MISMATCH, R"({"unusual": ["negative epsilon"]})", "medium"},
      {v1::VERDICT_MISMATCH, R"({"unusual": ["NaN"], "memory_fault": 3})", "high"},
      {v1::VERDICT_CRASH, R"({"memory_fault": 4})", "critical"},
      {v1::VERDICT_CRASH, R"({"unusual": ["an empty tensor"]})", "high"},
      {v1::VERDICT_TIMEOUT, "{}", "high"},
      {v1::VERDICT_REJECTED, "{}", "low"},
      {v1::VERDICT_DISPUTED, "{}", "low"}};
  for (const auto& row : rows) {
    EXPECT_EQ(Level(FindingOf(row.verdict, row.explanation)), row.level) << row.explanation;
  }
}

TEST(Severity, IsLowerWhereTheDefaultSettingsPass) {
  v1::Finding finding = FindingOf(
      v1::VERDICT_MISMATCH, R"({"opinions": [{"backend": "npu", "verdict": "VERDICT_PASS"}]})");
  finding.set_backend("npu:fast");
  EXPECT_EQ(Level(finding), "medium");
}

TEST(Severity, TakesAnUnmeasuredErrorFromTheDetail) {
  v1::Finding finding = FindingOf(v1::VERDICT_MISMATCH);
  finding.set_detail("output 'y' at [0] is 101; expected [100, 100.1] (1 of 1 elements wrong)");
  EXPECT_DOUBLE_EQ(Assess(finding).weight, 0.01);
  finding.set_detail("output 'y' at [] is nan; expected 1 (1 of 1 elements wrong)");
  EXPECT_EQ(Assess(finding).weight, 1);
}

TEST(Severity, ModelsAndRegressionsRaiseIt) {
  v1::Finding finding = FindingOf(v1::VERDICT_CRASH);
  finding.set_met_by_model(true);
  EXPECT_EQ(Level(finding), "critical");
  const double weight = Assess(finding).weight;
  finding.set_status("regressed");
  EXPECT_GT(Assess(finding).weight, weight);
  EXPECT_THAT(Assess(finding).reason, HasSubstr("fails again"));
}

TEST(DeclaredLimit, AgreesWithTheLabelsOfRealRefusals) {
  const std::string text = ReadFile("service/findings/refusals.tsv").value();
  int limits = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    if (line.starts_with('#') || line.starts_with("implied")) continue;
    const std::vector<std::string> cells = absl::StrSplit(line, '\t');
    v1::Finding finding = FindingOf(v1::VERDICT_REJECTED);
    finding.mutable_explanation()->set_optimization(cells[1]);
    finding.set_detail(cells[2]);
    EXPECT_EQ(IsDeclaredLimit(finding), cells[0] == "limit") << line;
    limits += cells[0] == "limit" ? 1 : 0;
  }
  EXPECT_GT(limits, 10);
}

TEST(DeclaredLimit, NeedsNoParticularRuntime) {
  for (const char* message : {"X must be 4-D", "ValueError: only 2-D pooling is supported",
                              "dilations are not supported"}) {
    EXPECT_TRUE(StatesLimit(message)) << message;
  }
  for (const char* message : {"internal error: x must be set", "AssertionError: n must be 1",
                              "TypeError: unsupported operand type(s)", "out of memory"}) {
    EXPECT_FALSE(StatesLimit(message)) << message;
  }
}

std::string Repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Title, IsCutInCharactersAtAWord) {
  EXPECT_EQ(FitTitle(Repeated("→", 100)), Repeated("→", 100));
  EXPECT_EQ(FitTitle(Repeated("→", 101)), Repeated("→", 99) + "…");
  EXPECT_EQ(FitTitle(Repeated("Gather ", 20)), Repeated("Gather ", 13) + "Gather…");
}

TEST(Title, KeepsItsEndings) {
  for (const char* ending : {" (not shrunk)", " (at /a/MatMul)", " (at node 3 (Conv)) (not shrunk)",
                             ", only with several threads (at n)"}) {
    const std::string title = FitTitle(Repeated("word ", 30) + "end" + ending);
    EXPECT_THAT(title, EndsWith(absl::StrCat("word…", ending)));
    EXPECT_EQ(FitTitle(title), title);
  }
  EXPECT_EQ(FitTitle("Abs fails (at " + Repeated("x", 200) + "/Abs)"),
            "Abs fails (at …" + Repeated("x", 35) + "/Abs)");
}

TEST(Bisection, FindsEveryRangeFromEveryStart) {
  constexpr size_t kCount = 9;
  constexpr size_t kSkipped = 4;
  for (size_t first = 0; first < kCount; ++first) {
    for (size_t last = first; last < kCount; ++last) {
      if (first == kSkipped || last == kSkipped) continue;
      for (size_t start = 0; start < kCount; ++start) {
        std::set<size_t> tried;
        const BadRange range =
            FindBadRange(kCount, start,
                         [&](size_t i) -> absl::StatusOr<Trial> {
                           EXPECT_TRUE(tried.insert(i).second);
                           if (i == kSkipped) return Trial::kSkipped;
                           return i >= first && i <= last ? Trial::kBad : Trial::kGood;
                         })
                .value()
                .value_or(BadRange{kCount, kCount});
        EXPECT_EQ(std::pair(range.first_bad, range.last_bad), std::pair(first, last));
        EXPECT_EQ(range.good_after.value_or(kCount), last + (last + 1 == kSkipped ? 2 : 1));
        EXPECT_EQ(range.good_before.has_value(), first > 0);
      }
    }
  }
}

TEST(IssueLink, LeavesOutWhatDoesNotFit) {
  EXPECT_EQ(IssueLink("f?t=1", {{"a", {"x &)", Repeated("→", 1000), "y"}}}),
            "f?t=1&a=x+%26%29y%28Paste+the+rest+from+report.md.%29");
  const std::vector<std::string> many(2000, "word ");
  EXPECT_LE(IssueLink("f?t=1", {{"a", many}, {"b", many}}).size(), kMaxLinkBytes);
}

}  // namespace
}  // namespace opdiff
