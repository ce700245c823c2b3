// Functions of one float, activations among them.
#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "core/tensor.h"

namespace opdiff::kernels {

enum class Unary : uint8_t {
  kFloor,
  kRelu,
  kLeakyRelu,  // alpha is the slope below zero.
  kTanh,
  kSigmoid,
  kHardSigmoid,  // alpha × x + beta, clipped to [0, 1].
  kClip,         // To [alpha, beta]; beta wins where they cross.
};

struct UnaryOp {
  Unary function;
  double alpha = 0;
  double beta = 0;
};

void ApplyInPlace(const UnaryOp& op, absl::Span<float> values);

// `x` is of any float type.
Tensor Apply(const UnaryOp& op, const Tensor& x);

}  // namespace opdiff::kernels
