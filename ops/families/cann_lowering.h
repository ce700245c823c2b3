// What the lowerings of CANN's operators share.
#pragma once

#include "ops/lowering.h"

namespace opdiff {

// Unsupported if the case's ONNX opset lacks what these lowerings use: bfloat16 came with opset 13,
// and Max, Min and Equal of every type just before it.
inline absl::Status CheckCannLowering(const Call& call, const Lowering& onnx) {
  constexpr int kOpset = 13;
  if (onnx.opset() >= kOpset) return absl::OkStatus();
  return Unsupported(call.node().op, " is lowered to ONNX opset ", kOpset, " or later, not to ",
                     onnx.opset());
}

}  // namespace opdiff
