#include "triage/explain/origin.h"

#include <string>
#include <utility>

#include "ops/testing/cases.h"

namespace opdiff {
namespace {

Case Squeeze(Dims axes) {
  return OneNode("Squeeze", {F32({1, 2, 1}, {1, 2})}, {{"axes", std::move(axes)}}, 10);
}

std::string OriginOf(const Case& c, Tensor output) {
  const Oracle oracle(c);
  const Judgement judgement = oracle.Judge({.outputs = {std::move(output)}});
  EXPECT_EQ(judgement.verdict, Verdict::kMismatch);
  v1::Explanation explanation;
  ExplainOrigin(oracle, judgement, explanation);
  return explanation.origin();
}

// Before opset 11, the pinned libonnx takes the axes of Squeeze to be sorted.
TEST(ExplainOrigin, BlamesTheInferenceForTheShapeThatItGives) {
  constexpr char kOrigin[] =
      "The fault starts in ONNX's own shape inference, which gives Squeeze the shape [1,2], where "
      "the specification gives [2].";
  EXPECT_EQ(OriginOf(Squeeze({2, 0}), F32({1, 2}, {1, 2})), kOrigin);
  EXPECT_EQ(OriginOf(Then(Squeeze({2, 0}), "Shape"), I64({2}, {1, 2})), kOrigin);
}

TEST(ExplainOrigin, BlamesItForNothingElse) {
  EXPECT_EQ(OriginOf(Squeeze({2, 0}), F32({2, 1}, {1, 2})), "");
  EXPECT_EQ(OriginOf(Squeeze({2, 0}), F32({2}, {2, 1})), "");
  EXPECT_EQ(OriginOf(Then(Squeeze({2, 0}), "Shape"), I64({1}, {3})), "");
  EXPECT_EQ(OriginOf(Squeeze({0, 2}), F32({1, 2}, {1, 2})), "");
}

}  // namespace
}  // namespace opdiff
