// Short ways for tests to write cases.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/case.h"
#include "gmock/gmock.h"  // IWYU pragma: export
#include "ops/operator.h"

namespace opdiff {

Tensor F32(Dims dims, absl::Span<const double> values);
Tensor I64(Dims dims, absl::Span<const int64_t> values);

// A case of one node. `op` is a qualified name, such as "Abs" or "tosa.GATHER". The opset is the
// operator's last, unless one is given.
Case OneNode(std::string_view op, const std::vector<std::optional<Tensor>>& inputs,
             Attributes attributes = {}, int opset = 0, int outputs = 1);

// The case with one more node, which takes its output first.
Case Then(Case c, const std::string& op, std::vector<Tensor> operands = {}, Attributes with = {});

// An output of a valid case, by the reference. Fails the test if the case is not valid.
Bounded Expected(const Case& c, size_t output = 0);

// Why the reference refuses a case; empty if it does not.
std::string Refusal(const Case& c);

// The first way in which outputs are illegal for a valid case; empty if they are legal.
std::string Illegal(const Case& c, const std::vector<Tensor>& outputs);

// For suites with a test for each operator, which --gtest_filter='*/Conv' selects.
std::vector<const Operator*> EveryOperator();
std::string OperatorTestName(const testing::TestParamInfo<const Operator*>& info);

// How many cases a property test draws: `usual`, or $OPDIFF_TEST_CASES for a longer run.
int CaseCount(int usual);

}  // namespace opdiff
