#include "core/session.h"

#include "core/case.h"
#include "core/recipe.h"
#include "gmock/gmock.h"

namespace opdiff {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

Feed Inputs(int64_t a, int64_t b) {
  return {{"a", Tensor(DType::kFloat32, {a, 3})}, {"b", Tensor(DType::kFloat32, {b})}};
}

TEST(FitSession, OpensAxesThatVaryAndSplitsASymbolThatHasTwoLengths) {
  const Session given{.symbols = {{"a", {"n", ""}}, {"b", {"n"}}, {"gone", {"n"}}},
                      .earlier_feeds = {Inputs(4, 5)}};
  EXPECT_THAT(FitSession(given, Inputs(2, 2)).symbols,
              ElementsAre(Pair("a", ElementsAre("n", "")), Pair("b", ElementsAre("n_0"))));
  EXPECT_THAT(FitSession({.earlier_feeds = {Inputs(4, 2)}}, Inputs(2, 2)).symbols,
              ElementsAre(Pair("a", ElementsAre("a_0", ""))));
}

TEST(FitSession, DropsWhatABackendCannotDoAndFeedsOfAnotherGraph) {
  const Session given{.earlier_feeds = {Inputs(4, 4), Inputs(2, 2), {Inputs(2, 2)[0]}},
                      .threads = 4,
                      .reuse_memory = true};
  EXPECT_EQ(FitSession(given, Inputs(2, 2), {}), Session());
  EXPECT_EQ(FitSession(given, Inputs(2, 2), {.feeds = true}),
            Session{.earlier_feeds = {Inputs(2, 2)}});
  EXPECT_EQ(FitSession(given, Inputs(2, 2)).earlier_feeds.size(), 2);
}

TEST(Continues, HoldsOnlyForTheNextFeedOfOneGraphAndSession) {
  const Case last{.inputs = Inputs(1, 1),
                  .session = {.earlier_feeds = {Inputs(2, 2), Inputs(3, 3)}}};
  EXPECT_TRUE(Continues(AtEarlierFeed(last, 1), last));
  EXPECT_FALSE(Continues(AtEarlierFeed(last, 0), last));
  Case other = AtEarlierFeed(last, 1);
  other.nodes.emplace_back();
  EXPECT_FALSE(Continues(other, last));
}

TEST(Recipe, IsKeptUntilTheTensorIsWrittenTo) {
  const Recipe recipe{Tensor::FromInts(DType::kInt32, {4}, {0, 1, 2, 9}), 7, 4};
  const Tensor tensor = Tensor::FromRecipe({4000}, recipe);
  const std::vector<int64_t> elements = tensor.Ints();
  EXPECT_EQ(elements.back(), 9);
  EXPECT_NEAR(std::ranges::count(elements, 0), 3000, 100);
  EXPECT_NEAR(std::ranges::count(elements, 2), 500, 100);
  Tensor copy = tensor;
  EXPECT_NE(copy.recipe(), nullptr);
  copy.SetInt(0, 5);
  EXPECT_EQ(copy.recipe(), nullptr);
  EXPECT_NE(tensor.recipe(), nullptr);
}

}  // namespace
}  // namespace opdiff
