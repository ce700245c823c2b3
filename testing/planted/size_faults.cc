// Faults that need a size: a length past a block, a grid or the width of an index.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <numeric>

#include "ops/broadcast.h"
#include "testing/planted/fault.h"

namespace opdiff::planted {
namespace {

using enum DType;

// The largest second dimension of a CUDA grid.
constexpr int64_t kGridRows = 65535;

// Only the first block's partial sum reaches the output, so 4,097 terms are the fewest that fail.
// https://github.com/tensorflow/tensorflow/issues/22123
void ReduceSumBlock(Site& s) {
  constexpr int64_t kBlock = 4096;
  if (s.x().size() / s.y.size() <= kBlock) return;
  Tensor x = s.x();
  const Dims axes = s.call.Ints("axes");
  Dims summed = axes.empty() ? x.dims() : Dims(x.rank(), 1);
  for (const int64_t axis : axes) summed[(axis + x.rank()) % x.rank()] = Length(x, axis);
  for (int64_t i = 0; i < x.size(); ++i) {
    if (BroadcastSource(summed, x.dims(), i) >= kBlock) x.SetFloat(i, 0);
  }
  s.Rerun({.inputs = {{0, x}}});
}

// The second block starts without the first one's total.
// https://github.com/openfheorg/openfhe-numpy/issues/85
void CumSumCarry(Site& s) {
  constexpr int64_t kBlock = 1024;
  const int64_t axis = s.call.Int("axis");
  if (s.call.Int("reverse") != 0 || Length(s.x(), axis) <= kBlock) return;
  s.RerunFrom(axis, kBlock, {.inputs = {{0, Zeroed(s.x(), axis, 0, kBlock)}}});
}

// The index passes through a byte.
// https://github.com/plaidml/plaidml/issues/1216
void ArgMaxByte(Site& s) {
  if (!s.Is(kFloat32)) return;
  for (int64_t i = 0; i < s.y.size(); ++i) s.y.SetInt(i, s.y.Int(i) % 256);
}

// The list of candidates has 256 places.
// https://github.com/arrayfire/arrayfire/issues/2283
void TopKPlaces(Site& s) {
  for (Tensor& output : s.outputs) output = Wrapped(output, s.call.Int("axis"), 256);
}

// The kernel for long rows writes whole vectors only.
// https://github.com/deepspeedai/DeepSpeed/pull/2709
void SoftmaxLongTail(Site& s) {
  const int64_t n = RowLength(s.y);
  if (s.AlongRows() && n > 8192) s.y = Zeroed(s.y, -1, n / 8 * 8);
}

// A row of several blocks is normalised by the sum of the first.
// https://github.com/linkedin/Liger-Kernel/pull/1252
void LogSoftmaxBlock(Site& s) {
  constexpr int64_t kBlock = 32768;
  const int64_t n = RowLength(s.y);
  if (!s.AlongRows() || n <= kBlock) return;
  for (int64_t start = 0; start < s.y.size(); start += n) {
    double sum = 0;
    for (int64_t i = start; i < start + kBlock; ++i) sum += std::exp(s.y.Float(i));
    const double shift = std::log(sum);
    for (int64_t i = start; i < start + n; ++i) s.y.SetFloat(i, s.y.Float(i) - shift);
  }
}

// Every tile of a wide row uses the scales of the first.
// https://github.com/tenstorrent/tt-metal/issues/14222
void LayerNormWidth(Site& s) {
  constexpr int64_t kTile = 2048;
  if (RowLength(s.x(1)) > kTile) s.Rerun({.inputs = {{1, Wrapped(s.x(1), -1, kTile)}}});
}

// Each row takes a row of the grid, and a launch that fails ends the process.
// https://github.com/ggml-org/llama.cpp/pull/28175
void RmsNormGrid(Site& s) {
  if (s.AlongRows() && s.y.size() / RowLength(s.y) > kGridRows) std::abort();
}

// The table of means has room for 1,024 channels.
// https://github.com/LBANN/lbann/pull/1610
void BatchNormChannels(Site& s) {
  constexpr int64_t kRoom = 1024;
  if (s.x(3).size() > kRoom) s.Rerun({.inputs = {{3, Wrapped(s.x(3), 0, kRoom)}}});
}

// With several blocks of channels, a last one that is not full gets no bias.
// https://github.com/microsoft/onnxruntime/pull/18091
void GroupNormBlock(Site& s) {
  constexpr int64_t kBlock = 160;
  const int64_t channels = s.x().dim(1);
  if (channels <= kBlock) return;
  s.RerunFrom(1, channels / kBlock * kBlock, {.inputs = {{2, Tensor(s.x(2).type())}}});
}

// With several tiles of depth, the products after the last sixteen are left out.
// https://github.com/tile-ai/tilelang-ascend/issues/1341
void MatMulDepthTail(Site& s) {
  const int64_t depth = RowLength(s.x());
  if (!s.Is(kFloat16) || depth <= 256 || depth % 16 == 0) return;
  s.Rerun({.inputs = {{0, Zeroed(s.x(), -1, depth / 16 * 16)}}});
}

// A transposed B does not advance from one block of depth to the next.
// https://github.com/hw-native-sys/pypto/issues/1213
void GemmDepthBlock(Site& s) {
  constexpr int64_t kBlock = 512;
  if (s.call.Int("transB") == 0 || RowLength(s.x(1)) <= kBlock) return;
  s.Rerun({.inputs = {{1, Wrapped(s.x(1), 1, kBlock)}}});
}

// Neighbouring products of uint8 and int8 are added in 16 bits that saturate.
// https://github.com/microsoft/onnxruntime/issues/16105
void QLinearPairs(Site& s) {
  if (!s.Is(kUint8) || s.x(3).dtype() != kInt8 || s.x(3).rank() != 2) return;
  if (s.x(1).size() != 1 || s.x(4).size() != 1 || s.x(6).size() != 1) return;
  const double scale = s.x(1).Float(0) * s.x(4).Float(0) / s.x(6).Float(0);
  const absl::Span<const uint8_t> a = s.x().Elements<uint8_t>();
  const absl::Span<const int8_t> b = s.x(3).Elements<int8_t>();
  const int64_t depth = s.x(3).dim(0);
  const int64_t n = s.x(3).dim(1);
  for (int64_t i = 0; i < s.y.size(); ++i) {
    const uint8_t* row = &a[i / n * depth];
    const int8_t* column = &b[i % n];
    double lost = 0;
    for (int64_t k = 0; k + 1 < depth; k += 2) {
      const int pair = row[k] * column[k * n] + row[k + 1] * column[(k + 1) * n];
      lost += pair - std::clamp<int>(pair, INT16_MIN, INT16_MAX);
    }
    if (lost != 0) s.y.SetFloat(i, std::round(s.y.Float(i) - lost * scale));
  }
}

// Every block of keys is paired with the first block of values.
// https://github.com/linkedin/Liger-Kernel/pull/1252
void AttentionKeyBlock(Site& s) {
  constexpr int64_t kBlock = 512;
  if (s.call.node().domain != kOnnxDomain || Length(s.x(2), -2) <= kBlock) return;
  s.Rerun({.inputs = {{2, Wrapped(s.x(2), -2, kBlock)}}});
}

// The channels of the filters past a limit are not written.
// https://github.com/pytorch/pytorch/issues/129207
void ConvFilters(Site& s) { s.y = Zeroed(s.y, 1, 2048); }

// Each output position takes a row of the grid.
// https://github.com/ml-explore/mlx/pull/3893
void ConvTransposeGrid(Site& s) {
  const int64_t plane = PlaneSize(s.y);
  if (plane <= kGridRows) return;
  s.y = Zeroed(s.y.Reshaped({s.y.size() / plane, plane}), 1, kGridRows).Reshaped(s.y.dims());
}

// The size of the window is held in a byte that saturates.
// https://github.com/tensorflow/tensorflow/issues/23598
void AveragePoolWindow(Site& s) {
  const int64_t window = ElementCount(s.call.Ints("kernel_shape"));
  if (window > UINT8_MAX) s.y = Scaled(s.y, static_cast<double>(window) / UINT8_MAX);
}

// The count of elements wraps at 16 bits.
// https://github.com/microsoft/onnxruntime/issues/12043
void GlobalAverageCount(Site& s) {
  const int64_t plane = PlaneSize(s.x());
  if (plane <= UINT16_MAX) return;
  s.y = Scaled(s.y, static_cast<double>(plane) / std::max<uint16_t>(plane, 1));
}

// The indices pass through an int16.
// https://github.com/cupy/cupy/issues/8014
void MaxPoolIndexWidth(Site& s) {
  if (s.outputs.size() < 2) return;
  Tensor& indices = s.outputs[1];
  for (int64_t i = 0; i < indices.size(); ++i) {
    indices.SetInt(i, static_cast<int16_t>(indices.Int(i)));
  }
}

// The number of a row loses its high bits.
// https://github.com/microsoft/onnxruntime/pull/28108
void GatherIndexWidth(Site& s) {
  constexpr int64_t kRows = 16384;
  const int64_t axis = s.call.Int("axis");
  if (Length(s.x(), axis) > kRows) s.Rerun({.inputs = {{0, Wrapped(s.x(), axis, kRows)}}});
}

// The number of an output column passes through a float16.
// https://github.com/pytorch/pytorch/issues/104157
void ResizeHalfColumn(Site& s) {
  if (RowLength(s.y) <= 2048) return;
  const auto last = static_cast<double>(RowLength(s.y) - 1);
  ForPositions(s.y, -1, 2048, INT64_MAX, [&](int64_t i, int64_t column, int64_t) {
    const double rounded = std::min(last, FormatOf(kFloat16).Round(static_cast<double>(column)));
    s.y.CopyElement(i, s.right[0], i - column + static_cast<int64_t>(rounded));
  });
}

// In a stack of large planes, zeros are written in place of the data.
// https://github.com/pytorch/pytorch/issues/194922
void PadLargePlanes(Site& s) {
  if (s.x().rank() < 3 || s.call.String("mode") != "constant") return;
  if (Length(s.x(), -2) * Length(s.x(), -1) >= 65536) {
    s.Rerun({.inputs = {{0, Tensor(s.x().type())}}});
  }
}

// There are buffers for sixteen inputs.
// https://github.com/tenstorrent/tt-metal/issues/56824
void ConcatInputs(Site& s) {
  constexpr int kBuffers = 16;
  if (s.call.input_count() <= kBuffers) return;
  const int64_t axis = s.call.Int("axis");
  int64_t copied = 0;
  for (int i = 0; i < kBuffers; ++i) copied += Length(s.x(i), axis);
  s.y = Zeroed(s.y, axis, copied);
}

// The general loop, for ranks above five, swaps its two outer counters.
// https://github.com/zkonduit/ezkl/pull/1031
void TransposeRank(Site& s) {
  if (s.x().rank() <= 5) return;
  Dims reversed(s.x().rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  Dims perm = s.call.Ints("perm", reversed);
  if (perm.size() != reversed.size()) return;
  std::swap(perm[0], perm[1]);
  if (const auto wrong = Compute(s.call, {.attributes = {{"perm", perm}}})) {
    s.y = wrong->front().Reshaped(s.y.dims());
  }
}

// The grid is capped at 1,024 blocks of 1,024 threads, and no thread loops.
// https://github.com/ROCm/rocm-libraries/issues/10551
void AddGrid(Site& s) { s.y = ZeroedElements(s.y, int64_t{1} << 20); }

const RegisterFaults kFaults({
    {"reduce-sum-block", "size", "ReduceSum", ReduceSumBlock},
    {"cum-sum-carry", "size", "CumSum", CumSumCarry},
    {"arg-max-byte", "size", "ArgMax", ArgMaxByte},
    {"top-k-places", "size", "TopK", TopKPlaces},
    {"softmax-long-tail", "size", "Softmax", SoftmaxLongTail},
    {"log-softmax-block", "size", "LogSoftmax", LogSoftmaxBlock},
    {"layer-norm-width", "size", "LayerNormalization", LayerNormWidth},
    {"rms-norm-grid", "size", "RMSNormalization", RmsNormGrid},
    {"batch-norm-channels", "size", "BatchNormalization", BatchNormChannels},
    {"group-norm-block", "size", "GroupNormalization", GroupNormBlock},
    {"matmul-depth-tail", "size", "MatMul", MatMulDepthTail},
    {"gemm-depth-block", "size", "Gemm", GemmDepthBlock},
    {"qlinear-matmul-pairs", "size", "QLinearMatMul", QLinearPairs},
    {"attention-key-block", "size", "Attention", AttentionKeyBlock},
    {"conv-filters", "size", "Conv", ConvFilters},
    {"conv-transpose-grid", "size", "ConvTranspose", ConvTransposeGrid},
    {"average-pool-window", "size", "AveragePool", AveragePoolWindow},
    {"global-average-count", "size", "GlobalAveragePool", GlobalAverageCount},
    {"max-pool-index-width", "size", "MaxPool", MaxPoolIndexWidth},
    {"gather-index-width", "size", "Gather", GatherIndexWidth},
    {"resize-half-column", "size", "Resize", ResizeHalfColumn},
    {"pad-large-planes", "size", "Pad", PadLargePlanes},
    {"concat-inputs", "size", "Concat", ConcatInputs},
    {"transpose-rank", "size", "Transpose", TransposeRank},
    {"add-grid", "size", "Add", AddGrid},
});

}  // namespace
}  // namespace opdiff::planted
