// Processors multiply four unsigned bytes by four signed ones. So the weights must fit int8 once
// their zero point is gone, and the data keeps its own, whose share is taken out of the sums. All
// other operands are multiplied as pairs of int16.
#include "kernels/byte_products.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "kernels/binary.h"
#include "kernels/cast.h"
#include "kernels/conv.h"
#include "kernels/logic.h"
#include "kernels/matmul.h"
#include "kernels/packed.h"
#include "kernels/prepared.h"

namespace opdiff::kernels {
namespace {

using enum DType;

bool IsZero(const Tensor& x) { return x.bytes().find_first_not_of('\0') == std::string_view::npos; }

Tensor Centred(const Bytes& x, DType dtype) {
  const Tensor wide = Cast(x.levels, dtype);
  if (IsZero(x.zero_point)) return wide;
  return Apply(Binary::kSub, wide, Cast(x.zero_point, dtype), wide.dims());
}

// Without their zero point: as int8 if `narrow` and they fit, and else as int16.
Tensor CentredWeights(const Bytes& w, bool narrow) {
  if (narrow && w.levels.dtype() == kInt8 && IsZero(w.zero_point)) return w.levels;
  return Prepared(narrow ? "centred bytes" : "centred shorts", {w.levels, w.zero_point}, [&] {
    const Tensor shorts = Centred(w, kInt16);
    const auto fits = [](int16_t value) { return value == static_cast<int8_t>(value); };
    return narrow && std::ranges::all_of(shorts.Elements<int16_t>(), fits) ? Cast(shorts, kInt8)
                                                                           : shorts;
  });
}

bool TakesQuads(const Bytes& x) {
  return x.zero_point.size() <= 1 && HasPacking(Packing::kUnsignedBySigned);
}

// The bits of the levels as uint8, and their one zero point.
std::pair<Tensor, uint8_t> Unsigned(const Bytes& x) {
  const int zero = x.zero_point.size() == 0 ? 0 : static_cast<int>(x.zero_point.Int(0));
  if (x.levels.dtype() == kUint8) return {x.levels, zero};
  return {Apply(Bitwise::kXor, x.levels, Tensor::FromInts(kInt8, {}, {-128}), x.levels.dims()),
          zero + 128};
}

// The sum of each filter.
Tensor FilterSums(const Tensor& w) {
  return Prepared("filter sums", {w}, [&] {
    Tensor sums(kInt32, {w.dim(0)});
    const int8_t* next = w.Elements<int8_t>().data();
    const int64_t length = w.size() / w.dim(0);
    for (uint32_t& sum : sums.MutableElements<uint32_t>()) {
      sum = std::accumulate(next, next + length, uint32_t{0});
      next += length;
    }
    return sums;
  });
}

// [N, C, …] with the channels of each group in words.
Tensor ChannelWords(const Tensor& x, int64_t groups) {
  const int64_t items = x.dim(0) * groups;
  const Tensor words =
      InWords(x.Reshaped({items, x.dim(1) / groups, x.size() / x.dim(0) / x.dim(1)}), 1, kInt32);
  Dims dims = x.dims();
  dims[1] = words.dim(1) * groups;
  return words.Reshaped(dims);
}

}  // namespace

Tensor MatMulBytes(const Bytes& a, const Bytes& b) {
  const int along = a.levels.rank() - 1;
  const Tensor weights = CentredWeights(b, TakesQuads(a));
  const Tensor right = InWords(weights, weights.rank() - 2, kInt32);
  if (weights.dtype() == kInt16) {
    return MatMulWords(InWords(Centred(a, kInt16), along, kInt32), right, Packing::kShorts);
  }
  const auto [levels, zero] = Unsigned(a);
  const Tensor sums =
      MatMulWords(InWords(levels, along, kInt32), right, Packing::kUnsignedBySigned);
  if (zero == 0) return sums;
  const Tensor excess = Prepared(absl::StrCat("column sums times ", int{zero}), {right}, [&] {
    Tensor zeros = Tensor::Unwritten({kInt32, {1, right.dim(right.rank() - 2)}});
    std::ranges::fill(zeros.MutableElements<uint8_t>(), zero);
    return MatMulWords(zeros, right, Packing::kUnsignedBySigned);
  });
  return Apply(Binary::kSub, sums, excess, sums.dims());
}

Tensor ConvolveBytes(const Bytes& x, const Bytes& w, const Tensor& bias, int64_t groups,
                     absl::Span<const SweepAxis> axes) {
  std::optional<Tensor> y;
  if (x.levels.size() > 0 && w.levels.size() > 0) {
    const Tensor weights = CentredWeights(w, TakesQuads(x));
    const Tensor filters = ChannelWords(weights, 1);
    if (weights.dtype() == kInt16) {
      y = ConvolveWords(ChannelWords(Centred(x, kInt16), groups), filters, bias, groups, axes,
                        {Packing::kShorts});
    } else {
      const auto [levels, zero] = Unsigned(x);
      const Tensor excess = Apply(Binary::kMul, FilterSums(weights),
                                  Tensor::FromInts(kInt32, {}, {zero}), bias.dims());
      y = ConvolveWords(ChannelWords(levels, groups), filters,
                        Apply(Binary::kSub, bias, excess, bias.dims()), groups, axes,
                        {Packing::kSignedByUnsigned, std::byte{zero}});
    }
  }
  return y ? *y : Convolve(Centred(x, kInt32), Centred(w, kInt32), bias, groups, axes);
}

}  // namespace opdiff::kernels
