#include "triage/explain/memory.h"

#include <functional>
#include <memory>
#include <random>

#include "backends/highway/backend.h"
#include "backends/local.h"
#include "checker/examine.h"
#include "ops/testing/cases.h"
#include "triage/reducer.h"

namespace opdiff {
namespace {

// A kernel of Neg, on an output that is not written yet.
using Negate = std::function<void(const float* x, float* y, int64_t size)>;

void Right(const float* x, float* y, int64_t size) {
  for (int64_t i = 0; i < size; ++i) y[i] = -x[i];
}

std::unique_ptr<Backend> With(const Negate& negate) {
  const auto kernel = [negate](const Call& call, absl::Span<Tensor> outputs) {
    if (call.Input(0).dtype() != DType::kFloat32) return Unsupported("it has only float32");
    negate(call.Input(0).Elements<float>().data(), outputs[0].MutableElements<float>().data(),
           outputs[0].size());
    return absl::OkStatus();
  };
  return MakeLocalBackend(
      {.name = "bad", .family = "bad", .fills_memory = true},
      [kernel](const Case& c) { return Interpret(c, kernel, /*zeros=*/false); });
}

Oracle Neg() { return Oracle(OneNode("Neg", {F32({3}, {1, 2, 3})})); }

v1::MemoryFault FaultOf(const Negate& negate) {
  v1::Explanation explanation;
  ExplainMemory(Neg(), *With(negate), nullptr, explanation);
  return explanation.memory_fault();
}

void SkipsTheLast(const float* x, float* y, int64_t size) { Right(x, y, size - 1); }

TEST(ExplainMemory, NamesEachKind) {
  EXPECT_EQ(FaultOf(SkipsTheLast), v1::MEMORY_FAULT_UNWRITTEN_OUTPUT);
  EXPECT_EQ(FaultOf([](const float* x, float* y, int64_t size) {
              for (int64_t i = 0; i < size; ++i) y[i] -= x[i];
            }),
            v1::MEMORY_FAULT_UNINITIALISED_READ);
  for (const int64_t outside : {-1, 3}) {
    EXPECT_EQ(FaultOf([&](const float* x, float* y, int64_t size) {
                Right(x, y, size);
                y[0] += 0 * x[outside];
              }),
              v1::MEMORY_FAULT_OUT_OF_BOUNDS_READ);
    EXPECT_EQ(FaultOf([&](const float* x, float* y, int64_t size) {
                Right(x, y, size);
                y[outside] = 0;
              }),
              v1::MEMORY_FAULT_OUT_OF_BOUNDS_WRITE);
  }
}

TEST(ExplainMemory, NamesNoOtherFault) {
  std::mt19937 random(1);
  // Right, always wrong, and wrong at random.
  for (const double chance : {0.0, 1.0, 0.5}) {
    for (int i = 0; i < 20; ++i) {
      EXPECT_EQ(FaultOf([&](const float* x, float* y, int64_t size) {
                  Right(x, y, size);
                  if (std::bernoulli_distribution(chance)(random)) y[0] = 7;
                }),
                v1::MEMORY_FAULT_UNSPECIFIED);
    }
  }
}

TEST(ExplainMemory, TheHighwayKernelsFillMemoryAndAreRight) {
  const std::unique_ptr<Backend> highway = MakeHighwayBackend("highway").value();
  EXPECT_TRUE(highway->info().fills_memory);
  const Oracle oracle = Neg();
  EXPECT_EQ(Ask(*highway, {&oracle, 1}, nullptr, {.fresh_fill = 1})[0].judgement.verdict,
            Verdict::kPass);
}

TEST(ExplainMemory, AFindingAndACheckBothNameIt) {
  const std::unique_ptr<Backend> owned = With(SkipsTheLast);
  Backend* backend = owned.get();
  const Oracle oracle = Neg();
  std::vector<Opinion> opinions = Ask(*backend, {&oracle, 1}, nullptr);
  const v1::Failure failure = Reducer({}).Reduce({oracle, opinions[0].judgement}, *backend).value();
  EXPECT_EQ(failure.finding().explanation().memory_fault(), v1::MEMORY_FAULT_UNWRITTEN_OUTPUT);
  Examine(oracle, opinions, {.backends = {&backend, 1}});
  EXPECT_THAT(opinions[0].judgement.detail, testing::EndsWith("; this is an unwritten output"));
}

}  // namespace
}  // namespace opdiff
