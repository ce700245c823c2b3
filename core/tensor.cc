#include "core/tensor.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_join.h"
#include "core/buffer_pool.h"
#include "core/filled_memory.h"
#include "core/limits.h"
#include "core/narrow.h"
#include "core/storage.h"

namespace opdiff {

static_assert(std::endian::native == std::endian::little, "tensor bytes are stored as they travel");

namespace {

constexpr size_t kLargeBytes = 4096;

// Large tensors start on a cache line, so that no vector straddles two.
std::shared_ptr<std::byte[]> Allocate(size_t bytes) {
  if (ScopedFilledTensors::Active()) return ScopedFilledTensors::Allocate(bytes);
  if (bytes < kLargeBytes) return std::shared_ptr<std::byte[]>(new std::byte[bytes]);
  return ScopedBufferPool::Allocate(bytes);
}

}  // namespace

int64_t ElementCount(absl::Span<const int64_t> dims) {
  int64_t count = 1;
  for (int64_t dim : dims) count *= dim;
  return count;
}

absl::Status CheckDims(const Dims& dims) {
  if (dims.size() > kMaxRank) {
    return TooLarge("rank ", dims.size(), " is past the limit of ", kMaxRank);
  }
  double count = 1;
  for (int64_t dim : dims) {
    if (dim < 0) return Invalid("dims ", ToString(dims), " have a negative dimension");
    count *= static_cast<double>(std::max<int64_t>(dim, 1));
  }
  if (count > kMaxTensorElements) {
    return TooLarge("dims ", ToString(dims), " are past the limit of ", kMaxTensorElements,
                    " elements in a tensor");
  }
  return absl::OkStatus();
}

std::string ToString(const Dims& dims) { return absl::StrCat("[", absl::StrJoin(dims, ","), "]"); }

std::string ToString(const TensorType& type) {
  return absl::StrCat(Name(type.dtype), ToString(type.dims));
}

Tensor::Tensor(DType dtype, Dims dims) : Tensor(Unwritten({dtype, std::move(dims)})) { SetZeros(); }

Tensor Tensor::Unwritten(TensorType type) {
  CHECK_OK(CheckDims(type.dims));
  const int64_t size = ElementCount(type.dims);
  Tensor tensor(std::move(type), size);
  if (tensor.ByteSize() < kLargeBytes && !ScopedFilledTensors::Active()) {
    std::memset(tensor.data_.get(), 0xc5, tensor.ByteSize());
  }
  return tensor;
}

Tensor Tensor::Over(TensorType type, std::shared_ptr<std::byte[]> data) {
  CHECK_OK(CheckDims(type.dims));
  Tensor tensor;
  tensor.size_ = ElementCount(type.dims);
  tensor.type_ = std::move(type);
  tensor.data_ = std::move(data);
  return tensor;
}

Tensor::Tensor(TensorType type, int64_t size)
    : type_(std::move(type)), size_(size), data_(Allocate(ByteSize())) {}

void Tensor::SetZeros() { std::ranges::fill(MutableElements<std::byte>(), std::byte{0}); }

absl::StatusOr<Tensor> Tensor::FromBytes(DType dtype, Dims dims, std::string_view bytes) {
  ABSL_RETURN_IF_ERROR(CheckDims(dims));
  const int64_t expected = ElementCount(dims) * SizeOf(dtype);
  if (bytes.size() != expected) {
    return Invalid(bytes.size(), " bytes for ", Name(dtype), ToString(dims), "; expected ",
                   expected);
  }
  Tensor tensor = Unwritten({dtype, std::move(dims)});
  const absl::Span<char> data = tensor.MutableElements<char>();
  std::copy(bytes.begin(), bytes.end(), data.begin());
  if (dtype == DType::kBool) {
    for (char& byte : data) byte = byte != 0 ? 1 : 0;
  } else if (DTypeInfoOf(dtype).bits < 8) {
    for (char& byte : data) byte = static_cast<char>(Extend(dtype, byte));
  }
  return tensor;
}

Tensor Tensor::FromFloats(DType dtype, Dims dims, absl::Span<const double> values) {
  Tensor tensor(dtype, std::move(dims));
  CHECK_EQ(tensor.size(), static_cast<int64_t>(values.size()));
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.SetFloat(i, values[i]);
  return tensor;
}

Tensor Tensor::FromInts(DType dtype, Dims dims, absl::Span<const int64_t> values) {
  Tensor tensor(dtype, std::move(dims));
  CHECK_EQ(tensor.size(), static_cast<int64_t>(values.size()));
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.SetInt(i, values[i]);
  return tensor;
}

double Tensor::Float(int64_t i) const {
  if (kNarrowFloats.contains(dtype())) return NarrowFloatOf(dtype()).Decode(Elements<uint8_t>()[i]);
  return VisitStorage(dtype(), [&]<typename T>() {
    return static_cast<double>(reinterpret_cast<const T*>(data_.get())[i]);
  });
}

Int128 Tensor::Int(int64_t i) const {
  if (kNarrowFloats.contains(dtype())) {
    return NarrowFloatOf(dtype()).OrdinalOfBits(Elements<uint8_t>()[i]);
  }
  return VisitStorage(dtype(), [&]<typename T>() -> Int128 {
    CHECK(std::is_integral_v<T>) << "Int() on " << Name(dtype());
    if constexpr (std::is_integral_v<T>) return reinterpret_cast<const T*>(data_.get())[i];
    return 0;
  });
}

std::vector<double> Tensor::Floats() const {
  std::vector<double> values(size_);
  for (int64_t i = 0; i < size_; ++i) values[i] = Float(i);
  return values;
}

std::vector<int64_t> Tensor::Ints() const {
  std::vector<int64_t> values(size_);
  if (kNarrowFloats.contains(dtype())) {
    for (int64_t i = 0; i < size_; ++i) values[i] = static_cast<int64_t>(Int(i));
    return values;
  }
  VisitStorage(dtype(), [&]<typename T>() {
    CHECK(std::is_integral_v<T> || size_ == 0) << "Ints() on " << Name(dtype());
    if constexpr (std::is_integral_v<T>) {
      std::copy_n(reinterpret_cast<const T*>(data_.get()), size_, values.begin());
    }
  });
  return values;
}

void Tensor::SetFloat(int64_t i, double value) {
  if (dtype() == DType::kBool) return SetInt(i, value != 0 ? 1 : 0);
  if (kNarrowFloats.contains(dtype())) {
    MutableElements<uint8_t>()[i] = NarrowFloatOf(dtype()).Encode(value, /*saturate=*/false);
    return;
  }
  if (!IsFloat(dtype())) {
    const double finite = std::isnan(value) ? 0 : std::clamp(value, -0x1p64, 0x1p64);
    return SetInt(i, std::clamp(static_cast<Int128>(finite), MinValue(dtype()), MaxValue(dtype())));
  }
  const double rounded = FormatOf(dtype()).Round(value);
  std::byte* data = MutableData();
  if (dtype() == DType::kFloat64) {
    reinterpret_cast<double*>(data)[i] = rounded;
  } else if (dtype() == DType::kFloat32) {
    reinterpret_cast<float*>(data)[i] = static_cast<float>(rounded);
  } else if (dtype() == DType::kFloat16) {
    reinterpret_cast<_Float16*>(data)[i] = static_cast<_Float16>(static_cast<float>(rounded));
  } else {
    reinterpret_cast<uint16_t*>(data)[i] =
        std::bit_cast<uint32_t>(static_cast<float>(rounded)) >> 16;
  }
}

void Tensor::SetInt(int64_t i, Int128 value) {
  if (IsFloat(dtype())) return SetFloat(i, static_cast<double>(value));
  if (kNarrowTypes.contains(dtype())) {
    MutableElements<uint8_t>()[i] =
        kNarrowFloats.contains(dtype())
            ? NarrowFloatOf(dtype()).BitsOfOrdinal(
                  static_cast<int>(std::clamp(value, MinValue(dtype()), MaxValue(dtype()))))
            : Extend(dtype(), static_cast<uint8_t>(value));
    return;
  }
  std::byte* data = MutableData();
  VisitStorage(dtype(), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) reinterpret_cast<T*>(data)[i] = static_cast<T>(value);
  });
}

void Tensor::CopyElement(int64_t i, const Tensor& from, int64_t j) {
  std::byte* data = MutableData();
  VisitStorage(dtype(), [&]<typename T>() {
    std::memmove(data + i * sizeof(T), from.data_.get() + j * sizeof(T), sizeof(T));
  });
}

Tensor Tensor::Reshaped(Dims dims) const {
  CHECK_EQ(ElementCount(dims), size_);
  Tensor reshaped = *this;
  reshaped.type_.dims = std::move(dims);
  return reshaped;
}

std::byte* Tensor::MutableData() {
  if (recipe_ != nullptr) recipe_.reset();
  if (data_.use_count() > 1) {
    const std::shared_ptr<std::byte[]> shared = std::move(data_);
    data_ = Allocate(ByteSize());
    std::memcpy(data_.get(), shared.get(), ByteSize());
  }
  return data_.get();
}

std::string ElementToString(const Tensor& tensor, int64_t i) {
  if (tensor.dtype() == DType::kBool) return tensor.Int(i) != 0 ? "true" : "false";
  if (!(kFloats | kNarrowFloats).contains(tensor.dtype())) return ToString(tensor.Int(i));
  const double value = tensor.Float(i);
  if (std::isnan(value)) return "nan";
  char text[32];
  const std::to_chars_result end =
      tensor.dtype() == DType::kFloat64
          ? std::to_chars(text, std::end(text), value)
          : std::to_chars(text, std::end(text), static_cast<float>(value));
  return {text, end.ptr};
}

std::string ToString(const Tensor& tensor, int64_t limit) {
  std::string text = ToString(tensor.type()) + " {";
  for (int64_t i = 0; i < std::min(tensor.size(), limit); ++i) {
    absl::StrAppend(&text, i > 0 ? ", " : "", ElementToString(tensor, i));
  }
  return text + (tensor.size() > limit ? ", …}" : "}");
}

Dims Coordinates(absl::Span<const int64_t> dims, int64_t i) {
  Dims coordinates(dims.size());
  for (size_t axis = dims.size(); axis-- > 0;) {
    coordinates[axis] = i % dims[axis];
    i /= dims[axis];
  }
  return coordinates;
}

int64_t FlatIndex(absl::Span<const int64_t> dims, absl::Span<const int64_t> coordinates) {
  int64_t i = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) i = i * dims[axis] + coordinates[axis];
  return i;
}

}  // namespace opdiff
