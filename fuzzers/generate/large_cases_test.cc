#include "fuzzers/generate/large_cases.h"

#include <map>
#include <set>

#include "core/recipe.h"
#include "fuzzers/generate/model_parts.h"
#include "fuzzers/generate/sessions.h"
#include "ops/testing/cases.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// The first `count` large cases of these operators.
std::vector<Case> Large(const std::vector<std::string>& ops, size_t count) {
  const Generator generator(SelectOperators(ops).value(), 1);
  Rng rng(1);
  LargeCases large;
  for (int i = 0; i < 200; ++i) large.Offer(generator.Fresh(rng), rng);
  std::vector<Case> cases;
  while (cases.size() < count) {
    if (std::optional<Case> c = large.Next(generator, rng)) cases.push_back(*std::move(c));
  }
  return cases;
}

const Tensor& Operand(const Case& c, size_t index) {
  return *FindLeaf(c, c.nodes[0].inputs[index]);
}

int64_t Longest(const Tensor& x) { return x.rank() == 0 ? 1 : std::ranges::max(x.dims()); }

TEST(LargeCases, ReachBothSidesOfEachPowerOfTwoAndStayAFewBytes) {
  std::set<int64_t> lengths;
  int rank = 0;
  for (const Case& c : Large({"Neg"}, 6000)) {
    lengths.insert(Longest(Operand(c, 0)));
    rank = std::max(rank, Operand(c, 0).rank());
    ASSERT_LT(ToProto(c).ByteSizeLong(), 5000);
  }
  for (int64_t power = 256; power <= 1 << 16; power *= 2) {
    EXPECT_TRUE(lengths.contains(power + 1)) << power;
    EXPECT_TRUE(lengths.contains(power) || lengths.contains(power - 1)) << power;
  }
  EXPECT_TRUE(lengths.contains(768));
  EXPECT_GT(*lengths.rbegin(), 1 << 20);
  EXPECT_EQ(rank, 8);
}

TEST(LargeCases, HaveLongSumsManyChannelsLargeKernelsLargeIndicesAndManyInputs) {
  std::map<std::string, int64_t> most;
  const auto note = [&](const char* what, int64_t size) {
    most[what] = std::max(most[what], size);
  };
  for (const Case& c : Large({"MatMul", "Conv", "Gather", "Concat"}, 1200)) {
    const std::string& op = c.nodes[0].op;
    if (op == "MatMul") note("depth", Operand(c, 0).dims().back());
    if (op == "MatMul" && Operand(c, 0).rank() > 1 && Operand(c, 1).rank() > 1) {
      note("tile", std::min({Operand(c, 0).dims().end()[-2], Operand(c, 0).dims().back(),
                             Operand(c, 1).dims().back()}));
    }
    if (op == "Conv") note("channels", Operand(c, 1).dim(1));
    if (op == "Conv") note("kernel", Operand(c, 1).dims().back());
    if (op == "Concat") note("inputs", std::ssize(c.nodes[0].inputs));
    if (op == "Gather" && Operand(c, 1).size() > 0) {
      note("index", std::ranges::max(Operand(c, 1).Ints()));
    }
  }
  EXPECT_GT(most["depth"], 8192);
  EXPECT_GT(most["tile"], 64);
  EXPECT_GT(most["channels"], 1024);
  EXPECT_GT(most["kernel"], 32);
  EXPECT_GT(most["inputs"], 128);
  EXPECT_GT(most["index"], 32768);
}

TEST(LargeCases, MostLongSumsShowTheLossOfTheirLastTerm) {
  std::map<DType, std::pair<int, int>> shown;
  for (const Case& c : Large({"ReduceSum"}, 700)) {
    const Oracle whole(c);
    Case cut = c;
    Tensor& x = const_cast<Tensor&>(Operand(cut, 0));  // NOLINT
    if (!whole.status().ok() || x.size() < 512 * whole.expected()[0].size()) continue;
    x.SetFloat(x.size() - 1, 0);
    const Outcome outcome{.outputs = {Oracle(cut).expected()[0].nominal()}};
    ++shown[x.dtype()].second;
    shown[x.dtype()].first += whole.JudgeByBounds({}, outcome).verdict == Verdict::kMismatch;
  }
  for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
    const auto [refused, all] = shown[dtype];
    EXPECT_GT(all, 10) << Name(dtype);
    EXPECT_GT(refused, all / 2) << Name(dtype);
  }
}

TEST(Generator, DrawsPairsOfBytesWhoseProductsPassSixteenBits) {
  const Generator generator(SelectOperators({"MatMulInteger"}).value(), 1);
  Rng rng(1);
  int saturating = 0;
  for (int i = 0; i < 1000; ++i) {
    const Case c = generator.Fresh(rng).subject();
    const Tensor& a = Operand(c, 0);
    const Tensor& b = Operand(c, 1);
    if (a.dtype() != DType::kUint8 || b.dtype() != DType::kInt8 || a.dims().back() < 2 ||
        a.size() == 0 || b.size() == 0) {
      continue;
    }
    const int64_t row = b.rank() == 1 ? 1 : b.dims().back();
    saturating += std::fabs(a.Float(0) * b.Float(0) + a.Float(1) * b.Float(row)) > 32767;
  }
  EXPECT_GE(saturating, 3);
}

TEST(DrawSession, FeedsAreValidContinueEachOtherAndGrowShrinkAndReturn) {
  const Generator generator(SelectOperators({}).value(), 3);
  Rng rng(1);
  std::map<std::string, int> seen;
  for (int i = 0; i < CaseCount(500); ++i) {
    const Oracle first = generator.Fresh(rng);
    if (!first.status().ok() || first.subject().inputs.empty()) continue;
    const std::vector<Oracle> feeds = DrawSession(first, kEverySessionAbility, rng);
    ASSERT_GE(feeds.size(), 2);
    for (size_t k = 1; k < feeds.size(); ++k) {
      const Case& c = feeds[k].subject();
      ASSERT_TRUE(Continues(feeds[k - 1].subject(), c)) << ToString(c);
      ASSERT_EQ(FitSession(c.session, c.inputs), c.session) << ToString(c);
      ASSERT_EQ(Refusal(c), "") << ToString(c);
      ASSERT_EQ(FromProto(ToProto(c))->session, c.session);
      const int64_t change = LeafElements(c) - LeafElements(feeds[k - 1].subject());
      ++seen[change > 0 ? "grows" : change < 0 ? "shrinks" : "stays"];
    }
    const Case& last = feeds.back().subject();
    seen["returns"] += feeds.size() > 2 && last.inputs == first.subject().inputs;
    seen["threads"] += last.session.threads > 1;
    seen["reuses memory"] += last.session.reuse_memory;
  }
  for (const auto& [what, count] : seen) EXPECT_GT(count, 40) << what;
  EXPECT_EQ(seen.size(), 6);
}

TEST(DrawSession, UsesOnlyWhatTheBackendsCanDo) {
  const Generator generator(SelectOperators({"Add"}).value(), 1);
  Rng rng(1);
  for (int i = 0; i < 50; ++i) {
    const Oracle first = generator.Fresh(rng);
    EXPECT_TRUE(DrawSession(first, {}, rng).empty());
    for (const Oracle& feed : DrawSession(first, {.feeds = true}, rng)) {
      const Session& session = feed.subject().session;
      EXPECT_EQ(session, Session{.earlier_feeds = session.earlier_feeds});
      EXPECT_EQ(LeafElements(feed.subject()), LeafElements(first.subject()));
    }
  }
}

TEST(PartsOf, GivesEachDistinctNodeAndSubgraphAtTheModelsOwnShapes) {
  Rng rng(1);
  Case model{.opsets = {{"", 19}}, .inputs = {{"v0", Tensor(DType::kFloat32, {128, 384})}}};
  for (int layer = 0; layer < 6; ++layer) {
    const auto name = [&](const char* prefix, int step = 0) {
      return absl::StrCat(prefix, layer + step);
    };
    model.constants.push_back(
        {name("w"), SampleTensor({DType::kFloat32, {384, 384}}, {}, DataStyle::kUniform, rng)});
    model.nodes.push_back({"", "MatMul", {name("v"), name("w")}, {name("p")}});
    model.nodes.push_back({"", "Softmax", {name("p")}, {name("v", 1)}});
  }
  model.outputs = {{"v6"}};
  const Generator generator(SelectOperators({}).value(), 5);
  const ModelParts cut = PartsOf(model, generator, rng);
  EXPECT_EQ(cut.nodes_left_out, 0);
  std::map<size_t, int> by_nodes;
  LargeCases large;
  for (const Case& part : cut.parts) {
    ++by_nodes[part.nodes.size()];
    EXPECT_THAT(part.inputs[0].tensor.dims(), ::testing::ElementsAre(128, 384));
    EXPECT_LT(ToProto(part).ByteSizeLong(), 20000);
    large.AddModelPart(ToProto(part).SerializeAsString());
  }
  EXPECT_EQ(by_nodes[1], 2);
  EXPECT_GT(by_nodes[3], 0);
  for (const Case& part : cut.parts) EXPECT_EQ(large.Next(generator, rng), part);

  const Generator only_softmax(SelectOperators({"Softmax"}).value(), 5);
  EXPECT_EQ(PartsOf(model, only_softmax, rng).parts.size(), 1);
}

}  // namespace
}  // namespace opdiff
