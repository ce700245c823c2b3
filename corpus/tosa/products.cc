// TOSA's convolutions and matrix products. Integers that ONNX has no such operator for are summed
// in float64, which holds every int48 exactly.
#include <utility>

#include "corpus/tosa/operators.h"

namespace opdiff::tosa {
namespace {

using enum DType;

// The first two inputs, and what is subtracted from each.
struct Factors {
  std::string values[2];
  int64_t zero_points[2];
};

DTypeSet SumTypes(DType factor) {
  if (IsFloat(factor)) return {factor, kFloat32};
  return {factor == kInt8 ? kInt32 : kInt64};
}

absl::StatusOr<Factors> ReadFactors(const Operation& op, int rank, DType second, Parameter first_zp,
                                    Parameter second_zp) {
  for (const size_t i : {0, 1}) ABSL_RETURN_IF_ERROR(op.CheckRank(i, rank));
  ABSL_RETURN_IF_ERROR(op.CheckType(1, {second}));
  ABSL_RETURN_IF_ERROR(op.CheckResult(SumTypes(op.dtype())));
  ABSL_RETURN_IF_ERROR(CheckAccumulator(op, SumTypes(op.dtype())));
  Factors factors = {{op.Input(0), op.Input(1)}, {}};
  ABSL_ASSIGN_OR_RETURN(factors.zero_points[0], op.ZeroPoint(first_zp, 0));
  ABSL_ASSIGN_OR_RETURN(factors.zero_points[1], op.ZeroPoint(second_zp, 1));
  return factors;
}

// For an operator of an input, weights and a bias.
absl::StatusOr<Factors> ReadLayer(const Operation& op, int rank) {
  ABSL_ASSIGN_OR_RETURN(Factors factors,
                        ReadFactors(op, rank, IsFloat(op.dtype()) ? op.dtype() : kInt8,
                                    {"input_zp", 3}, {"weight_zp", 4}));
  ABSL_RETURN_IF_ERROR(op.CheckType(2, {op.result().dtype}));
  ABSL_RETURN_IF_ERROR(op.CheckRank(2, 1));
  const Dims& result = op.result().dims;
  if (op.dims(2)[0] != 1 && !result.empty() && op.dims(2)[0] != result.back()) {
    return Invalid("the bias has ", op.dims(2)[0], " values; expected 1 or ", result.back());
  }
  return factors;
}

// Applies Conv, ConvTranspose or MatMul, or the form that it has for int8. The result has the type
// of the operator's.
std::string Multiply(const Operation& op, const std::string& name, const Factors& factors,
                     Attributes attributes = {}) {
  GraphBuilder& graph = op.graph();
  const DType result = op.result().dtype;
  std::vector<std::string> inputs = {factors.values[0], factors.values[1]};
  if (op.dtype() == kInt8 && name != "ConvTranspose") {
    for (const int64_t zero_point : factors.zero_points) {
      inputs.push_back(graph.Scalar(kInt8, static_cast<double>(zero_point)));
    }
    return graph.Emit(name + "Integer", std::move(inputs), std::move(attributes));
  }
  const DType wide = IsFloat(result) || name == "MatMul" ? result : kFloat64;
  for (const size_t i : {0, 1}) {
    inputs[i] = op.Convert(inputs[i], op.dtype(i), wide);
    if (const auto zero_point = static_cast<double>(factors.zero_points[i]); zero_point != 0) {
      inputs[i] = graph.Emit("Sub", {inputs[i], graph.Scalar(wide, zero_point)});
    }
  }
  return op.Convert(graph.Emit(name, std::move(inputs), std::move(attributes)), wide, result);
}

std::string AddBias(const Operation& op, const std::string& sums) {
  return op.graph().Emit("Add", {sums, op.Input(2)});
}

}  // namespace

// Weights are [filters, …kernel, channels], or for a depthwise one […kernel, channels, multiplier].
Spelled Conv(const Operation& op, const Row& row) {
  const int rank = row.name == "CONV3D" ? 5 : 4;
  const bool depthwise = row.name == "DEPTHWISE_CONV2D";
  ABSL_ASSIGN_OR_RETURN(Factors factors, ReadLayer(op, rank));
  const Dims& weights = op.dims(1);
  const int64_t channels = op.dims().back();
  if (weights[depthwise ? 2 : rank - 1] != channels) {
    return Invalid("the weights have dims ", ToString(weights), "; expected ", channels,
                   " channels like the input");
  }
  const auto first = weights.begin() + (depthwise ? 0 : 1);
  const Dims kernel(first, first + rank - 2);
  ABSL_ASSIGN_OR_RETURN(const Dims dilation, op.AttributeInts("dilation", rank - 2, 1));
  ABSL_ASSIGN_OR_RETURN(Attributes window, SlidingWindow(op, kernel, dilation));
  GraphBuilder& graph = op.graph();
  auto& [x, w] = factors.values;
  x = graph.ChannelsFirst(x, rank);
  if (depthwise) {
    window["group"] = channels;
    w = graph.Transpose(graph.Reshape(w, {kernel[0], kernel[1], channels * weights[3], 1}),
                        {2, 3, 0, 1});
  } else {
    w = graph.ChannelsFirst(w, rank);
  }
  return AddBias(op, graph.ChannelsLast(Multiply(op, "Conv", factors, std::move(window)), rank));
}

Spelled FullyConnected(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(Factors factors, ReadLayer(op, 2));
  factors.values[1] = op.graph().Transpose(factors.values[1], {1, 0});
  return AddBias(op, Multiply(op, "MatMul", factors));
}

Spelled MatMul(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(const Factors factors,
                        ReadFactors(op, 3, op.dtype(), {"a_zp", 2}, {"b_zp", 3}));
  if (op.dims(0)[0] != op.dims(1)[0] && !op.IsNewer()) {
    return Invalid("the inputs have ", op.dims(0)[0], " and ", op.dims(1)[0],
                   " batches; expected as many in each");
  }
  return Multiply(op, "MatMul", factors);
}

// `out_pad` extends the output with elements that hold only the bias, or crops it.
Spelled TransposeConv(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(Factors factors, ReadLayer(op, 4));
  ABSL_ASSIGN_OR_RETURN(const Dims stride, op.AttributeInts("stride", 2, 1));
  ABSL_ASSIGN_OR_RETURN(const Dims pad, op.AttributeInts("out_pad", 4, INT32_MIN));
  for (size_t i = 0; i < pad.size(); ++i) {
    if (const int64_t kernel = op.dims(1)[1 + i / 2]; pad[i] <= -kernel) {
      return Invalid("'out_pad' has ", pad[i], "; expected more than -", kernel);
    }
  }
  ABSL_ASSIGN_OR_RETURN(const Dims shape, op["output_shape"].Ints());
  if (!shape.empty() && shape != op.result().dims) {
    return Invalid("'output_shape' is ", ToString(shape), "; expected the output's, ",
                   ToString(op.result().dims));
  }
  GraphBuilder& graph = op.graph();
  auto& [x, w] = factors.values;
  x = graph.ChannelsFirst(x, 4);
  w = graph.Transpose(w, {3, 0, 1, 2});
  std::string y =
      graph.ChannelsLast(Multiply(op, "ConvTranspose", factors, {{"strides", stride}}), 4);
  if (pad != Dims(4, 0)) {
    y = graph.Emit("Pad", {y, graph.Ints({0, pad[0], pad[2], 0, 0, pad[1], pad[3], 0})});
  }
  return AddBias(op, y);
}

}  // namespace opdiff::tosa
