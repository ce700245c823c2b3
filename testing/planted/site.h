// What a fault sees of a node, and the ways in which faults spoil one.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ops/call.h"

namespace opdiff::planted {

// How a faulty kernel misreads its node.
struct Misreading {
  Attributes attributes;
  std::map<size_t, Tensor> inputs;
  std::optional<int> opset;
};

// The outputs of the misread node. Nothing, if that node is not valid.
std::optional<std::vector<Tensor>> Compute(const Call& call, const Misreading& misreading);

// A node's operands and right outputs in one run. An omitted operand is an empty tensor.
struct NodeValues {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

// A node that the correct kernel has computed, and whose outputs a fault may now change.
struct Site {
  const Call& call;
  const std::vector<Tensor>& right;
  // What the backend will answer. Another fault in the operator may have changed it already.
  absl::Span<Tensor> outputs;
  Tensor& y;
  // The case, with its session.
  const Case& subject;
  // The same node in the session's earlier feeds, oldest first. Types and ranks are as now.
  absl::Span<const NodeValues> earlier;
  // For a fused pair: the first node, and the input that it feeds.
  const Call* producer = nullptr;
  size_t fused_input = 0;

  const Tensor& x(size_t index = 0) const { return call.Input(index); }
  bool Is(DType dtype) const { return x().dtype() == dtype; }

  // The element of an input that broadcasting takes to element `i` of the output.
  int64_t Source(size_t input, int64_t i) const;

  // Whether `axis` or `axes` names the last axis and no other.
  bool AlongRows() const;

  // Replaces the outputs by those of the misread node, if they differ from the correct ones.
  void Rerun(const Misreading& misreading);

  // The same for the elements of `y` from position `first` on along `axis`, and no others.
  void RerunFrom(int64_t axis, int64_t first, const Misreading& misreading);

  // Replaces the elements of `y` whose input, in an operator of one operand, is `affected`.
  void Replace(absl::FunctionRef<bool(double x)> affected,
               absl::FunctionRef<double(double x, double y)> wrong);
};

// The factor of the "precision" faults: about 800 units in the last place of a float32.
inline constexpr double kSlightlyMore = 1 + 1e-4;

// The length of the last axis.
int64_t RowLength(const Tensor& x);

// The elements in one channel of one image.
int64_t PlaneSize(const Tensor& x);

// The length of an axis, which may be negative, as may those below.
int64_t Length(const Tensor& x, int64_t axis);

// Visits each element whose position along `axis` is in [first, end). `step` is the distance
// between neighbours on that axis.
void ForPositions(const Tensor& x, int64_t axis, int64_t first, int64_t end,
                  absl::FunctionRef<void(int64_t i, int64_t position, int64_t step)> visit);

// With zeros at the positions [first, end) of `axis`, as if they were not written or not read.
Tensor Zeroed(Tensor x, int64_t axis, int64_t first, int64_t end = INT64_MAX);

// The same for positions in the flattened tensor.
Tensor ZeroedElements(const Tensor& x, int64_t first, int64_t end = INT64_MAX);

// As read by a kernel whose position on `axis` starts again after `period`.
Tensor Wrapped(const Tensor& x, int64_t axis, int64_t period);

// Whether a loop over `length` elements runs whole vectors and then a tail of `left` lanes.
bool HasTail(int64_t length, int lanes, int left);

// A sum of `count` terms in a float16 accumulator.
double HalfSum(int64_t count, absl::FunctionRef<double(int64_t)> term);

// Each element after a round trip through another type.
Tensor Through(DType detour, Tensor x);

Tensor Scaled(Tensor x, double factor);

}  // namespace opdiff::planted
