// The operators that campaigns favour.
#pragma once

#include <algorithm>
#include <string_view>

#include "ops/operator.h"

namespace opdiff {

// These take most of the time of real models, and have the most blocked and threaded code.
inline constexpr std::string_view kCommonOperators[] = {"Add",
                                                        "ArgMax",
                                                        "ArgMin",
                                                        "Attention",
                                                        "AveragePool",
                                                        "BatchNormalization",
                                                        "Cast",
                                                        "Clip",
                                                        "Concat",
                                                        "Conv",
                                                        "ConvInteger",
                                                        "ConvTranspose",
                                                        "CumSum",
                                                        "DequantizeLinear",
                                                        "Div",
                                                        "DynamicQuantizeLinear",
                                                        "Einsum",
                                                        "Erf",
                                                        "Exp",
                                                        "Expand",
                                                        "Gather",
                                                        "GatherElements",
                                                        "GatherND",
                                                        "Gelu",
                                                        "Gemm",
                                                        "GlobalAveragePool",
                                                        "GlobalMaxPool",
                                                        "GridSample",
                                                        "GroupNormalization",
                                                        "InstanceNormalization",
                                                        "LayerNormalization",
                                                        "LogSoftmax",
                                                        "MatMul",
                                                        "MatMulInteger",
                                                        "MatMulNBits",
                                                        "MaxPool",
                                                        "Mul",
                                                        "NonZero",
                                                        "Pad",
                                                        "Pow",
                                                        "QLinearConv",
                                                        "QLinearMatMul",
                                                        "QuantizeLinear",
                                                        "RMSNormalization",
                                                        "Range",
                                                        "ReduceL2",
                                                        "ReduceMax",
                                                        "ReduceMean",
                                                        "ReduceMin",
                                                        "ReduceSum",
                                                        "Relu",
                                                        "Resize",
                                                        "RotaryEmbedding",
                                                        "ScatterElements",
                                                        "ScatterND",
                                                        "Sigmoid",
                                                        "Slice",
                                                        "Softmax",
                                                        "Split",
                                                        "Sub",
                                                        "Tanh",
                                                        "Tile",
                                                        "TopK",
                                                        "Transpose",
                                                        "Where"};

inline bool IsCommon(const Operator& op) {
  return op.domain != kCannDomain && std::ranges::count(kCommonOperators, op.name) > 0;
}

}  // namespace opdiff
