#pragma once

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "core/tensor.h"
#include "kernels/sweep.h"
#include "kernels/tiles.h"
#include "kernels/unary.h"

namespace opdiff::kernels {

// The convolution of x [N, C, …] with w [M, C / groups, …], plus the bias [M], which has the dims
// [N, M, …] that the axes give. All are float32, all float64, or all int32. Only float32 may have
// an activation.
Tensor Convolve(const Tensor& x, const Tensor& w, const Tensor& bias, int64_t groups,
                absl::Span<const SweepAxis> axes, const std::optional<UnaryOp>& activation = {});

struct ConvolutionOptions {
  Packing packing = Packing::kPlain;
  // Each byte of the padding.
  std::byte padding{0};
  std::optional<UnaryOp> activation;
};

// The same for operands whose channels InWords may have gathered. Empty if an operand is, or if the
// windows are mostly padding or holes.
std::optional<Tensor> ConvolveWords(const Tensor& x, const Tensor& w, const Tensor& bias,
                                    int64_t groups, absl::Span<const SweepAxis> axes,
                                    const ConvolutionOptions& options);

// A tensor [N, M, …] whose channels hold the elements of `bias`.
Tensor FillChannels(const Tensor& bias, const Dims& dims);

}  // namespace opdiff::kernels
