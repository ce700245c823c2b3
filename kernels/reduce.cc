#include "kernels/reduce.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <type_traits>

#include "kernels/convert.h"
#include "kernels/parallel.h"
#include "kernels/rows.h"
#include "kernels/strided_copy.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/reduce.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
T SumMagnitudes(absl::Span<const T> row) {
  return Fold(
      row, T{0},
      [](Vector<T> x) HWY_ATTR {
        const Vector<T> zero = hn::Zero(hn::ScalableTag<T>());
        return hn::IfThenElse(hn::Lt(x, zero), hn::Sub(zero, x), x);
      },
      Plus());
}

template <typename T>
T LogSumExp(absl::Span<const T> row) {
  if constexpr (std::is_floating_point_v<T>) {
    const T top = FoldExtreme<true>(row);
    return std::isfinite(top) ? top + std::log(SumExpBelow(row, top)) : top;
  }
  HWY_UNREACHABLE;
}

// Reduce gives integers to the roots and logarithms as float64.
template <typename T>
T ReduceRow(Reduction reduction, absl::Span<const T> row) {
  const auto count = static_cast<T>(std::is_integral_v<T> && row.empty() ? 1 : row.size());
  switch (reduction) {
    case Reduction::kSum:
      return Sum(row);
    case Reduction::kMean:
      return Sum(row) / count;
    case Reduction::kProduct:
      return Fold(
          row, T{1}, [](Vector<T> x) HWY_ATTR { return x; },
          [](Vector<T> a, Vector<T> b) HWY_ATTR { return hn::Mul(a, b); });
    case Reduction::kMin:
      return FoldExtreme<false>(row);
    case Reduction::kMax:
      return FoldExtreme<true>(row);
    case Reduction::kL1:
      return SumMagnitudes(row);
    case Reduction::kL2:
      return std::sqrt(SumSquaresAbout(row, T{0}));
    case Reduction::kSumSquare:
      return SumSquaresAbout(row, T{0});
    case Reduction::kMeanSquare:
      return SumSquaresAbout(row, T{0}) / count;
    case Reduction::kVariance:
      return SumSquaresAbout(row, Sum(row) / count) / count;
    case Reduction::kLogSum:
      return std::log(Sum(row));
    case Reduction::kLogSumExp:
      return LogSumExp(row);
  }
  HWY_UNREACHABLE;
}

// Calls `f.template operator()<T>()` for one of the four types that have vector code.
template <typename F>
void VisitLane(DType dtype, F f) {
  if (dtype == DType::kFloat32) return f.template operator()<float>();
  if (dtype == DType::kFloat64) return f.template operator()<double>();
  if (dtype == DType::kInt64) return f.template operator()<int64_t>();
  f.template operator()<uint64_t>();
}

void ReduceSlab(Reduction reduction, DType dtype, size_t length, const Slab& slab) {
  VisitLane(dtype, [&]<typename T>() HWY_ATTR {
    for (int64_t r = 0; r < slab.rows; ++r)
      slab.out<T>()[r] = ReduceRow<T>(reduction, {slab.in<T>() + r * length, length});
  });
}

template <typename T>
int64_t Locate(bool largest, bool last, absl::Span<const T> row) {
  const hn::ScalableTag<T> d;
  const T extreme = largest ? FoldExtreme<true>(row) : FoldExtreme<false>(row);
  const auto is_extreme = [&](T x) { return x == extreme || std::isnan(x); };
  if (last) return std::find_if(row.rbegin(), row.rend(), is_extreme).base() - row.begin() - 1;
  size_t i = 0;
  while (!std::isnan(extreme) && i + hn::Lanes(d) < row.size() &&
         hn::AllFalse(d, hn::Eq(hn::LoadU(d, &row[i]), hn::Set(d, extreme)))) {
    i += hn::Lanes(d);
  }
  return std::find_if(row.begin() + i, row.end(), is_extreme) - row.begin();
}

void LocateSlab(bool largest, bool last, DType dtype, size_t length, const Slab& slab) {
  VisitLane(dtype, [&]<typename T>() HWY_ATTR {
    for (int64_t r = 0; r < slab.rows; ++r)
      slab.out<int64_t>()[r] = Locate<T>(largest, last, {slab.in<T>() + r * length, length});
  });
}

// Each vector is scanned in log2(lanes) steps, then offset by the sum of those before it.
void ScanSlab(DType dtype, size_t length, const Slab& slab) {
  VisitLane(dtype, [&]<typename T>() HWY_ATTR {
    const hn::ScalableTag<T> d;
    const hn::RebindToSigned<decltype(d)> whole;
    constexpr int kLanes = hn::MaxLanes(d);
    for (int64_t r = 0; r < slab.rows; ++r) {
      const T* in = slab.in<T>() + r * length;
      T* out = slab.out<T>() + r * length;
      Vector<T> before = hn::Zero(d);
      ForEachVector(d, length, [&](size_t i, auto lanes) HWY_ATTR {
        Vector<T> sums = lanes.Load(d, in + i);
        HWY_UNROLL(4)
        for (int by = 1; by < kLanes; by *= 2) {
          const auto earlier = hn::And(hn::Iota(whole, kLanes - by), hn::Set(whole, kLanes - 1));
          sums = hn::Add(
              sums, hn::IfThenZeroElse(hn::FirstN(d, by),
                                       hn::TableLookupLanes(sums, hn::IndicesFromVec(d, earlier))));
        }
        lanes.Store(hn::Add(sums, before), d, out + i);
        before = hn::Add(before, hn::BroadcastLane<kLanes - 1>(sums));
      });
    }
  });
}

// Of `count` columns, whose rows are `pitch` apart.
void SumColumns(const float* in, int64_t rows, int64_t pitch, size_t count, float divisor,
                float* out) {
  const hn::ScalableTag<float> d;
  std::fill_n(out, count, 0);
  int64_t r = 0;
  for (; r + 4 <= rows; r += 4, in += 4 * pitch) {
    ForEachVector(d, count, [=](size_t i, auto lanes) HWY_ATTR {
      const auto pair = [&](const float* from) HWY_ATTR {
        return hn::Add(lanes.Load(d, from), lanes.Load(d, from + pitch));
      };
      lanes.Store(hn::Add(lanes.Load(d, out + i), hn::Add(pair(in + i), pair(in + 2 * pitch + i))),
                  d, out + i);
    });
  }
  for (; r < rows; ++r, in += pitch) std::transform(in, in + count, out, out, std::plus<>());
  for (size_t i = 0; i < count; ++i) out[i] /= divisor;
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

HWY_EXPORT(ReduceSlab);
HWY_EXPORT(LocateSlab);
HWY_EXPORT(ScanSlab);
HWY_EXPORT(SumColumns);

DType LaneOf(DType dtype) {
  if (IsFloat(dtype)) return Widened(dtype);
  return dtype == DType::kUint64 ? dtype : DType::kInt64;
}

// Sums float32 [outer, length, inner] over its middle axis, without turning it into rows.
Tensor SumMiddle(const Tensor& x, int64_t length, int64_t inner, bool mean) {
  Tensor y = Tensor::Unwritten({x.dtype(), {x.size() / length}});
  float* out = y.MutableElements<float>().data();
  const int64_t width = std::min(Tuned(4096, 24), CeilDiv(inner, 16 * int64_t{ThreadCount()}) * 16);
  const int64_t parts = CeilDiv(inner, width);
  ParallelFor(y.size() / inner * parts, length * width, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % parts * width;
      OPDIFF_DISPATCH(SumColumns)(&x.Elements<float>()[task / parts * length * inner + first],
                                  length, inner, std::min(width, inner - first),
                                  mean ? static_cast<float>(length) : 1,
                                  out + task / parts * inner + first);
    }
  });
  return y;
}

}  // namespace

Tensor Reduce(Reduction reduction, const Tensor& rows) {
  const DType dtype = rows.dtype();
  const bool integers = !IsFloat(dtype);
  const bool fractional = reduction == Reduction::kL2 || reduction == Reduction::kLogSum ||
                          reduction == Reduction::kLogSumExp;
  const DType lane = integers && fractional ? DType::kFloat64 : LaneOf(dtype);
  Tensor y = Tensor::Unwritten({dtype, {rows.dim(0)}});
  ForEachSlab(rows.dim(0), rows, lane, y, lane, [&](const Slab& slab) {
    OPDIFF_DISPATCH(ReduceSlab)(reduction, lane, rows.dim(1), slab);
  });
  if (integers && rows.dim(1) == 0 &&
      (reduction == Reduction::kMin || reduction == Reduction::kMax)) {
    const Int128 identity = reduction == Reduction::kMin ? MaxValue(dtype) : MinValue(dtype);
    for (int64_t i = 0; i < y.size(); ++i) y.SetInt(i, identity);
  }
  return y;
}

Tensor Reduce(Reduction reduction, const Tensor& x, const std::vector<bool>& along) {
  int axis = x.rank();
  int64_t inner = 1;
  int64_t length = 1;
  while (axis > 0 && !along[axis - 1]) inner *= x.dim(--axis);
  while (axis > 0 && along[axis - 1]) length *= x.dim(--axis);
  const bool middle = inner >= Tuned(8, 2) && x.size() > 0 &&
                      std::count(along.begin(), along.begin() + axis, true) == 0;
  if (middle && x.dtype() == DType::kFloat32 &&
      (reduction == Reduction::kSum || reduction == Reduction::kMean)) {
    return SumMiddle(x, length, inner, reduction == Reduction::kMean);
  }
  return Reduce(reduction, ToRows(x, along));
}

Tensor LocateExtremes(Reduction extreme, bool last, const Tensor& rows) {
  Tensor y = Tensor::Unwritten({DType::kInt64, {rows.dim(0)}});
  const DType lane = LaneOf(rows.dtype());
  ForEachSlab(rows.dim(0), rows, lane, y, y.dtype(), [&](const Slab& slab) {
    OPDIFF_DISPATCH(LocateSlab)(extreme == Reduction::kMax, last, lane, rows.dim(1), slab);
  });
  return y;
}

Tensor RunningSums(const Tensor& rows, bool exclusive, bool reverse) {
  if (rows.size() == 0) return rows;
  const int64_t length = rows.dim(1);
  const int64_t skip = exclusive ? 1 : 0;
  const Layout walk = {reverse ? length - 1 : 0, {length, reverse ? -1 : 1}};
  Tensor terms = rows;
  if (exclusive || reverse) {
    terms = Tensor(rows.type());
    StridedCopy({rows.dim(0), length - skip}, rows, walk, terms, {skip, {length, 1}});
  }
  Tensor sums = Tensor::Unwritten(rows.type());
  const DType lane = LaneOf(rows.dtype());
  ForEachSlab(rows.dim(0), terms, lane, sums, lane,
              [&](const Slab& slab) { OPDIFF_DISPATCH(ScanSlab)(lane, length, slab); });
  if (!reverse) return sums;
  StridedCopy(rows.dims(), sums, DenseLayout(rows.dims()), terms, walk);
  return terms;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
