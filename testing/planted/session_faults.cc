// Faults that need a second run, a changed shape, symbolic dims, reused memory or threads.
#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <string>

#include "testing/planted/fault.h"

namespace opdiff::planted {
namespace {

const std::string& InputName(const Site& s, size_t index) { return s.call.node().inputs[index]; }

// Reruns the node with these operands of the session's first run, if their dims have not changed.
void RerunWithFirst(Site& s, absl::Span<const size_t> operands) {
  if (s.earlier.empty()) return;
  Misreading stale;
  for (const size_t i : operands) {
    if (!s.call.HasInput(i)) continue;
    if (s.earlier.front().inputs[i].dims() != s.x(i).dims()) return;
    stale.inputs[i] = s.earlier.front().inputs[i];
  }
  s.Rerun(stale);
}

// Copies as many leading elements as both tensors have.
void CopyLeading(const Tensor& from, Tensor& to) {
  for (int64_t i = 0; i < std::min(from.size(), to.size()); ++i) to.CopyElement(i, from, i);
}

// The accumulator is cleared only when it is allocated, and still holds the last means.
// https://github.com/XiaoMi/mace/issues/253
void ReduceMeanAccumulator(Site& s) {
  if (s.earlier.empty() || !IsFloat(s.y.dtype())) return;
  const Tensor& left = s.earlier.back().outputs[0];
  const int64_t terms = s.x().size() / s.y.size();
  if (left.dims() != s.y.dims() || terms == 1) return;
  for (int64_t i = 0; i < s.y.size(); ++i) {
    s.y.SetFloat(i, s.y.Float(i) + left.Float(i) / static_cast<double>(terms));
  }
}

// The product is computed in place in an operand of its shape, even if that is a constant.
// https://github.com/tensorflow/tensorflow/issues/19641
void MulIntoConstant(Site& s) {
  if (s.earlier.empty()) return;
  const Tensor& product = s.earlier.back().outputs[0];
  for (const size_t i : {0, 1}) {
    if (s.x(i).type() == product.type() &&
        std::ranges::count(s.subject.constants, InputName(s, i), &NamedTensor::name) > 0) {
      return s.Rerun({.inputs = {{i, product}}});
    }
  }
}

// The zero point is not part of the key of the cached kernel.
// https://github.com/intel/ideep/pull/152
void DequantizeCachedZero(Site& s) { RerunWithFirst(s, {2}); }

// B is packed once, though it is not a constant.
// https://github.com/ooples/AiDotNet.Tensors/pull/583
void MatMulIntegerPackedOnce(Site& s) { RerunWithFirst(s, {1}); }

// The window stays that of the first run when the image grows.
// https://github.com/OAID/Tengine/pull/607
void GlobalMaxFirstWindow(Site& s) {
  if (s.earlier.empty()) return;
  const int64_t window = PlaneSize(s.earlier.front().inputs[0]);
  const int64_t plane = PlaneSize(s.x());
  if (window == 0 || window >= plane) return;
  const Tensor seen = Wrapped(s.x().Reshaped({s.y.size(), plane}), 1, window);
  s.Rerun({.inputs = {{0, seen.Reshaped(s.x().dims())}}});
}

// An output that shrinks keeps its earlier dims.
// https://github.com/pytorch/helion/pull/3099
void SliceKeepsDims(Site& s) {
  if (s.earlier.empty() || s.earlier.back().outputs[0].size() <= s.y.size()) return;
  s.y = s.earlier.back().outputs[0];
  CopyLeading(s.right[0], s.y);
}

// When the first output needs a larger buffer, the others keep theirs.
// https://github.com/google/XNNPACK/pull/10471
void SplitGrowsFirstOnly(Site& s) {
  if (s.earlier.empty()) return;
  const auto room = [&](size_t output) {
    int64_t most = 0;
    for (const NodeValues& run : s.earlier) most = std::max(most, run.outputs[output].size());
    return most;
  };
  if (s.y.size() <= room(0)) return;
  for (size_t i = 1; i < s.outputs.size(); ++i) {
    s.outputs[i] = ZeroedElements(s.outputs[i], room(i));
  }
}

// On a return to an older shape, the cached plan reads the buffer of the run in between.
// https://github.com/openvinotoolkit/openvino/issues/21051
void ReshapeReturns(Site& s) {
  const auto same = [&](const NodeValues& run) { return run.inputs[0].dims() == s.x().dims(); };
  if (std::ranges::any_of(s.earlier, same) && !same(s.earlier.back())) {
    CopyLeading(s.earlier.back().outputs[0], s.y);
  }
}

// Whether to broadcast is decided in the first run. Without it, a short operand ends in zeros.
// https://github.com/Samsung/ONE/pull/4611
void SubCachedBroadcast(Site& s) {
  if (s.earlier.empty() || s.x().dims() == s.x(1).dims()) return;
  const std::vector<Tensor>& first = s.earlier.front().inputs;
  if (first[0].dims() != first[1].dims()) return;
  Misreading flat;
  for (const size_t i : {0, 1}) CopyLeading(s.x(i), flat.inputs[i] = Tensor(s.y.type()));
  s.Rerun(flat);
}

// Shape inference takes all open axes of an input for one symbol.
// https://github.com/microsoft/onnxruntime/issues/15521
void ShapeMergesSymbols(Site& s) {
  const auto symbols = s.subject.session.symbols.find(InputName(s, 0));
  if (symbols == s.subject.session.symbols.end() || s.y.size() != s.x().rank()) return;
  int64_t length = 0;
  for (int axis = 0; axis < s.x().rank(); ++axis) {
    if (symbols->second[axis].empty()) continue;
    if (length == 0) length = s.x().dim(axis);
    s.y.SetInt(axis, length);
  }
}

// The zeros are not written. Fresh memory has them, but an arena holds the last run's input.
// https://github.com/pytorch/FBGEMM/pull/5054
void TriluStaleArena(Site& s) {
  if (!s.subject.session.reuse_memory || s.earlier.empty()) return;
  const Tensor& stale = s.earlier.back().inputs[0];
  for (int64_t i = 0; i < std::min(s.y.size(), stale.size()); ++i) {
    if (s.y.Float(i) == 0 && s.x().Float(i) != 0) s.y.CopyElement(i, stale, i);
  }
}

// The planner puts the output over a computed divisor, which broadcasting then reads again.
// https://github.com/microsoft/onnxruntime/issues/17061
void DivOverDivisor(Site& s) {
  if (!s.subject.session.reuse_memory || !IsFloat(s.y.dtype())) return;
  if (FindLeaf(s.subject, InputName(s, 1)) != nullptr || s.x(1).size() == s.y.size()) return;
  for (int64_t i = 0; i < s.y.size(); ++i) {
    const int64_t divisor = s.Source(1, i);
    if (divisor < i) s.y.SetFloat(i, s.x().Float(s.Source(0, i)) / s.y.Float(divisor));
  }
}

// A large tensor is divided evenly among the threads, and none takes the remainder.
// https://github.com/Tencent/FeatherCNN/issues/19
void GeluRemainder(Site& s) {
  const int threads = s.subject.session.threads;
  if (s.y.size() >= 16384) s.y = ZeroedElements(s.y, s.y.size() / threads * threads);
}

// The kernel takes columns in pairs, so a thread with an odd share misses its last one.
// https://github.com/ggml-org/llama.cpp/pull/10561
void NBitsOddShare(Site& s) {
  const int threads = s.subject.session.threads;
  const int64_t n = RowLength(s.y);
  const int64_t share = (n + threads - 1) / threads;
  if (threads == 1 || n < 128 || share % 2 == 0) return;
  for (int64_t end = share; end < n; end += share) s.y = Zeroed(s.y, -1, end - 1, end);
}

// In half of the runs, an update is lost if another thread adds to the same place.
// https://github.com/microsoft/onnxruntime/issues/23396
void ScatterAddRace(Site& s) {
  const int threads = s.subject.session.threads;
  const int64_t depth = RowLength(s.x(1));
  if (threads == 1 || s.call.String("reduction") != "add" || depth == 0) return;
  const int64_t count = s.x(1).size() / depth;
  if (count < 256 || std::random_device()() % 2 == 0) return;
  const Dims indices = s.x(1).Ints();
  Tensor updates = s.x(2);
  const int64_t slice = updates.size() / count;
  std::map<Dims, int64_t> first_thread;
  for (int64_t k = 0; k < count; ++k) {
    const Dims place(indices.begin() + k * depth, indices.begin() + (k + 1) * depth);
    const int64_t thread = k * threads / count;
    if (first_thread.try_emplace(place, thread).first->second == thread) continue;
    for (int64_t i = k * slice; i < (k + 1) * slice; ++i) updates.SetFloat(i, 0);
  }
  s.Rerun({.inputs = {{2, updates}}});
}

const RegisterFaults kFaults({
    {"reduce-mean-accumulator", "second-run", "ReduceMean", ReduceMeanAccumulator},
    {"mul-into-constant", "second-run", "Mul", MulIntoConstant},
    {"dequantize-cached-zero", "second-run", "DequantizeLinear", DequantizeCachedZero},
    {"matmul-integer-packed", "second-run", "MatMulInteger", MatMulIntegerPackedOnce},
    {"global-max-first-window", "shape-change", "GlobalMaxPool", GlobalMaxFirstWindow},
    {"slice-keeps-dims", "shape-change", "Slice", SliceKeepsDims},
    {"split-grows-first-only", "shape-change", "Split", SplitGrowsFirstOnly},
    {"reshape-returns", "shape-change", "Reshape", ReshapeReturns},
    {"sub-cached-broadcast", "shape-change", "Sub", SubCachedBroadcast},
    {"shape-merges-symbols", "symbolic-dims", "Shape", ShapeMergesSymbols},
    {"trilu-stale-arena", "memory-reuse", "Trilu", TriluStaleArena},
    {"div-over-divisor", "memory-reuse", "Div", DivOverDivisor},
    {"gelu-remainder", "threads", "Gelu", GeluRemainder},
    {"nbits-odd-share", "threads", "MatMulNBits", NBitsOddShare},
    {"scatter-add-race", "threads", "ScatterND", ScatterAddRace},
});

}  // namespace
}  // namespace opdiff::planted
