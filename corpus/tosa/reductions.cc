// TOSA's reductions and pools. ONNX leaves open what their maxima make of NaN, so NaN is taken out
// first, and put back where `nan_mode` wants it.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/functional/function_ref.h"
#include "corpus/tosa/operators.h"

namespace opdiff::tosa {
namespace {

using enum DType;

// Applies the ONNX operator to a tensor with the dims of the first input.
using Fold = absl::FunctionRef<std::string(const std::string&)>;

// The first input, with a value that wins over no other in place of NaN.
std::string WithoutNan(const Operation& op, const std::string& is_nan, bool largest) {
  GraphBuilder& graph = op.graph();
  const std::string loser = graph.Scalar(op.dtype(), largest ? -INFINITY : INFINITY);
  return graph.Emit("Where", {is_nan, loser, op.Input()});
}

// `narrowest` is a type that `fold` takes and that holds the first input's integers.
Spelled FoldExtreme(const Operation& op, bool largest, DType narrowest, Fold fold) {
  ABSL_ASSIGN_OR_RETURN(const bool ignores_nan, op.IgnoresNan());
  GraphBuilder& graph = op.graph();
  if (!IsFloat(op.dtype())) {
    const DType wide = op.dtype() == kInt8 ? kInt8 : narrowest;
    return op.Convert(fold(op.Convert(op.Input(), op.dtype(), wide)), wide, op.dtype());
  }
  const std::string is_nan = graph.Emit("IsNaN", {op.Input()});
  const std::string y = fold(WithoutNan(op, is_nan, largest));
  // A maximum of flags tells whether any is set, and a minimum whether all are.
  const bool inverts = largest == ignores_nan;
  const std::string flags = graph.Cast(inverts ? graph.Emit("Not", {is_nan}) : is_nan, kFloat32);
  const std::string folded = graph.Cast(fold(flags), kBool);
  const std::string nan = graph.Scalar(op.dtype(), NAN);
  return graph.Emit("Where", {folded, inverts ? y : nan, inverts ? nan : y});
}

absl::StatusOr<Attributes> PoolWindow(const Operation& op) {
  ABSL_RETURN_IF_ERROR(op.CheckRank(0, 4));
  ABSL_ASSIGN_OR_RETURN(const Dims kernel, op.AttributeInts("kernel", 2, 1));
  ABSL_ASSIGN_OR_RETURN(const Dims pad, op.AttributeInts("pad", 4, 0));
  if (std::max(pad[0], pad[1]) >= kernel[0] || std::max(pad[2], pad[3]) >= kernel[1]) {
    return Invalid("'pad' is ", ToString(pad), "; expected less than the kernel, ",
                   ToString(kernel));
  }
  return SlidingWindow(op, kernel, {1, 1});
}

std::string Pool(const Operation& op, const char* name, const std::string& x,
                 const Attributes& window) {
  GraphBuilder& graph = op.graph();
  return graph.ChannelsLast(graph.Emit(name, {graph.ChannelsFirst(x, 4)}, window), 4);
}

}  // namespace

// The first NaN wins, or else none does. Versions without `nan_mode` pass over it.
Spelled ArgMax(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, op.Axis());
  ABSL_ASSIGN_OR_RETURN(const bool ignores_nan, op.IgnoresNan(/*fallback=*/true));
  GraphBuilder& graph = op.graph();
  const auto first_largest = [&](const std::string& x) {
    return graph.Cast(graph.Emit("ArgMax", {x}, {{"axis", axis}, {"keepdims", int64_t{0}}}),
                      kInt32);
  };
  if (!IsFloat(op.dtype())) return first_largest(op.Input());
  const std::string is_nan = graph.Emit("IsNaN", {op.Input()});
  const std::string numbers = WithoutNan(op, is_nan, /*largest=*/true);
  const auto any = [&](const std::string& flags) {
    return graph.Cast(
        graph.Emit("ReduceMax", {flags, graph.Ints({axis})}, {{"keepdims", int64_t{0}}}), kBool);
  };
  if (!ignores_nan) {
    const std::string flags = graph.Cast(is_nan, kInt32);
    return graph.Emit("Where", {any(flags), first_largest(flags), first_largest(numbers)});
  }
  // Where all are NaN or -infinity, the first -infinity wins.
  const std::string above = graph.Emit("Greater", {numbers, graph.Scalar(op.dtype(), -INFINITY)});
  const std::string is_number = graph.Cast(graph.Emit("Not", {is_nan}), kInt32);
  return graph.Emit(
      "Where", {any(graph.Cast(above, kInt32)), first_largest(numbers), first_largest(is_number)});
}

Spelled AvgPool(const Operation& op, const Row& row) {
  ABSL_ASSIGN_OR_RETURN(const Attributes window, PoolWindow(op));
  ABSL_ASSIGN_OR_RETURN(const int64_t input_zp, op.ZeroPoint({"input_zp", 1}));
  ABSL_ASSIGN_OR_RETURN(const int64_t output_zp, op.ZeroPoint({"output_zp", 2}));
  if (IsFloat(op.dtype())) {
    ABSL_RETURN_IF_ERROR(CheckAccumulator(op, {op.dtype(), kFloat32}));
    return Pool(op, "AveragePool", op.Input(), window);
  }
  ABSL_RETURN_IF_ERROR(CheckAccumulator(op, {kInt32}));
  ABSL_ASSIGN_OR_RETURN(const Dims pad, op.AttributeInts("pad", 4, 0));
  return op.EmitOwn(std::string(row.name), {op.Input()},
                    {{"kernel", window.at("kernel_shape")},
                     {"stride", window.at("strides")},
                     {"pad", pad},
                     {"input_zp", input_zp},
                     {"output_zp", output_zp}});
}

Spelled MaxPool(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(const Attributes window, PoolWindow(op));
  return FoldExtreme(op, /*largest=*/true, kFloat32,
                     [&](const std::string& x) { return Pool(op, "MaxPool", x, window); });
}

Spelled Reduce(const Operation& op, const Row& row) {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, op.Axis());
  return op.graph().Emit(std::string(row.onnx), {op.Input(), op.graph().Ints({axis})});
}

Spelled ReduceExtreme(const Operation& op, const Row& row) {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, op.Axis());
  return FoldExtreme(op, row.onnx == "ReduceMax", kInt32, [&](const std::string& x) {
    return op.graph().Emit(std::string(row.onnx), {x, op.graph().Ints({axis})});
  });
}

}  // namespace opdiff::tosa
