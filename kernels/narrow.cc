#include "kernels/narrow.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/narrow.h"
#include "kernels/binary.h"
#include "kernels/cast.h"
#include "kernels/convert.h"
#include "kernels/quantize.h"
#include "kernels/unary.h"

namespace opdiff::kernels {
namespace {

// Keeps the low bits of each byte.
Tensor FromBytes(DType to, const Tensor& bytes) {
  return *Tensor::FromBytes(to, bytes.dims(), bytes.bytes());
}

// Finds a value's neighbours in a table of the format's magnitudes, whose positions are their bits.
class Encoder {
 public:
  Encoder(DType to, const NarrowCast& how) : format_(NarrowFloatOf(to)), how_(how) {
    for (int bits = 0; bits <= format_.largest; ++bits) table_.push_back(format_.Decode(bits));
    // One more entry stands for overflow.
    const double last = table_.back();
    table_.push_back(format_.sign == 0 ? 2 * last : 2 * last - table_[format_.largest - 1]);
  }

  uint8_t operator()(float x) const {
    if (std::isnan(x)) return format_.nan;
    const bool one_zero = format_.nan == format_.sign;
    if (std::isinf(x) && one_zero && !how_.infinity_saturates_everywhere) return format_.nan;
    // E8M0 has no zero to round to.
    if (format_.sign == 0 && !how_.saturate && x < table_[0]) return format_.nan;
    int bits = Position(std::fabs(x));
    if (bits > format_.largest && (how_.saturate || format_.nan == 0)) bits = format_.largest;
    if (bits > format_.largest && !format_.has_infinity) return format_.nan;
    return std::signbit(x) && (bits != 0 || !one_zero) ? bits | format_.sign : bits;
  }

 private:
  int Position(double magnitude) const {
    const auto above = static_cast<int>(
        std::lower_bound(table_.begin(), table_.end() - 1, magnitude) - table_.begin());
    if (above == 0 || table_[above] <= magnitude) return above;
    const double middle = (table_[above - 1] + table_[above]) / 2;
    if (format_.sign != 0) {
      return magnitude > middle || (magnitude == middle && above % 2 == 0) ? above : above - 1;
    }
    const bool up = how_.direction == NarrowCast::Direction::kUp ||
                    (how_.direction == NarrowCast::Direction::kNearest && magnitude >= middle);
    return up ? above : above - 1;
  }

  const NarrowFloat& format_;
  const NarrowCast how_;
  std::vector<double> table_;
};

}  // namespace

Tensor Expanded(const Tensor& x) {
  if (kNarrowIntegers.contains(x.dtype())) {
    return FromBytes(kNarrowSigned.contains(x.dtype()) ? DType::kInt8 : DType::kUint8, x);
  }
  if (!kNarrowFloats.contains(x.dtype())) return x;
  std::vector<float> table(size_t{1} << DTypeInfoOf(x.dtype()).bits);
  for (size_t bits = 0; bits < table.size(); ++bits) {
    table[bits] = static_cast<float>(NarrowFloatOf(x.dtype()).Decode(bits));
  }
  Tensor y = Tensor::Unwritten({DType::kFloat32, x.dims()});
  std::ranges::transform(x.Elements<uint8_t>(), y.MutableElements<float>().begin(),
                         [&](uint8_t bits) { return table[bits]; });
  return y;
}

Tensor CastToNarrow(const Tensor& x, DType to, const NarrowCast& how) {
  if (kNarrowIntegers.contains(to)) {
    const Tensor whole = IsFloat(x.dtype()) ? Apply({Unary::kRound}, Cast(x, DType::kFloat32)) : x;
    return FromBytes(to, Cast(whole, DType::kInt8));
  }
  const Tensor floats = Cast(x, DType::kFloat32);
  Tensor y = Tensor::Unwritten({to, x.dims()});
  std::ranges::transform(floats.Elements<float>(), y.MutableElements<uint8_t>().begin(),
                         Encoder(to, how));
  return y;
}

Tensor QuantizeToNarrow(const Tensor& x, const Tensor& scale, const Tensor& zero_point,
                        DType precision, const NarrowCast& how) {
  const DType to = zero_point.dtype();
  if (kNarrowFloats.contains(to)) {
    const Tensor quotient =
        Widen(Apply(Binary::kDiv, Cast(x, precision), Cast(scale, precision), x.dims()));
    const Tensor shift = Cast(Expanded(zero_point), quotient.dtype());
    return CastToNarrow(Apply(Binary::kAdd, quotient, shift, x.dims()), to, how);
  }
  const Tensor bytes = Quantize(x, scale, Expanded(zero_point), precision);
  const auto limit = [&](Binary side, const Tensor& levels, Int128 end) {
    return Apply(side, levels, Tensor::FromInts(levels.dtype(), {}, {static_cast<int64_t>(end)}),
                 x.dims());
  };
  return FromBytes(to, limit(Binary::kMin, limit(Binary::kMax, bytes, MinValue(to)), MaxValue(to)));
}

}  // namespace opdiff::kernels
