// Findings show a case that convinces, say only what is true, and have one cause each.
#include <set>

#include "backends/highway/kernel.h"
#include "backends/local.h"
#include "fuzzers/generate/generator.h"
#include "ops/testing/cases.h"
#include "triage/group/error_signature.h"
#include "triage/group/headline.h"
#include "triage/group/kinship.h"
#include "triage/triager.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Le;
using ::testing::Not;

using Spoiler = std::function<void(const Case&, const Call&, Tensor&)>;

// The Highway kernels, with a change to each node's first result.
std::unique_ptr<Backend> Spoiled(const Spoiler& spoil, BackendInfo info = {"bad", "bad", "1"}) {
  return MakeLocalBackend(std::move(info), [spoil](const Case& c) {
    return Interpret(c, [&](const Call& call, absl::Span<Tensor> y) -> absl::Status {
      ABSL_RETURN_IF_ERROR(RunKernel(call, y));
      if (y[0].size() > 0) spoil(c, call, y[0]);
      return absl::OkStatus();
    });
  });
}

void Bump(Tensor& y) { y.SetFloat(0, y.Float(0) == 0 ? 1 : 0); }

v1::Failure Reduced(const Case& c, Backend& backend) {
  const Oracle oracle(c);
  const Judgement judgement = Ask(backend, {&oracle, 1}, nullptr)[0].judgement;
  EXPECT_EQ(judgement.verdict, Verdict::kMismatch) << ToString(c);
  const Reducer reducer({});
  return reducer.Reduce(reducer.Isolate({oracle, judgement}, backend), backend).value();
}

Kinship Between(const v1::Failure& a, const v1::Failure& b) {
  const Cause first{a.finding().verdict(), a.trigger()};
  const Cause second{b.finding().verdict(), b.trigger()};
  EXPECT_EQ(KinshipOf(first, second), KinshipOf(second, first));
  return KinshipOf(first, second);
}

// Triages the failures among `count` generated cases, and returns those that are filed.
std::vector<v1::Failure> Filed(Backend& backend, const std::vector<std::string>& ops, int count) {
  std::vector<v1::Failure> filed;
  Triager triager(Reducer({}), [&](const v1::Failure& failure) {
    filed.push_back(failure);
    return absl::StrCat(filed.size());
  });
  const Generator generator(SelectOperators(ops).value(), 3);
  Rng rng(1);
  for (int i = 0; i < count; ++i) {
    const Oracle oracle = generator.Fresh(rng);
    const Judgement judgement = Ask(backend, {&oracle, 1}, nullptr)[0].judgement;
    if (IsFailure(judgement.verdict)) triager.Add(oracle, judgement, backend);
    while (triager.busy()) triager.WorkOnNext();
  }
  return filed;
}

TEST(Convincing, ASlightErrorOfTheSmallestCaseGivesWayToAPlainOne) {
  // A square in place of the operand, which is nearly right close to 1.
  const auto backend = Spoiled([](const Case&, const Call& call, Tensor& y) {
    if (call.node().op == "Neg") y.SetFloat(0, y.Float(0) * std::fabs(y.Float(0)));
  });
  const v1::Failure failure = Reduced(OneNode("Neg", {F32({1}, {1.0001})}), *backend);
  EXPECT_GE(failure.finding().explanation().largest_error(), 0.1);
  EXPECT_THAT(failure.finding().explanation().unusual(), IsEmpty());
}

TEST(Convincing, AnAbsurdAttributeGivesWayToAnOrdinaryOneIfThatFailsToo) {
  // It ignores epsilon, which on a row of ones shows only with an absurd one.
  const auto backend = Spoiled([](const Case&, const Call& call, Tensor& y) {
    if (call.node().op == "RMSNormalization" && call.Input(0).Float(0) > 1) Bump(y);
    if (call.node().op == "RMSNormalization" && call.Float("epsilon") < 0) Bump(y);
  });
  Case c = OneNode("RMSNormalization", {F32({1}, {1}), F32({1}, {1})}, {{"epsilon", -0.5F}});
  c.opsets[""] = 23;
  const v1::Failure failure = Reduced(c, *backend);
  EXPECT_THAT(failure.finding().explanation().unusual(), IsEmpty());
  EXPECT_THAT(FromProto(failure.example())->nodes[0].attributes, IsEmpty());
}

TEST(Convincing, WhatIsNeededStaysAndIsCalledUnusual) {
  const auto backend = Spoiled([](const Case&, const Call& call, Tensor& y) {
    if (call.node().op == "Abs" && std::isnan(y.Float(0))) y.SetFloat(0, 1);
  });
  const v1::Failure failure = Reduced(OneNode("Abs", {F32({2}, {NAN, 3})}), *backend);
  EXPECT_THAT(failure.finding().explanation().unusual(), ElementsAre("NaN"));
}

TEST(Explanations, NoTypeIsSaidToPassInWhichTheGraphIsInvalid) {
  const auto backend = Spoiled([](const Case& c, const Call& call, Tensor& y) {
    if (call.node().op == "Gemm" && FindLeaf(c, call.node().inputs[0]) == nullptr &&
        c.nodes[0].op == "Transpose") {
      Bump(y);
    }
  });
  const Case c{.opsets = {{"", 19}},
               .inputs = {{"a", F32({1, 1}, {2})}, {"b", F32({1, 1}, {3})}},
               .nodes = {{"", "Transpose", {"a"}, {"t"}}, {"", "Gemm", {"t", "b"}, {"y"}}},
               .outputs = {{"y"}}};
  const v1::Failure failure = Reduced(c, *backend);
  EXPECT_THAT(failure.finding().explanation().passing_types(), IsEmpty());
  EXPECT_THAT(failure.trigger().nodes(1).producers(), ElementsAre(0));

  Case apart = c;
  apart.nodes[1].inputs[0] = "a";
  apart.outputs.push_back({"t"});
  EXPECT_TRUE(TriggerMatcher(Oracle(c)).Fits(failure.trigger()));
  EXPECT_FALSE(TriggerMatcher(Oracle(apart)).Fits(failure.trigger()));
}

TEST(Explanations, NameOnlyOpsetsThatTheBackendReadsAndFindAChangeWithinAVersion) {
  const auto backend = Spoiled(
      [](const Case&, const Call& call, Tensor& y) {
        if (call.node().op == "Neg" && call.opset() >= 15 && call.opset() <= 20) Bump(y);
      },
      {.name = "bad", .family = "bad", .newest_opset = 22});
  Case c = OneNode("Neg", {F32({1}, {1})});
  c.opsets[""] = 19;
  const v1::Explanation why = Reduced(c, *backend).finding().explanation();
  EXPECT_EQ(Ranges(why.failing_opsets()), "15-20");
  EXPECT_EQ(Ranges(why.passing_opsets()), "7-14, 21-22");
}

TEST(Noise, ABackendThatFailsAtRandomIsOneFindingAndHidesNoRealOne) {
  Rng coin(5);
  const auto backend = Spoiled([&](const Case& c, const Call& call, Tensor& y) {
    const bool last = &call.node() == &c.nodes.back();
    if (last && coin.Chance(0.02)) return Bump(y);
    if (call.node().op == "Floor" && y.dtype() == DType::kFloat16) Bump(y);
  });
  std::set<std::string> titles;
  for (const v1::Failure& failure : Filed(*backend, {"Floor", "Ceil", "Sub", "Transpose"}, 3000)) {
    titles.insert(failure.finding().title().substr(0, failure.finding().title().find(" (")));
  }
  EXPECT_THAT(titles, ElementsAre("bad 1: Floor gives wrong values in float16",
                                  "bad 1: any case gives wrong values, flaky"));
}

TEST(Causes, AFaultOfEveryOperatorIsFiledOnce) {
  const auto backend = Spoiled([](const Case&, const Call& call, Tensor& y) {
    if (call.HasInput(0) && call.Input(0).dtype() == DType::kBFloat16) y.SetFloat(0, 1234);
  });
  const std::vector<v1::Failure> filed =
      Filed(*backend, {"Neg", "Sub", "Transpose", "Concat"}, 400);
  ASSERT_THAT(filed, Not(IsEmpty()));
  for (const v1::Failure& failure : filed) {
    EXPECT_EQ(Between(failure, filed[0]), Kinship::kSame) << failure.finding().title();
  }
}

TEST(Causes, OneClampOrOneComparisonInSeveralOperatorsIsOneGroup) {
  const auto backend = Spoiled([](const Case&, const Call& call, Tensor& y) {
    const std::string& op = call.node().op;
    if ((op == "Sub" || op == "Exp") && IsFloat(y.dtype()) && y.Float(0) == INFINITY) {
      y.SetFloat(0, FormatOf(y.dtype()).max);
    }
    const int bits = op == "Sign" || op == "Max" ? 31 : op == "Abs" ? 53 : 0;
    if (bits > 0 && y.dtype() == DType::kInt64 && call.Input(0).Int(0) >> bits > 0) Bump(y);
  });
  const Tensor huge = I64({1}, {int64_t{1} << 60});
  const v1::Failure sub = Reduced(OneNode("Sub", {F32({1}, {INFINITY}), F32({1}, {1})}), *backend);
  const v1::Failure exp = Reduced(OneNode("Exp", {F32({1}, {1000})}), *backend);
  const v1::Failure sign = Reduced(OneNode("Sign", {huge}), *backend);
  const v1::Failure max = Reduced(OneNode("Max", {huge, I64({1}, {1})}), *backend);
  const v1::Failure abs = Reduced(OneNode("Abs", {huge}), *backend);
  EXPECT_EQ(Between(sub, exp), Kinship::kGroup);
  EXPECT_EQ(Between(sign, max), Kinship::kGroup);
  EXPECT_EQ(Between(sign, abs), Kinship::kNone);
  EXPECT_EQ(Between(sub, sign), Kinship::kNone);
}

TEST(Causes, AConditionThatOnlyTheCasesOwnValuesNeedIsDropped) {
  // It never looks past the first element, which a tie shows only with select_last_index.
  const auto backend = Spoiled([](const Case&, const Call& call, Tensor& y) {
    if (call.node().op == "ArgMax") y.SetInt(0, 0);
  });
  const v1::Failure tie =
      Reduced(OneNode("ArgMax", {F32({2}, {1, 1})}, {{"select_last_index", int64_t{1}}}), *backend);
  EXPECT_EQ(tie.finding().title(), "bad 1: ArgMax gives wrong values");
}

TEST(Headline, IsTheLineThatSaysWhatWentWrong) {
  const std::pair<const char*, const char*> messages[] = {
      {"Non-zero status code returned while running Pad node. Name:'' Status Message: Cannot use "
       "'reflect' mode on axis: 2 with zero effective input extent",
       "Cannot use 'reflect' mode on axis: 2 with zero effective input extent"},
      {"Exception during initialization: lrn.h:24 ns::LRN<T>::LRN(const Info&) [with T = float] "
       "alpha_ > 0.0f was false.",
       "alpha_ > 0.0f was false."},
      {"pool.h:104 V ns::Pool::Size(const Shape&) const n > 0 was false. Only N can be zero. "
       "Got:{1,0}",
       "Only N can be zero. Got:{1,0}"},
      {"Node () Op (Mul) [ShapeInferenceError] Incompatible dimensions", "Incompatible dimensions"},
      {"Translating node #2\n\nCaused by:\n    0: wiring Resize\n    1: Neither scales nor sizes "
       "are "
       "known\n\nStack backtrace:\n   0: anyhow::new\n  31: _start",
       "Neither scales nor sizes are known"},
      {"thread '<unnamed>' panicked at src/ops/pad.rs:41:9:\nattempt to subtract with overflow\n"
       "stack backtrace:\n   0: rust_begin_unwind\n  20: _start",
       "attempt to subtract with overflow"},
      {"Traceback (most recent call last):\n  File \"b.py\", line 3, in run\n    f()\nValueError: "
       "operands could not be broadcast",
       "operands could not be broadcast"},
      {"Check 'false' failed at a.cpp:150:\nConversion failed:\nPermutation is not valid for a "
       "scalar\n\nSummary:\n-- Conversion is failed for: Transpose-19",
       "Permutation is not valid for a scalar"}};
  for (const auto& [message, headline] : messages) EXPECT_EQ(Headline(message), headline);

  const auto signature = [](std::string_view cause, int frames) {
    std::string message = absl::StrCat("Failed\n\nCaused by:\n    ", cause, "\n\nStack backtrace:");
    for (int i = 0; i < frames; ++i)
      absl::StrAppend(&message, "\n  ", i, ": frame", std::string(i, 'x'));
    return ErrorSignature(OneNode("Abs", {}), {Verdict::kRejected, message});
  };
  EXPECT_EQ(signature("the scales are not known in advance", 3),
            signature("the scales are not known in advance", 9));
  EXPECT_NE(signature("the scales are not known in advance", 3),
            signature("the axis is out of the range", 3));
}

TEST(StackSignature, IsTheTopOfTheRuntimesOwnFrames) {
  EXPECT_EQ(StackSignature("killed by SIGSEGV\n    #0 __memmove_avx\n    #1 ns::Pad\n    #2 "
                           "libx.so+0x12\n    #3 ns::Pad::Compute\n    #4 ns::Run"),
            "ns::Pad < ns::Pad::Compute");
  EXPECT_EQ(StackSignature("    #0 0x4f2a in k::Conv<float>(int) conv.cc:3"), "k::Conv");
  EXPECT_EQ(StackSignature("    #0 abort\n    #1 malloc_printerr\n    #2 _int_free\n    #3 ns::F"),
            "");
  EXPECT_EQ(StackSignature("killed by SIGABRT"), "");
}

TEST(Titles, FitAHundredCharactersAndKeepWhatIsSearchedFor) {
  Case c;
  for (const char* op : {"DequantizeLinear", "DequantizeLinear", "Transpose", "Conv", "Clip",
                         "Relu", "QuantizeLinear"}) {
    c.nodes.push_back({.op = op});
  }
  v1::Explanation why;
  why.set_optimization("extended");
  why.add_passes("QDQSelectorActionTransformer");
  why.add_failing_types("uint8");
  why.add_passing_types("int8");
  const auto title = [&](const Judgement& judgement) {
    return DescribeAsItIs(c, {"ort", "ort", "1.24.2"}, judgement, "", why).finding().title();
  };
  EXPECT_EQ(
      title({Verdict::kMismatch}),
      "ort 1.24.2: DQ … Conv … Q gives wrong values in uint8 after QDQSelectorActionTransformer");
  const std::string rejected =
      title({Verdict::kRejected, "zéro point " + std::string(300, 'x') + " é"});
  EXPECT_THAT(rejected, HasSubstr(": zéro point"));
  EXPECT_THAT(std::ranges::count_if(rejected, [](char x) { return (x & 0xc0) != 0x80; }), Le(100));
}

}  // namespace
}  // namespace opdiff
