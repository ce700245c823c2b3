#include "kernels/rotary.h"

#include <algorithm>
#include <vector>

#include "kernels/convert.h"
#include "kernels/parallel.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rotary.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

void TurnHalves(const float* x, const float* cosines, const float* sines, size_t pairs, float* y) {
  const hn::ScalableTag<float> d;
  ForEachVector(d, pairs, [=](size_t i, auto lanes) HWY_ATTR {
    const Vector<float> cosine = lanes.Load(d, cosines + i);
    const Vector<float> sine = lanes.Load(d, sines + i);
    const Vector<float> a = lanes.Load(d, x + i);
    const Vector<float> b = lanes.Load(d, x + pairs + i);
    lanes.Store(hn::NegMulAdd(sine, b, hn::Mul(cosine, a)), d, y + i);
    lanes.Store(hn::MulAdd(sine, a, hn::Mul(cosine, b)), d, y + pairs + i);
  });
}

void TurnNeighbours(const float* x, const float* cosines, const float* sines, size_t pairs,
                    float* y) {
  const hn::ScalableTag<float> d;
  // Lanes 2i and 2i + 1 both take angle i.
  const hn::RebindToSigned<decltype(d)> whole;
  const auto twice = hn::IndicesFromVec(d, hn::ShiftRight<1>(hn::Iota(whole, 0)));
  ForEachVector(d, 2 * pairs, [&](size_t i, auto lanes) HWY_ATTR {
    const size_t angles = std::min(pairs - i / 2, hn::Lanes(d) / 2);
    const Vector<float> cosine = hn::TableLookupLanes(hn::LoadN(d, cosines + i / 2, angles), twice);
    const Vector<float> sine = hn::TableLookupLanes(hn::LoadN(d, sines + i / 2, angles), twice);
    const Vector<float> own = lanes.Load(d, x + i);
    const Vector<float> partner = hn::Reverse2(d, own);
    lanes.Store(hn::MulAdd(hn::OddEven(sine, hn::Neg(sine)), partner, hn::Mul(cosine, own)), d,
                y + i);
  });
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(TurnHalves);
HWY_EXPORT(TurnNeighbours);

namespace {

// Elements of a tensor as float32: in place, or widened into `buffer`.
HWY_INLINE const float* Floats(const Tensor& x, int64_t first, int64_t count, float* buffer) {
  if (x.dtype() == DType::kFloat32) return x.Elements<float>().data() + first;
  WidenElements(x.dtype(), x.Elements<uint16_t>().data() + first, buffer, count);
  return buffer;
}

}  // namespace

Tensor Rotary(const Tensor& x, bool heads_first, const Tensor& cosines, const Tensor& sines,
              absl::Span<const int64_t> rows, bool interleaved) {
  if (x.size() == 0) return x;
  Tensor y = Tensor::Unwritten(x.type());
  std::byte* const out = y.MutableElements<std::byte>().data();
  const int64_t heads = x.dim(heads_first ? 1 : 2);
  const int64_t tokens = x.dim(heads_first ? 2 : 1);
  const int64_t size = x.dim(3);
  const int64_t pairs = cosines.dims().back();
  const bool half = IsHalf(x.dtype());
  // A task is a run of neighbouring heads at one token.
  const int64_t run = heads_first ? 1 : heads;
  ParallelFor(x.size() / (run * size), run * size, [&](int64_t begin, int64_t end) {
    const auto turn = interleaved ? OPDIFF_DISPATCH(TurnNeighbours) : OPDIFF_DISPATCH(TurnHalves);
    std::vector<float> buffer(2 * pairs + 2 * run * size);
    float* const wide = buffer.data() + 2 * pairs;
    // The tokens of one head follow each other, or else all of a batch do.
    const int64_t period = heads_first ? tokens : std::ssize(rows);
    for (int64_t task = begin, at_row = 0, left = 0; task < end; ++task, ++at_row, --left) {
      if (left == 0) {
        at_row = heads_first ? task / (heads * tokens) * tokens + task % tokens : task;
        left = period - task % period;
      }
      const int64_t row = rows[at_row];
      const float* cosine = Floats(cosines, row * pairs, pairs, buffer.data());
      const float* sine = Floats(sines, row * pairs, pairs, buffer.data() + pairs);
      const int64_t first = task * run * size;
      const float* from = Floats(x, first, run * size, wide);
      float* to = half ? wide + run * size : reinterpret_cast<float*>(out) + first;
      for (int64_t at = 0; at < run * size; at += size) {
        turn(from + at, cosine, sine, pairs, to + at);
        if (2 * pairs < size)
          std::copy(from + at + 2 * pairs, from + at + size, to + at + 2 * pairs);
      }
      if (half) NarrowElements(to, x.dtype(), out + 2 * first, run * size);
    }
  });
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
