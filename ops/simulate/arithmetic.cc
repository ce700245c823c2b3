#include "ops/simulate/arithmetic.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "core/narrow.h"
#include "core/storage.h"

namespace opdiff {
namespace {

constexpr int64_t kChunk = 1024;

// Legal values that lie further apart than this share are no matter of rounding.
constexpr double kWide = 0.4;

// MurmurHash3's finaliser.
uint64_t Mix(uint64_t bits) {
  bits = (bits ^ bits >> 33) * 0xff51afd7ed558ccd;
  bits = (bits ^ bits >> 33) * 0xc4ceb9fe1a85ec53;
  return bits ^ bits >> 33;
}

// Rounds up or down with a chance in proportion to the distance, so an exact result stays.
double RoundAtRandom(int precision, double x, uint64_t seed) {
  const auto bits = std::bit_cast<uint64_t>(x);
  const uint64_t noise = Mix(bits + seed * 0x9e3779b97f4a7c15);
  if (precision == 53) {
    // A float64 result is rounded already. It was probably exact if it ends in zeros.
    return (bits & 0xff) == 0 ? x : std::bit_cast<double>(bits + noise % 3 - 1);
  }
  const uint64_t dropped = (uint64_t{1} << (53 - precision)) - 1;
  return std::bit_cast<double>((bits + (noise & dropped)) & ~dropped);
}

// Compilers call a library function for each conversion of a 16-bit float, which is slow.
const std::array<float, 1 << 16>& Float16Values() {
  static const auto& values = *[] {
    auto* table = new std::array<float, 1 << 16>;
    for (int i = 0; i < 1 << 16; ++i) {
      (*table)[i] = std::bit_cast<_Float16>(static_cast<uint16_t>(i));
    }
    return table;
  }();
  return values;
}

// Of a value that float16 holds exactly.
uint16_t Float16Bits(double x) {
  const double magnitude = std::fabs(x);
  const uint16_t sign = std::signbit(x) ? 0x8000 : 0;
  if (!std::isfinite(x)) return sign | (std::isnan(x) ? 0x7e00 : 0x7c00);
  if (magnitude < 0x1p-14) return sign | static_cast<uint16_t>(magnitude * 0x1p24);
  return sign | ((std::bit_cast<uint64_t>(magnitude) >> 42) - ((1023 - 15) << 10));
}

}  // namespace

DType Arithmetic::AccumulatorFor(DType dtype) const {
  if (exact || !IsFloat(dtype)) return DType::kFloat64;
  if (precision.accumulator && SizeOf(*precision.accumulator) < SizeOf(dtype)) {
    return *precision.accumulator;
  }
  return own_accumulator || dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

double Arithmetic::Sum(DType dtype, absl::Span<const double> terms) const {
  const FloatFormat& format = FormatOf(AccumulatorFor(dtype));
  const int64_t count = std::ssize(terms);
  // Rounding terms to nearest could undo the error of an earlier node, which a backend that sums
  // narrowly there and widely here would keep.
  const bool narrows = format.precision < FormatOf(dtype).precision;
  const auto term = [&](double x) { return narrows ? Round(format, x) : format.Round(x); };
  double total = 0;
  for (int64_t lane = 0; lane < std::min<int64_t>(lanes, count); ++lane) {
    double sum = 0;
    for (int64_t i = lane; i < count; i += lanes) {
      sum = format.Round(sum + term(terms[backwards ? count - 1 - i : i]));
    }
    total = format.Round(total + sum);
  }
  return total;
}

double Arithmetic::Operand(double x) const {
  switch (precision.matmul) {
    case Precision::Operands::kExact:
      return x;
    case Precision::Operands::kFloat16:
      return FormatOf(DType::kFloat16).Round(x);
    case Precision::Operands::kBFloat16:
      return FormatOf(DType::kBFloat16).Round(x);
    case Precision::Operands::kTf32:
      break;
  }
  if (!std::isfinite(x)) return x;
  constexpr uint64_t kDropped = (uint64_t{1} << 42) - 1;
  const uint64_t half = seed % 2 == 1 ? 0 : kDropped / 2 + 1;
  return std::bit_cast<double>((std::bit_cast<uint64_t>(x) + half) & ~kDropped);
}

double Arithmetic::Noise(double x, uint64_t salt) const {
  const uint64_t bits = Mix(std::bit_cast<uint64_t>(x) + Mix(seed * 8 + salt + 1));
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

double Arithmetic::Round(const FloatFormat& format, double x) const {
  if (seed != 0 && std::fabs(x) < format.max) x = RoundAtRandom(format.precision, x, seed);
  x = format.Round(x);
  return flushes && std::fabs(x) < format.min_normal ? 0 : x;
}

void ReadElements(const Tensor& from, int64_t first, int64_t stride, absl::Span<double> values) {
  const auto read = [&](const auto* data, auto convert) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = convert(data[first + i * stride]);
  };
  if (from.dtype() == DType::kFloat16) {
    return read(from.Elements<uint16_t>().data(),
                [&table = Float16Values()](uint16_t bits) { return table[bits]; });
  }
  if (kNarrowFloats.contains(from.dtype())) {
    return read(from.Elements<uint8_t>().data(), [&format = NarrowFloatOf(from.dtype())](
                                                     uint8_t bits) { return format.Decode(bits); });
  }
  VisitStorage(from.dtype(), [&]<typename T>() {
    read(reinterpret_cast<const T*>(from.bytes().data()),
         [](T x) { return static_cast<double>(x); });
  });
}

void WriteResults(const Arithmetic& arithmetic, absl::Span<const double> results, Tensor& to,
                  int64_t first) {
  const FloatFormat& format = FormatOf(to.dtype());
  const auto write = [&](auto* data, auto convert) {
    for (size_t i = 0; i < results.size(); ++i) {
      data[first + i] = convert(arithmetic.Round(format, results[i]));
    }
  };
  if (to.dtype() == DType::kFloat64) {
    write(to.MutableElements<double>().data(), [](double x) { return x; });
  } else if (to.dtype() == DType::kFloat32) {
    write(to.MutableElements<float>().data(), [](double x) { return static_cast<float>(x); });
  } else if (to.dtype() == DType::kFloat16) {
    write(to.MutableElements<uint16_t>().data(), Float16Bits);
  } else {
    write(to.MutableElements<uint16_t>().data(),
          [](double x) { return std::bit_cast<uint32_t>(static_cast<float>(x)) >> 16; });
  }
}

Tensor Converted(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  Tensor converted = Tensor::Unwritten({dtype, x.dims()});
  std::array<double, kChunk> buffer;
  for (int64_t first = 0; first < x.size(); first += kChunk) {
    const absl::Span<double> chunk(buffer.data(), std::min(kChunk, x.size() - first));
    ReadElements(x, first, 1, chunk);
    WriteResults({}, chunk, converted, first);
  }
  return converted;
}

Simulation::Simulation(const Arithmetic& arithmetic)
    : arithmetic_(arithmetic), outer_(std::exchange(current_, this)) {}

Simulation::~Simulation() { current_ = outer_; }

double Simulation::Choose(const Real& legal, const FloatFormat& format) {
  const bool anything = legal.lo == -INFINITY && legal.hi == INFINITY;
  const double width = legal.hi - legal.lo;
  met_undefined_ |= anything || (legal.nan && !legal.only_nan()) ||
                    (std::isfinite(width) && width > kWide * std::max(1.0, std::fabs(legal.value)));
  had_choice_ |= !legal.point() && !legal.only_nan();
  if (arithmetic_.seed == 0) return arithmetic_.Round(format, legal.value);
  // What was only chosen among the operands, as by Max, is not rounded.
  if (legal.point() && legal.roundings == 0) return legal.lo;
  if (anything || legal.only_nan() || (legal.nan && arithmetic_.seed % 2 == 0)) return NAN;
  if (!std::isfinite(width)) {
    // An overflow on the way is legal, and so is doing without it.
    const double end = arithmetic_.seed % 3 == 0 ? legal.hi : legal.lo;
    return format.Round(std::isinf(end) || std::isnan(legal.value) ? end : legal.value);
  }
  if (arithmetic_.takes_ends) return format.Round(arithmetic_.seed % 2 == 0 ? legal.lo : legal.hi);
  const double share = width > 0 ? arithmetic_.Noise(legal.lo) : 0;
  return arithmetic_.Round(format, legal.lo + share * width);
}

Int128 Simulation::Choose(const Integer& legal, int64_t element) {
  if (legal.point()) return legal.value;
  had_choice_ = true;
  met_undefined_ |= legal.dtype != DType::kBool && legal.lo == MinValue(legal.dtype) &&
                    legal.hi == MaxValue(legal.dtype);
  if (arithmetic_.seed == 0) return legal.value;
  // Arithmetics of neighbouring seeds take opposite ends, so that a panel sees both.
  return (arithmetic_.seed + element) % 2 == 0 ? legal.lo : legal.hi;
}

}  // namespace opdiff
