// Element types.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace opdiff {

// Holds any int64 or uint64.
using Int128 = __int128;

// Numbered as in ONNX's TensorProto.DataType.
enum class DType : uint8_t {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBFloat16 = 16,
};

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> types) {
    for (DType type : types) bits_ |= 1U << static_cast<int>(type);
  }

  constexpr bool contains(DType type) const { return (bits_ >> static_cast<int>(type) & 1) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr DTypeSet operator|(DTypeSet other) const { return FromBits(bits_ | other.bits_); }
  constexpr DTypeSet operator&(DTypeSet other) const { return FromBits(bits_ & other.bits_); }
  constexpr DTypeSet operator-(DTypeSet other) const { return FromBits(bits_ & ~other.bits_); }
  constexpr bool operator==(const DTypeSet&) const = default;

  // The members, most ordinary first: float32, int64, int32, …
  std::vector<DType> List() const;

 private:
  static constexpr DTypeSet FromBits(uint32_t bits) {
    DTypeSet set;
    set.bits_ = bits;
    return set;
  }

  uint32_t bits_ = 0;
};

inline constexpr DTypeSet kFloats = {DType::kFloat16, DType::kBFloat16, DType::kFloat32,
                                     DType::kFloat64};
inline constexpr DTypeSet kSigned = {DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64};
inline constexpr DTypeSet kUnsigned = {DType::kUint8, DType::kUint16, DType::kUint32,
                                       DType::kUint64};
inline constexpr DTypeSet kIntegers = kSigned | kUnsigned;
inline constexpr DTypeSet kAllTypes = kFloats | kIntegers | DTypeSet{DType::kBool};

constexpr bool IsFloat(DType type) { return kFloats.contains(type); }

// Bytes per element.
constexpr int SizeOf(DType type) {
  // clang-format off
  switch (type) {
    case DType::kBool: case DType::kInt8: case DType::kUint8: return 1;
    case DType::kFloat16: case DType::kBFloat16: case DType::kInt16: case DType::kUint16: return 2;
    case DType::kFloat32: case DType::kInt32: case DType::kUint32: return 4;
    case DType::kFloat64: case DType::kInt64: case DType::kUint64: return 8;
  }
  // clang-format on
  __builtin_unreachable();
}

// NumPy's spelling: "float32", "uint8", "bool", and "bfloat16".
std::string_view Name(DType type);
std::string ToString(DTypeSet types);
std::string ToString(Int128 value);
std::optional<DType> ParseDType(std::string_view name);
std::optional<DType> DTypeFromOnnx(int64_t number);

// The range of an integer type or bool.
Int128 MinValue(DType type);
Int128 MaxValue(DType type);

// A binary floating-point format.
struct FloatFormat {
  DType dtype;
  int precision;      // Significand bits, the implicit one included.
  double epsilon;     // The distance from 1 to the next value.
  double min_normal;  // The smallest positive value that is not subnormal.
  double max;         // The largest finite value.

  // Rounds to nearest, ties to even, in one step. Overflows to infinity.
  double Round(double value) const;
};

// `type` is a float type.
const FloatFormat& FormatOf(DType type);

}  // namespace opdiff
