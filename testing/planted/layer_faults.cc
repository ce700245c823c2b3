// Subtle faults in the reduce, norm, pool, matmul and conv families.
#include <algorithm>
#include <cmath>

#include "testing/planted/fault.h"

namespace opdiff::planted {
namespace {

using enum DType;

// Shorter sums take a scalar loop, which is right.
constexpr int64_t kLongSum = 32;

constexpr float kDefaultEpsilon = 1e-5F;

bool Strided(const Call& call) {
  return std::ranges::any_of(call.Ints("strides"), [](int64_t stride) { return stride > 1; });
}

bool OfMatrices(const Site& s) { return s.x().rank() == 2 && s.x(1).rank() == 2; }

// Each output is the sum of `n` consecutive inputs, divided by `divisor`.
void SumRunsInHalf(Site& s, int64_t n, int64_t divisor) {
  if (!s.Is(kFloat32) || n < kLongSum) return;
  for (int64_t i = 0; i < s.y.size(); ++i) {
    const double sum = HalfSum(n, [&](int64_t k) { return s.x().Float(i * n + k); });
    s.y.SetFloat(i, sum / static_cast<double>(divisor));
  }
}

void ReduceSumInHalf(Site& s) {
  if (s.AlongRows()) SumRunsInHalf(s, RowLength(s.x()), 1);
}

// The opset that brought the attribute does not read it.
void ReduceSumNoop(Site& s) {
  if (s.call.opset() == 13) s.Rerun({.attributes = {{"noop_with_empty_axes", int64_t{0}}}});
}

// The last element of each row is not read.
void ReduceMaxTail(Site& s) {
  const int64_t n = RowLength(s.x());
  if (!s.AlongRows() || !HasTail(n, 16, 1)) return;
  Tensor x = s.x();
  for (int64_t i = n - 1; i < x.size(); i += n) x.CopyElement(i, s.x(), i - 1);
  s.Rerun({.inputs = {{0, x}}});
}

// Among equal maxima the lowest lane wins, not the lowest index.
void ArgMaxLanes(Site& s) {
  constexpr int kLanes = 16;
  const int64_t n = RowLength(s.x());
  if (!s.AlongRows() || s.call.Int("select_last_index") != 0) return;
  for (int64_t row = 0; row < s.y.size(); ++row) {
    auto best = static_cast<int64_t>(s.y.Int(row));
    for (int64_t k = best + 1; k < n; ++k) {
      const bool tie = s.x().Float(row * n + k) == s.x().Float(row * n + best);
      if (tie && k % kLanes < best % kLanes) best = k;
    }
    s.y.SetInt(row, best);
  }
}

void CumSumExclusive(Site& s) {
  if (s.call.Int("reverse") == 1 && s.call.Int("axis") < -1) {
    s.Rerun({.attributes = {{"exclusive", int64_t{0}}}});
  }
}

// The change from flattening to one axis comes an opset early.
void SoftmaxEarlyAxis(Site& s) {
  if (s.call.opset() == 12) s.Rerun({.attributes = {{"axis", s.call.Int("axis")}}, .opset = 13});
}

void SoftmaxInHalf(Site& s) {
  const int64_t n = RowLength(s.x());
  if (!s.Is(kFloat32) || !s.AlongRows() || n < kLongSum) return;
  const std::vector<double> x = s.x().Floats();
  for (int64_t start = 0; start < s.y.size(); start += n) {
    const double peak = *std::max_element(x.begin() + start, x.begin() + start + n);
    const auto weight = [&](int64_t k) { return std::exp(x[start + k] - peak); };
    const double sum = HalfSum(n, weight);
    for (int64_t k = 0; k < n; ++k) s.y.SetFloat(start + k, weight(k) / sum);
  }
}

void LayerNormEpsilon(Site& s) {
  if (!s.AlongRows()) s.Rerun({.attributes = {{"epsilon", kDefaultEpsilon}}});
}

// The vector loop takes the processor's estimate of the inverse root as it is.
void InstanceNormEstimate(Site& s) {
  if (s.Is(kFloat32) && PlaneSize(s.x()) >= 16) {
    s.Rerun({.inputs = {{1, Scaled(s.x(1), kSlightlyMore)}}});
  }
}

// Folding into the filters of a Conv with a bias assumes the default epsilon.
void FoldedEpsilon(Site& s) {
  if (s.fused_input == 0 && s.producer->HasInput(2)) {
    s.Rerun({.attributes = {{"epsilon", kDefaultEpsilon}}});
  }
}

void GlobalAverageInHalf(Site& s) { SumRunsInHalf(s, PlaneSize(s.x()), PlaneSize(s.x())); }

void AverageWithoutPads(Site& s) {
  if (s.call.Int("ceil_mode") == 1 && Strided(s.call)) {
    s.Rerun({.attributes = {{"count_include_pad", int64_t{0}}}});
  }
}

// The channels after the last block of eight start from zero.
void MaxPoolBlock(Site& s) {
  const int64_t channels = s.y.dim(1);
  if (!s.Is(kFloat32) || s.y.rank() != 4 || channels < 8) return;
  for (int64_t i = 0; i < s.y.size(); ++i) {
    const int64_t channel = i / PlaneSize(s.y) % channels;
    if (channel >= channels / 8 * 8 && s.y.Float(i) < 0) s.y.SetFloat(i, 0);
  }
}

void MaxPoolStorageOrder(Site& s) {
  if (s.x().rank() == 5) s.Rerun({.attributes = {{"storage_order", int64_t{0}}}});
}

// A Pad with zeros becomes the pool's own padding, which never wins.
void PadIntoMaxPool(Site& s) {
  const Call& pad = *s.producer;
  if (!IsFloat(s.x().dtype()) || pad.opset() < 11 || pad.Float("constant_value") != 0) return;
  const Tensor lowest = Tensor::FromFloats(s.x().dtype(), {}, {-INFINITY});
  if (const auto padded = Compute(pad, {.inputs = {{2, lowest}}})) {
    s.Rerun({.inputs = {{0, padded->front()}}});
  }
}

void MatMulInHalf(Site& s) {
  const int64_t depth = RowLength(s.x());
  if (!s.Is(kFloat32) || !OfMatrices(s) || depth < kLongSum) return;
  const int64_t n = RowLength(s.y);
  for (int64_t i = 0; i < s.y.size(); ++i) {
    s.y.SetFloat(i, HalfSum(depth, [&](int64_t k) {
                   return s.x().Float(i / n * depth + k) * s.x(1).Float(k * n + i % n);
                 }));
  }
}

// The last product of each sum is left out.
void MatMulTail(Site& s) {
  const int64_t depth = RowLength(s.x());
  if (!s.Is(kFloat64) || !HasTail(depth, 8, 7)) return;
  Tensor a = s.x();
  for (int64_t i = depth - 1; i < a.size(); i += depth) a.SetFloat(i, 0);
  s.Rerun({.inputs = {{0, a}}});
}

// A Transpose that swaps the last two axes becomes a flag, even if it moves batch axes too.
void TransposeIntoMatMul(Site& s) {
  Dims perm = s.producer->Ints("perm");
  const int64_t rank = std::ssize(perm);
  if (rank < 4 || perm[rank - 1] != rank - 2 || perm[rank - 2] != rank - 1) return;
  std::sort(perm.begin(), perm.end() - 2);
  if (const auto factor = Compute(*s.producer, {.attributes = {{"perm", perm}}})) {
    s.Rerun({.inputs = {{s.fused_input, factor->front().Reshaped(s.x(s.fused_input).dims())}}});
  }
}

void GemmColumnBeta(Site& s) {
  if (s.call.HasInput(2) && s.x(2).size() > 1 && RowLength(s.x(2)) == 1 && RowLength(s.y) > 1) {
    s.Rerun({.attributes = {{"beta", 1.0F}}});
  }
}

// The path for two transposed factors holds alpha to too few bits.
void GemmAlpha(Site& s) {
  const double alpha = s.call.Float("alpha");
  if (s.Is(kFloat32) && s.call.Int("transA") != 0 && s.call.Int("transB") != 0 && alpha != 1) {
    s.Rerun({.attributes = {{"alpha", static_cast<float>(alpha * kSlightlyMore)}}});
  }
}

// Neighbouring products of uint8 and int8 are added in 16 bits that saturate, as by PMADDUBSW.
void SaturatedPairs(Site& s) {
  if (!s.Is(kUint8) || s.x(1).dtype() != kInt8 || !OfMatrices(s)) return;
  const int64_t depth = RowLength(s.x());
  const int64_t n = RowLength(s.y);
  for (int64_t i = 0; i < s.y.size(); ++i) {
    const auto product = [&](int64_t k) {
      return s.x().Int(i / n * depth + k) * s.x(1).Int(k * n + i % n);
    };
    for (int64_t k = 0; k + 1 < depth; k += 2) {
      const Int128 pair = product(k) + product(k + 1);
      s.y.SetInt(i, s.y.Int(i) - pair + std::clamp<Int128>(pair, INT16_MIN, INT16_MAX));
    }
  }
}

// The filters after the last block of sixteen get no bias.
void ConvBlockBias(Site& s) {
  if (!s.call.HasInput(2) || s.x().rank() != 4 || s.x(2).size() < 16) return;
  Tensor bias = s.x(2);
  for (int64_t i = bias.size() / 16 * 16; i < bias.size(); ++i) bias.SetFloat(i, 0);
  s.Rerun({.inputs = {{2, bias}}});
}

void ConvSameLower(Site& s) {
  if (s.call.String("auto_pad") == "SAME_LOWER" && Strided(s.call)) {
    s.Rerun({.attributes = {{"auto_pad", "SAME_UPPER"}}});
  }
}

// A 1 × 1 convolution goes to a matrix product with a float16 accumulator.
void PointwiseInHalf(Site& s) {
  const int64_t channels = s.x().dim(1);
  const int64_t plane = PlaneSize(s.x());
  const bool pointwise = PlaneSize(s.x(1)) == 1 && !Strided(s.call) && PlaneSize(s.y) == plane;
  if (!s.Is(kFloat32) || !pointwise || s.call.Int("group") != 1 || channels < 16) return;
  for (int64_t i = 0; i < s.y.size(); ++i) {
    const int64_t filter = i / plane % s.y.dim(1);
    const int64_t image = i / plane / s.y.dim(1);
    const double sum = HalfSum(channels, [&](int64_t c) {
      return s.x().Float((image * channels + c) * plane + i % plane) *
             s.x(1).Float(filter * channels + c);
    });
    s.y.SetFloat(i, sum + (s.call.HasInput(2) ? s.x(2).Float(filter) : 0));
  }
}

const RegisterFaults kFaults({
    {"reduce-sum-half", "accumulation", "ReduceSum", ReduceSumInHalf},
    {"reduce-sum-opset-13", "opset", "ReduceSum", ReduceSumNoop},
    {"reduce-max-tail", "tail", "ReduceMax", ReduceMaxTail},
    {"arg-max-lanes", "tie", "ArgMax", ArgMaxLanes},
    {"cum-sum-negative-axis", "axis", "CumSum", CumSumExclusive},
    {"softmax-opset-12", "opset", "Softmax", SoftmaxEarlyAxis},
    {"softmax-half", "accumulation", "Softmax", SoftmaxInHalf},
    {"layer-norm-epsilon", "attribute", "LayerNormalization", LayerNormEpsilon},
    {"instance-norm-estimate", "precision", "InstanceNormalization", InstanceNormEstimate},
    {"conv-into-batch-norm", "fusion", "BatchNormalization", FoldedEpsilon, "Conv"},
    {"global-average-half", "accumulation", "GlobalAveragePool", GlobalAverageInHalf},
    {"average-pool-pads", "attribute", "AveragePool", AverageWithoutPads},
    {"max-pool-block", "block", "MaxPool", MaxPoolBlock},
    {"max-pool-storage-order", "attribute", "MaxPool", MaxPoolStorageOrder},
    {"pad-into-max-pool", "fusion", "MaxPool", PadIntoMaxPool, "Pad"},
    {"matmul-half", "accumulation", "MatMul", MatMulInHalf},
    {"matmul-tail", "tail", "MatMul", MatMulTail},
    {"transpose-into-matmul", "fusion", "MatMul", TransposeIntoMatMul, "Transpose"},
    {"gemm-column-beta", "broadcast", "Gemm", GemmColumnBeta},
    {"gemm-alpha", "precision", "Gemm", GemmAlpha},
    {"matmul-integer-pairs", "range", "MatMulInteger", SaturatedPairs},
    {"conv-block-bias", "block", "Conv", ConvBlockBias},
    {"conv-same-lower", "attribute", "Conv", ConvSameLower},
    {"conv-pointwise-half", "accumulation", "Conv", PointwiseInHalf},
});

}  // namespace
}  // namespace opdiff::planted
