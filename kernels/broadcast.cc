#include "kernels/broadcast.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/parallel.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/broadcast.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <typename Stored, bool kRepeatA, bool kRepeatB, typename F>
HWY_NOINLINE void MapRows(const BroadcastRows& plan, F f) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<Stored, decltype(d)> stored;
  const auto widen = [&](hn::Vec<decltype(stored)> v) HWY_ATTR {
    if constexpr (sizeof(Stored) == 4) {
      return v;
    } else {
      return hn::PromoteTo(d, v);
    }
  };
  const BroadcastRows p = plan;
  for (int64_t r = 0; r < p.rows; ++r) {
    const Stored* a = reinterpret_cast<const Stored*>(p.a.data) + r * p.a.pitch;
    const Stored* b = reinterpret_cast<const Stored*>(p.b.data) + r * p.b.pitch;
    Stored* y = reinterpret_cast<Stored*>(p.y) + r * p.length;
    const Vector<float> first_a = widen(hn::Set(stored, *a));
    const Vector<float> first_b = widen(hn::Set(stored, *b));
    ForEachVector(d, p.length, [&](size_t i, auto lanes) HWY_ATTR {
      const Vector<float> result = f(kRepeatA ? first_a : widen(lanes.Load(stored, a + i)),
                                     kRepeatB ? first_b : widen(lanes.Load(stored, b + i)));
      if constexpr (sizeof(Stored) == 4) {
        lanes.Store(result, stored, y + i);
      } else {
        lanes.Store(hn::DemoteTo(stored, result), stored, y + i);
      }
    });
  }
}

template <typename Stored>
void ComputeAs(Binary function, const BroadcastRows& p) {
  using V = Vector<float>;
  const auto map = [&](auto f) HWY_ATTR {
    if (p.a.repeats) return MapRows<Stored, true, false>(p, f);
    p.b.repeats ? MapRows<Stored, false, true>(p, f) : MapRows<Stored, false, false>(p, f);
  };
  if (function == Binary::kAdd) return map([](V a, V b) HWY_ATTR { return hn::Add(a, b); });
  if (function == Binary::kSub) return map([](V a, V b) HWY_ATTR { return hn::Sub(a, b); });
  if (function == Binary::kMul) return map([](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
  map([](V a, V b) HWY_ATTR { return hn::Div(a, b); });
}

// The older targets lack float16 conversions and cheap partial vectors.
bool HasRows() { return HWY_TARGET <= HWY_AVX2; }

void ComputeRows(Binary function, DType dtype, const BroadcastRows& p) {
  if constexpr (HWY_TARGET <= HWY_AVX2) {
    dtype == DType::kFloat32 ? ComputeAs<float>(function, p)
                             : ComputeAs<hwy::float16_t>(function, p);
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

namespace {

HWY_EXPORT(HasRows);
HWY_EXPORT(ComputeRows);

// Neighbouring axes are merged where each operand repeats along both or neither.
struct Axis {
  int64_t length = 1;
  // Of a and b. 0 where one repeats.
  std::array<int64_t, 2> strides = {};
};

// Innermost first. Empty if there are more than three.
std::optional<std::array<Axis, 3>> MergedAxes(const Tensor& a, const Tensor& b, const Dims& dims) {
  std::array<Axis, 3> axes;
  size_t count = 0;
  std::array<int64_t, 2> sizes = {1, 1};
  for (int back = 1; back <= std::ssize(dims); ++back) {
    const int64_t length = dims[dims.size() - back];
    if (length == 1) continue;
    std::array<int64_t, 2> strides = {};
    bool same = count > 0;
    for (const int i : {0, 1}) {
      const Tensor& x = i == 0 ? a : b;
      if (back <= x.rank() && x.dim(x.rank() - back) > 1)
        strides[i] = std::exchange(sizes[i], sizes[i] * length);
      same = same && (strides[i] == 0) == (axes[count - 1].strides[i] == 0);
    }
    if (!same && count == axes.size()) return std::nullopt;
    if (!same) axes[count++].strides = strides;
    axes[count - 1].length *= length;
  }
  return axes;
}

}  // namespace

std::optional<Tensor> ApplyBroadcast(Binary function, const Tensor& a, const Tensor& b,
                                     const Dims& dims) {
  using enum Binary;
  const int64_t size = ElementCount(dims);
  if ((function != kAdd && function != kSub && function != kMul && function != kDiv) ||
      (a.dtype() != DType::kFloat32 && a.dtype() != DType::kFloat16) || b.dtype() != a.dtype() ||
      size == 0 || (a.size() == size && b.size() == size) || !OPDIFF_DISPATCH(HasRows)()) {
    return std::nullopt;
  }
  const auto axes = MergedAxes(a, b, dims);
  if (!axes) return std::nullopt;
  const auto [row, column, outer] = *axes;
  if (row.length < Tuned(16, 3) || row.strides[0] + row.strides[1] == 0) return std::nullopt;
  Tensor y = Tensor::Unwritten({a.dtype(), dims});
  std::byte* const out = y.MutableElements<std::byte>().data();
  const int width = SizeOf(a.dtype());
  const int64_t grain = Tuned(64, 5);
  ParallelFor(CeilDiv(size, grain), grain, [&](int64_t begin, int64_t end) {
    end = std::min(end * grain, size);
    for (int64_t at = begin * grain; at < end;) {
      const int64_t k = at % row.length;
      const int64_t j = at / row.length % column.length;
      const auto operand = [&](const Tensor& x, int i) {
        const int64_t first = at / row.length / column.length * outer.strides[i] +
                              j * column.strides[i] + k * row.strides[i];
        return BroadcastRows::Operand{&x.Elements<std::byte>()[first * width], column.strides[i],
                                      row.strides[i] == 0};
      };
      // A thread's share may begin and end inside a row.
      const int64_t length = std::min(row.length - k, end - at);
      const int64_t rows =
          length < row.length ? 1 : std::min(column.length - j, (end - at) / length);
      OPDIFF_DISPATCH(ComputeRows)(function, a.dtype(),
                                   {rows, length, operand(a, 0), operand(b, 1), out + at * width});
      at += rows * length;
    }
  });
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
