#include "kernels/reduce.h"

#include <cmath>
#include <type_traits>

#include "kernels/cast.h"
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
T Sum(absl::Span<const T> row) {
  return FoldSum(row, [](Vector<T> x) HWY_ATTR { return x; });
}

template <typename T>
T SumSquaresAbout(absl::Span<const T> row, T centre) {
  return FoldSum(row, [centre](Vector<T> x) HWY_ATTR {
    const Vector<T> deviation = hn::Sub(x, hn::Set(hn::ScalableTag<T>(), centre));
    return hn::Mul(deviation, deviation);
  });
}

template <typename T>
T SumMagnitudes(absl::Span<const T> row) {
  return FoldSum(row, [](Vector<T> x) HWY_ATTR {
    const Vector<T> zero = hn::Zero(hn::ScalableTag<T>());
    return hn::IfThenElse(hn::Lt(x, zero), hn::Sub(zero, x), x);
  });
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

template <typename T>
void ReduceAs(Reduction reduction, const Tensor& rows, Tensor& y) {
  const int64_t length = rows.dim(1);
  const absl::Span<T> out = y.MutableElements<T>();
  for (size_t r = 0; r < out.size(); ++r) {
    out[r] = ReduceRow(reduction, rows.Elements<T>().subspan(r * length, length));
  }
}

void ReduceRows(Reduction reduction, const Tensor& rows, Tensor& y) {
  if (rows.dtype() == DType::kFloat32) return ReduceAs<float>(reduction, rows, y);
  if (rows.dtype() == DType::kFloat64) return ReduceAs<double>(reduction, rows, y);
  if (rows.dtype() == DType::kInt64) return ReduceAs<int64_t>(reduction, rows, y);
  ReduceAs<uint64_t>(reduction, rows, y);
}

// Each vector is scanned in log2(lanes) steps, then offset by the sum of those before it.
template <typename T>
void ScanAs(Tensor& rows) {
  const hn::ScalableTag<T> d;
  const size_t length = rows.dim(1);
  const absl::Span<T> all = rows.MutableElements<T>();
  for (size_t start = 0; start < all.size(); start += length) {
    T* row = all.data() + start;
    for (size_t i = 0; i < length; i += hn::Lanes(d)) {
      Vector<T> sums = hn::LoadN(d, row + i, length - i);
      for (size_t by = 1; by < hn::Lanes(d); by *= 2) {
        sums = hn::Add(sums, hn::SlideUpLanes(d, sums, by));
      }
      if (i > 0) sums = hn::Add(sums, hn::Set(d, row[i - 1]));
      hn::StoreN(sums, d, row + i, length - i);
    }
  }
}

void ScanRows(Tensor& rows) {
  if (rows.dtype() == DType::kFloat32) return ScanAs<float>(rows);
  if (rows.dtype() == DType::kFloat64) return ScanAs<double>(rows);
  ScanAs<uint64_t>(rows);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "kernels/strided_copy.h"

namespace opdiff::kernels {
namespace {

HWY_EXPORT(ReduceRows);
HWY_EXPORT(ScanRows);

// The tensor in one of the four types that have vector code.
Tensor InLanes(const Tensor& x) {
  if (x.dtype() == DType::kFloat64 || x.dtype() == DType::kUint64) return x;
  return Cast(x, IsFloat(x.dtype()) ? DType::kFloat32 : DType::kInt64);
}

template <typename T>
void LocateAs(const Tensor& rows, const Tensor& extremes, bool last, absl::Span<int64_t> out) {
  const int64_t length = rows.dim(1);
  for (size_t r = 0; r < out.size(); ++r) {
    const T* row = rows.Elements<T>().data() + r * length;
    const T extreme = extremes.Elements<T>()[r];
    int64_t at = last ? length - 1 : 0;
    while (row[at] != extreme && !std::isnan(row[at])) at += last ? -1 : 1;
    out[r] = at;
  }
}

}  // namespace

Tensor Reduce(Reduction reduction, const Tensor& rows) {
  const DType dtype = rows.dtype();
  const bool integers = !IsFloat(dtype);
  const bool fractional = reduction == Reduction::kL2 || reduction == Reduction::kLogSum ||
                          reduction == Reduction::kLogSumExp;
  const Tensor x = integers && fractional ? Cast(rows, DType::kFloat64) : InLanes(rows);
  Tensor y(x.dtype(), {x.dim(0)});
  OPDIFF_DISPATCH(ReduceRows)(reduction, x, y);
  y = Cast(y, dtype);
  if (integers && x.dim(1) == 0 && (reduction == Reduction::kMin || reduction == Reduction::kMax)) {
    const Int128 identity = reduction == Reduction::kMin ? MaxValue(dtype) : MinValue(dtype);
    for (int64_t i = 0; i < y.size(); ++i) y.SetInt(i, identity);
  }
  return y;
}

Tensor LocateExtremes(Reduction extreme, bool last, const Tensor& rows) {
  const Tensor x = InLanes(rows);
  const Tensor extremes = Reduce(extreme, x);
  Tensor positions(DType::kInt64, extremes.dims());
  const auto locate = x.dtype() == DType::kFloat32   ? LocateAs<float>
                      : x.dtype() == DType::kFloat64 ? LocateAs<double>
                                                     : LocateAs<uint64_t>;
  locate(x, extremes, last, positions.MutableElements<int64_t>());
  return positions;
}

Tensor RunningSums(const Tensor& rows, bool exclusive, bool reverse) {
  if (rows.size() == 0) return rows;
  Tensor x = InLanes(rows);
  const int64_t length = x.dim(1);
  const int64_t skip = exclusive ? 1 : 0;
  const Layout walk = {reverse ? length - 1 : 0, {length, reverse ? -1 : 1}};
  Tensor sums(x.type());
  StridedCopy({x.dim(0), length - skip}, x, walk, sums, {skip, {length, 1}});
  OPDIFF_DISPATCH(ScanRows)(sums);
  if (!reverse) return Cast(sums, rows.dtype());
  StridedCopy(x.dims(), sums, DenseLayout(x.dims()), x, walk);
  return Cast(x, rows.dtype());
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
