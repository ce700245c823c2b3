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

// Calls `f.template operator()<T>()` with the C++ type that stores an element: _Float16, __bf16,
// float, double, bool or a fixed-width integer.
template <typename F>
constexpr decltype(auto) VisitStorage(DType type, F&& f) {
  // clang-format off
  switch (type) {
    case DType::kFloat32: return f.template operator()<float>();
    case DType::kFloat64: return f.template operator()<double>();
    case DType::kFloat16: return f.template operator()<_Float16>();
    case DType::kBFloat16: return f.template operator()<__bf16>();
    case DType::kInt8: return f.template operator()<int8_t>();
    case DType::kInt16: return f.template operator()<int16_t>();
    case DType::kInt32: return f.template operator()<int32_t>();
    case DType::kInt64: return f.template operator()<int64_t>();
    case DType::kUint8: return f.template operator()<uint8_t>();
    case DType::kUint16: return f.template operator()<uint16_t>();
    case DType::kUint32: return f.template operator()<uint32_t>();
    case DType::kUint64: return f.template operator()<uint64_t>();
    case DType::kBool: return f.template operator()<bool>();
  }
  // clang-format on
  __builtin_unreachable();
}

// Bytes per element.
constexpr int SizeOf(DType type) {
  return VisitStorage(type, []<typename T>() { return static_cast<int>(sizeof(T)); });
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
