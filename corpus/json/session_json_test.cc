// Sessions and recipes in the case format.
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"
#include "corpus/json/case_json.h"
#include "corpus/load.h"
#include "ops/testing/cases.h"

namespace opdiff {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::string_view kText = R"({
  "opdiff_case": 1,
  "opsets": {"": 13},
  "inputs": [
    {
      "name": "x",
      "dtype": "int32",
      "dims": [1000],
      "recipe": {"values": [0, 1, 2, 3, 9], "seed": "7", "spacing": 2}
    }
  ],
  "nodes": [{"op": "Neg", "inputs": ["x"], "outputs": ["y"]}],
  "outputs": [{"name": "y"}],
  "session": {
    "threads": 4,
    "reuse_memory": true,
    "symbols": {"x": ["N"]},
    "earlier_feeds": [{"inputs": [{"name": "x", "dtype": "int32", "dims": [1], "data": [5]}]}]
  }
}
)";

TEST(SessionJson, ReadsBackAsItWasWritten) {
  const Case c = ReadCaseJson(kText).value();
  EXPECT_EQ(ToString(c.session), "4 threads, memory reuse, symbolic dims, 1 earlier feed");
  EXPECT_EQ(WriteCaseJson(c), kText);
}

// Stored findings depend on these numbers.
TEST(SessionJson, ARecipeAlwaysGivesTheSameElements) {
  const std::vector<int64_t> elements = ReadCaseJson(kText)->inputs[0].tensor.Ints();
  EXPECT_THAT(absl::MakeSpan(elements).first(12), ElementsAre(2, 3, 0, 0, 2, 3, 1, 1, 2, 2, 1, 0));
  EXPECT_EQ(elements.back(), 9);
  int64_t weighted = 0;
  for (int i = 0; i < 1000; ++i) weighted += i * elements[i];
  EXPECT_EQ(weighted, 521869);
}

TEST(SessionJson, NamesWhatItRefuses) {
  const auto error = [](std::string_view from, std::string_view to) {
    const LoadedFile file = LoadBytes("case.json", absl::StrReplaceAll(kText, {{from, to}}));
    return std::string(file.cases.at(0).value.status().message());
  };
  EXPECT_EQ(error("\"7\"", "18446744073709551615"), "");
  EXPECT_THAT(error("\"7\"", "-7"), HasSubstr("input 0: recipe: 'seed' has -7"));
  EXPECT_THAT(error("0, 1, 2, 3, 9", "0, 9"), HasSubstr("2 values; expected a list of 3 or more"));
  EXPECT_THAT(error("\"spacing\": 2", "\"spacing\": 0"), HasSubstr("a spacing of 0"));
  EXPECT_THAT(error("\"recipe\"", "\"data\": [], \"recipe\""), HasSubstr("both"));
  EXPECT_THAT(error("[1000]", "[67108865]"), HasSubstr("limit of 67108864"));
  EXPECT_THAT(error(": 4,", ": 257,"), HasSubstr("session: 'threads' has 257; expected 1 to 256"));
  EXPECT_THAT(error("{\"x\": [", "{\"z\": ["), HasSubstr("symbols for 'z', which is not an input"));
  EXPECT_THAT(error("[\"N\"]", "[]"), HasSubstr("0 symbols for input 'x'; expected 1"));
  EXPECT_THAT(error("[1],", "[1, 1],"), HasSubstr("earlier feed 0: input 'x' is int32[1,1]"));
  EXPECT_TRUE(absl::IsResourceExhausted(
      ReadCaseJson(absl::StrReplaceAll(kText, {{"[1000]", "[67108865]"}})).status()));
}

TEST(SessionJson, AnEmptySessionIsStatedToo) {
  const std::string plain = WriteCaseJson(OneNode("Neg", {F32({1}, {1})}));
  EXPECT_FALSE(LoadBytes("case.json", plain).states_session);
  EXPECT_TRUE(LoadBytes("case.json", "{\"session\": {}," + plain.substr(1)).states_session);
}

}  // namespace
}  // namespace opdiff
