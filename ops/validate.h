// Checks one node against its operator's specification.
#pragma once

#include <vector>

#include "ops/operator.h"

namespace opdiff {

// Finds the node's operator; unsupported if it is not specified.
absl::StatusOr<const Operator*> OperatorOf(const Node& node);

// Checks the node against its schema. `inputs` has null for an omitted one.
absl::StatusOr<Call> BindCall(const Operator& op, const Node& node, int opset,
                              std::vector<const Tensor*> inputs, Budget budget = {},
                              Readings* readings = nullptr);

// Checks the operator's own rules and the size of the results. One type for each output.
absl::StatusOr<TensorTypes> InferOutputs(const Operator& op, const Call& call, Budget budget = {});

// The axis counted from the front. Invalid outside [-rank, rank - 1].
absl::StatusOr<int> CheckAxis(int64_t axis, int rank);

// Likewise for a list, which is undefined if it repeats an axis.
absl::StatusOr<std::vector<int>> CheckAxes(absl::Span<const int64_t> axes, int rank);

// The result of NumPy's broadcasting.
absl::StatusOr<Dims> Broadcast(const Dims& a, const Dims& b);

// Invalid unless the input of that name, where it is given, has this rank.
absl::Status CheckRank(const Call& call, std::string_view name, int rank);

}  // namespace opdiff
