// Functions of one float, activations among them.
#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace opdiff::kernels {

enum class Unary : uint8_t {
  // Arithmetic.
  kAbs,
  kNeg,
  kSign,
  kFloor,
  kCeil,
  kRound,  // Ties go to even.
  kReciprocal,
  kSqrt,
  kIsNan,  // 1 or 0.
  kIsInf,  // alpha for -infinity, beta for +infinity, else 0.
  kRelu,
  kLeakyRelu,        // alpha is the slope below zero.
  kThresholdedRelu,  // x above alpha, else 0.
  kHardSigmoid,      // alpha × x + beta, clipped to [0, 1].
  kHardSwish,
  kSoftsign,
  kClip,  // To [alpha, beta]; beta wins where they cross.

  // Transcendental.
  kExp,
  kLog,
  kErf,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kSigmoid,
  kSelu,  // beta × (x above zero, else alpha × (exp(x) - 1)).
  kCelu,  // x above zero, else alpha × (exp(x / alpha) - 1).
  kGelu,
  kGeluByTanh,
  kSoftplus,
  kMish,
};

struct UnaryOp {
  Unary function;
  double alpha = 0;
  double beta = 0;
};

// `count` is a multiple of kBlockMultiple, and the arrays do not overlap.
void ApplyToFloats(const UnaryOp& op, const float* from, float* to, size_t count);

// `x` is of any float type.
Tensor Apply(const UnaryOp& op, const Tensor& x);

}  // namespace opdiff::kernels
