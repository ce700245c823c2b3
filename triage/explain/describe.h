// Puts a failure into words.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "checker/opinions.h"
#include "checker/verdict.h"
#include "opdiff/v1/finding.pb.h"
#include "triage/explain/title.h"  // IWYU pragma: export

namespace opdiff {

// The failure of a case, with a title that a maintainer would search for. Unless the case is
// `minimal`, it may have conditions that the failure does not need, and none is put in words.
v1::Failure DescribeFailure(const Case& c, const BackendInfo& backend, const Judgement& judgement,
                            v1::Trigger trigger, v1::Explanation explanation = {},
                            bool minimal = true);

// A failure that cannot be run again or shrunk. Those with the same `cause` are one finding.
v1::Failure DescribeAsItIs(const Case& c, const BackendInfo& backend, const Judgement& judgement,
                           std::string_view cause, v1::Explanation explanation = {});

// The case's operators, as in "Pad MaxPool". It serves as the `cause` for DescribeAsItIs when
// nothing better is known.
std::string OperatorNames(const Case& c);

// A finer one, with each node's modes and optional inputs: "Attention,is_causal=1,attn_mask".
std::string OperatorsAndModes(const Case& c);

// A coarser `cause`: the operator of a single node, or else "a graph".
std::string OperatorOrGraph(const Case& c);

// A failure of the reference itself, for when all the other backends agree against it. The
// reference's opinion is the last in `opinions`.
v1::Failure DescribeOutvoted(const Case& c, const std::vector<Opinion>& opinions);

// Whether the outputs are small enough for a finding to keep.
bool IsWorthKeeping(const Outcome& outcome);

// An opinion with its outputs, as a finding keeps it.
v1::Judgement ToProto(const Opinion& opinion, const Case& c, bool with_outputs = true);

}  // namespace opdiff
