#include "ops/draw/domains.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/algorithm/container.h"
#include "core/limits.h"
#include "core/narrow.h"
#include "core/recipe.h"

namespace opdiff {
namespace {

int64_t SampleLength(Rng& rng, int64_t room) {
  constexpr int64_t kAroundVectors[] = {7,  8,  9,  15, 16, 16, 17, 24,
                                        31, 32, 33, 48, 63, 64, 65, 129};
  const double kind = rng.Uniform(0, 1);
  if (kind < 0.025) return 0;
  if (kind < 0.2) return 1;
  const int64_t length = kind < 0.72   ? rng.Between(2, 5)
                         : kind < 0.84 ? rng.Between(6, 13)
                                       : rng.Pick(kAroundVectors);
  return length <= room ? length : rng.Between(1, std::clamp<int64_t>(room, 2, 5));
}

// The dimension of `dims` that lines up with the next one of a shape of this rank, or 1.
int64_t Aligned(const Dims& dims, int rank, const Dims& before) {
  const int64_t axis = std::ssize(before) + std::ssize(dims) - rank;
  return axis < 0 ? 1 : dims[axis];
}

double SpecialFloat(const FloatFormat& format, Rng& rng) {
  const double magnitudes[] = {0,
                               0,
                               1,
                               INFINITY,
                               INFINITY,
                               NAN,
                               format.max,
                               format.min_normal,
                               format.min_normal * format.epsilon,
                               format.min_normal / 2,
                               2 / format.epsilon,
                               0.5,
                               1.5,
                               2.5,
                               1 - format.epsilon / 2,
                               0x1p31,
                               127.5,
                               255.5,
                               89,
                               20};
  return rng.Pick(magnitudes) * (rng.Chance(0.5) ? 1 : -1);
}

// Doubles cannot hold the neighbours of the 64-bit extremes, so integers are sampled apart.
Int128 FreeInteger(DType dtype, DataStyle style, Rng& rng) {
  const Int128 lo = MinValue(dtype);
  const Int128 hi = MaxValue(dtype);
  if (dtype == DType::kBool) return rng.Below(2);
  if (kNarrowIntegers.contains(dtype)) return lo + rng.Below(static_cast<int64_t>(hi - lo + 1));
  const int bits = 8 * SizeOf(dtype);
  const int sign = lo < 0 && rng.Chance(0.5) ? -1 : 1;
  if (style == DataStyle::kExtreme && bits <= 16) {
    const int64_t short_by = rng.Chance(0.6) ? 0 : rng.Below(32);
    return sign < 0 ? lo + short_by : hi - short_by;
  }
  if (style == DataStyle::kWide || style == DataStyle::kExtreme) {
    const uint64_t magnitude = rng.Bits() >> (64 - rng.Between(1, lo < 0 ? bits - 1 : bits));
    return sign * static_cast<Int128>(magnitude);
  }
  if (style == DataStyle::kSpecial && rng.Chance(0.4)) {
    // The limits of this type and of narrower ones, and where floats stop holding every integer.
    constexpr int kEdges[] = {7, 8, 11, 15, 16, 24, 31, 31, 32, 53, 63, 64};
    return std::clamp(sign * (Int128{1} << rng.Pick(kEdges)) + rng.Between(-1, 1), lo, hi);
  }
  return sign * rng.Between(0, style == DataStyle::kUniform && bits > 8 ? 50 : 7);
}

double FreeFloat(DType dtype, DataStyle style, Rng& rng) {
  const FloatFormat& format = FormatOf(dtype);
  if (style == DataStyle::kUniform || style == DataStyle::kExtreme) return rng.Uniform(-3, 3);
  if (style == DataStyle::kWide) {
    const int span = dtype == DType::kFloat16 ? 7 : 18;
    return std::ldexp(rng.Uniform(-1, 1), static_cast<int>(rng.Between(-span, span)));
  }
  if (style == DataStyle::kSpecial && rng.Chance(0.3)) return SpecialFloat(format, rng);
  const double whole = static_cast<double>(rng.Between(1, format.precision < 12 ? 4 : 8));
  if (rng.Chance(0.06)) return 0;
  return whole * (rng.Chance(0.5) ? 1 : -1) * (rng.Chance(0.7) ? 1 : rng.Chance(0.6) ? 0.5 : 0.25);
}

bool Unconstrained(const ValueSet& values) {
  return std::isinf(values.lo) && std::isinf(values.hi) && std::isinf(values.typical_lo) &&
         std::isinf(values.typical_hi) && values.favourites.empty();
}

// The bits of a narrow float: an edge of the type, any of its values, or a rounded float32.
uint8_t NarrowBits(const NarrowFloat& format, const ValueSet& values, DataStyle style, Rng& rng) {
  const uint8_t sign = rng.Chance(0.5) ? format.sign : 0;
  if (style == DataStyle::kSpecial && rng.Chance(0.4)) {
    const uint8_t edges[] = {0, 1, format.largest, format.nan, format.Encode(INFINITY, false)};
    return rng.Pick(edges) | sign;
  }
  if (style == DataStyle::kWide && Unconstrained(values)) {
    return rng.Between(1, format.largest) | sign;
  }
  const double value = SampleValue(DType::kFloat32, values, style, rng);
  return format.Encode(value, /*saturate=*/std::isfinite(value));
}

}  // namespace

IntSet IntSet::Between(int64_t lo, int64_t hi) {
  IntSet set(lo);
  set.hi_ = set.typical_hi_ = hi;
  return set;
}

IntSet IntSet::Length(int64_t lo) {
  IntSet set = Between(lo, kMaxDrawnLength);
  set.length_ = true;
  return set;
}

IntSet IntSet::OneOf(std::vector<int64_t> values) {
  IntSet set = Between(1, 0);
  set.also_ = std::move(values);
  return set;
}

IntSet IntSet::Typically(int64_t lo, int64_t hi) const {
  IntSet set = *this;
  if (lo_ <= hi_) {
    set.typical_lo_ = std::clamp(lo, lo_, hi_);
    set.typical_hi_ = std::clamp(hi, set.typical_lo_, hi_);
  }
  set.length_ = false;
  return set;
}

IntSet IntSet::Or(const std::vector<int64_t>& values) const {
  IntSet set = *this;
  set.also_.insert(set.also_.end(), values.begin(), values.end());
  return set;
}

IntSet IntSet::Except(const std::vector<int64_t>& values) const {
  IntSet set = *this;
  set.except_.insert(set.except_.end(), values.begin(), values.end());
  return set;
}

bool IntSet::Contains(int64_t value) const {
  return ((lo_ <= value && value <= hi_) || absl::c_linear_search(also_, value)) &&
         !absl::c_linear_search(except_, value);
}

int64_t IntSet::Nearest(int64_t value) const {
  if (Contains(value)) return value;
  int64_t best = value;
  Int128 best_distance = -1;
  const auto consider = [&](Int128 candidate) {
    const auto narrow = static_cast<int64_t>(candidate);
    const Int128 distance = std::max(candidate - value, value - candidate);
    if (narrow != candidate || !Contains(narrow)) return;
    if (best_distance < 0 || distance < best_distance) {
      best = narrow;
      best_distance = distance;
    }
  };
  for (const int64_t candidate : also_) consider(candidate);
  const Int128 clamped = std::max(lo_, std::min(value, hi_));
  for (size_t step = 0; step <= except_.size(); ++step) {
    consider(clamped + step);
    consider(clamped - step);
  }
  return best;
}

int64_t IntSet::Sample(Rng& rng, int64_t room) const {
  int64_t value = lo_;
  for (int attempt = 0; attempt < 8; ++attempt) {
    if (!also_.empty() && (lo_ > hi_ || rng.Chance(0.3))) {
      value = rng.Pick(also_);
    } else if (length_) {
      value = SampleLength(rng, room);
      if (value < lo_) value = lo_ + std::max<int64_t>(value - 1, 0);
    } else if (lo_ <= hi_) {
      const int64_t end = rng.Chance(0.5) ? typical_lo_ : typical_hi_;
      value = rng.Chance(0.15) ? end : rng.Between(typical_lo_, typical_hi_);
    }
    if (Contains(value)) return value;
  }
  return Nearest(value);
}

ShapeSet ShapeSet::Ranks(int min_rank, int max_rank, int64_t min_dim) {
  const int common = std::clamp(2, min_rank, max_rank);
  return {IntSet::Between(min_rank, max_rank)
              .Typically(min_rank, std::max(min_rank + 2, 4))
              .Or({common, std::min(common + 1, max_rank)}),
          [=](int, const Dims&) { return IntSet::Length(min_dim); }};
}

ShapeSet ShapeSet::Of(std::vector<IntSet> dims) {
  const int64_t rank = std::ssize(dims);
  return {rank, [dims = std::move(dims)](int, const Dims& before) { return dims[before.size()]; }};
}

ShapeSet ShapeSet::BroadcastWith(Dims dims) {
  const int64_t rank = std::ssize(dims);
  return {IntSet::Between(0, kMaxRank).Typically(0, rank + 1).Or({rank}),
          [dims = std::move(dims)](int rank, const Dims& before) {
            const int64_t other = Aligned(dims, rank, before);
            if (other == 1) return IntSet::Length().Typically(1, 4).Or({1});
            return IntSet::OneOf({other, other, other, 1});
          }};
}

ShapeSet ShapeSet::BroadcastTo(Dims dims) {
  const int64_t rank = std::ssize(dims);
  return {IntSet::Between(0, rank).Or({rank}),
          [dims = std::move(dims)](int rank, const Dims& before) {
            const int64_t other = Aligned(dims, rank, before);
            return IntSet::OneOf({other, other, 1});
          }};
}

bool ShapeSet::Contains(const Dims& dims) const {
  if (!rank.Contains(std::ssize(dims))) return false;
  Dims before;
  for (const int64_t length : dims) {
    if (!dim(static_cast<int>(dims.size()), before).Contains(length)) return false;
    before.push_back(length);
  }
  return true;
}

bool ValueSet::Contains(double value) const {
  if (std::isnan(value)) return non_finite && std::isinf(lo) && std::isinf(hi);
  return lo <= value && value <= hi && (non_finite || std::isfinite(value)) && (zero || value != 0);
}

bool ValueSet::Contains(const Tensor& tensor) const {
  if (std::isinf(lo) && std::isinf(hi) && non_finite && zero) return true;
  if (tensor.recipe() != nullptr && Contains(tensor.recipe()->values)) return true;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!Contains(tensor.Float(i))) return false;
  }
  return true;
}

double ValueSet::Nearest(double value) const {
  if (Contains(value)) return value;
  const double near = std::max(lo, std::min(std::isfinite(value) ? value : 1, hi));
  return near != 0 || zero ? near : hi > 0 ? std::min(hi, 1.0) : std::max(lo, -1.0);
}

DataStyle SampleStyle(Rng& rng) {
  const double kind = rng.Uniform(0, 1);
  if (kind < 0.5) return DataStyle::kExact;
  if (kind < 0.73) return DataStyle::kUniform;
  if (kind < 0.77) return DataStyle::kExtreme;
  return kind < 0.85 ? DataStyle::kWide : DataStyle::kSpecial;
}

double SampleValue(DType dtype, const ValueSet& values, DataStyle style, Rng& rng) {
  if (!values.favourites.empty() && rng.Chance(0.5)) return rng.Pick(values.favourites);
  const bool typical = style != DataStyle::kSpecial;
  const double lo = typical ? std::max(values.lo, values.typical_lo) : values.lo;
  const double hi = typical ? std::min(values.hi, values.typical_hi) : values.hi;
  if (!IsFloat(dtype) && lo <= hi && hi - lo < 0x1p32) {
    // An index: the whole range matters, and its ends most.
    const double first = std::max(std::ceil(lo), static_cast<double>(MinValue(dtype)));
    const double last = std::min(std::floor(hi), static_cast<double>(MaxValue(dtype)));
    if (rng.Chance(style == DataStyle::kExtreme ? 0.8 : 0.2)) {
      return values.Nearest(rng.Chance(0.5) ? first : last);
    }
    return values.Nearest(std::floor(rng.Uniform(first, last + 1)));
  }
  if (IsFloat(dtype) && style == DataStyle::kWide && std::isfinite(hi - lo) && rng.Chance(0.5)) {
    // Magnitudes alone seldom come near the ends of a function's range, where kernels clamp.
    return values.Nearest(rng.Uniform(lo, hi));
  }
  for (int attempt = 0; attempt < 8; ++attempt) {
    const double value = IsFloat(dtype) ? FormatOf(dtype).Round(FreeFloat(dtype, style, rng))
                                        : static_cast<double>(FreeInteger(dtype, style, rng));
    if (values.Contains(value) && !(value < lo || value > hi)) return value;
  }
  if (std::isfinite(hi - lo)) return values.Nearest(rng.Uniform(lo, hi));
  return values.Nearest(std::isfinite(lo) ? lo + rng.Uniform(0, 4)
                                          : std::fmin(hi, 4) - rng.Uniform(0, 4));
}

Tensor SampleTensor(const TensorType& type, const ValueSet& values, DataStyle style, Rng& rng) {
  // Whole tensors of one sign or one value reach edges that independent elements never would.
  ValueSet shaped = values;
  const double shape = rng.Uniform(0, 1);
  if (shape < 0.07 && (kFloats | kSigned).contains(type.dtype) && Unconstrained(values)) {
    shaped.typical_hi = 0;
  } else if (shape < 0.14 && Unconstrained(values)) {
    shaped.typical_lo = 0;
  }
  const bool repeated = rng.Chance(style == DataStyle::kSpecial ? 0.2 : 0.02);
  const bool free_integers = !IsFloat(type.dtype) && Unconstrained(shaped);
  Tensor tensor(type);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (repeated && i > 0) {
      tensor.CopyElement(i, tensor, 0);
    } else if (repeated && style == DataStyle::kSpecial && IsFloat(type.dtype)) {
      // As in a row that is masked out, or that has overflowed.
      tensor.SetFloat(
          i, values.Nearest(rng.Chance(0.5) ? -INFINITY : SpecialFloat(FormatOf(type.dtype), rng)));
      if (!values.Contains(tensor.Float(i))) tensor.SetFloat(i, values.Nearest(1));
    } else if (kNarrowFloats.contains(type.dtype)) {
      tensor.MutableElements<uint8_t>()[i] =
          NarrowBits(NarrowFloatOf(type.dtype), shaped, style, rng);
      if (!values.Contains(tensor.Float(i))) tensor.SetFloat(i, values.Nearest(1));
    } else if (free_integers) {
      const Int128 value = FreeInteger(type.dtype, style, rng);
      tensor.SetInt(i, value == 0 && !values.zero ? 1 : value);
    } else {
      tensor.SetFloat(i, SampleValue(type.dtype, shaped, style, rng));
      if (!values.Contains(tensor.Float(i))) tensor.SetFloat(i, values.Nearest(1));
    }
  }
  return tensor;
}

Tensor SampleLargeTensor(const TensorType& type, const ValueSet& values, DataStyle style,
                         Rng& rng) {
  constexpr int64_t kValues = 64;
  Recipe recipe{SampleTensor({type.dtype, {kValues}}, values, style, rng), rng.Bits()};
  Tensor& palette = recipe.values;
  const auto set = [&](int64_t i, double value) {
    if (values.Contains(value) && values.typical_lo <= value && value <= values.typical_hi) {
      palette.SetFloat(i, value);
    }
  };
  if (style == DataStyle::kExact && Unconstrained(values) && !kNarrowTypes.contains(type.dtype)) {
    const bool positive = rng.Chance(0.3);
    const double largest = rng.Chance(0.15) ? 1 : 4;
    for (int64_t i = 0; i < kValues && type.dtype != DType::kBool; ++i) {
      const double x = palette.Float(i);
      set(i, std::copysign(std::clamp(std::ceil(std::fabs(x)), 1.0, largest), positive ? 1 : x));
    }
  }
  if (style != DataStyle::kExtreme && !kNarrowTypes.contains(type.dtype)) {
    set(kValues - 1, rng.Pick(std::array{12.0, 12.0, -12.0}));
  }
  return Tensor::FromRecipe(type.dims, std::move(recipe));
}

}  // namespace opdiff
