// Dense row-major tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "core/dtype.h"
#include "core/status.h"

namespace opdiff {

using Dims = std::vector<int64_t>;

// The product of dimensions that are known to be within the limits.
int64_t ElementCount(absl::Span<const int64_t> dims);

// Refuses a negative dimension, and a rank or a size past core/limits.h. It cannot overflow.
absl::Status CheckDims(const Dims& dims);

// "[2,3]"
std::string ToString(const Dims& dims);

struct TensorType {
  DType dtype = DType::kFloat32;
  Dims dims;

  bool operator==(const TensorType&) const = default;
};

// "float32[2,3]"
std::string ToString(const TensorType& type);

struct Recipe;

// A value type. Copies share their elements until one of them is written to. The buffer has the
// exact size of the elements, so that ASan sees a kernel step past it.
class Tensor {
 public:
  // An empty float32 vector.
  Tensor() = default;

  // All zeros. The dimensions must pass CheckDims.
  Tensor(DType dtype, Dims dims);
  explicit Tensor(const TensorType& type) : Tensor(type.dtype, type.dims) {}

  // A tensor that is not zeroed, for a caller that writes every element. A small one is filled with
  // a pattern, so that an element that the caller misses stands out.
  static Tensor Unwritten(TensorType type);

  // A tensor that uses existing memory, such as a mapped file, which `data` keeps alive. The
  // elements must be aligned to their size, and writable once nothing else shares `data`.
  static Tensor Over(TensorType type, std::shared_ptr<std::byte[]> data);

  // From little-endian elements, unpacked. Checks the dimensions and the length.
  static absl::StatusOr<Tensor> FromBytes(DType dtype, Dims dims, std::string_view bytes);

  // One value per element, stored as by SetFloat and SetInt.
  static Tensor FromFloats(DType dtype, Dims dims, absl::Span<const double> values);
  static Tensor FromInts(DType dtype, Dims dims, absl::Span<const int64_t> values);

  // The recipe must pass CheckRecipe (core/recipe.h).
  static Tensor FromRecipe(Dims dims, Recipe recipe);

  // Null unless the tensor is large, came from a recipe, and has not been written to since.
  const Recipe* recipe() const { return recipe_.get(); }

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Dims& dims() const { return type_.dims; }
  int rank() const { return static_cast<int>(type_.dims.size()); }
  int64_t dim(int64_t axis) const { return type_.dims[axis]; }
  int64_t size() const { return size_; }

  // Element `i` of the flattened tensor. Float reads any type; Int reads integers, bool, and the
  // ordinal of a narrow float.
  double Float(int64_t i) const;
  Int128 Int(int64_t i) const;
  std::vector<double> Floats() const;
  std::vector<int64_t> Ints() const;

  // A float type rounds to nearest. An integer type wraps SetInt's value and truncates SetFloat's,
  // which saturates, with NaN as 0. A bool stores whether the value is nonzero. For a narrow
  // float, SetInt takes an ordinal.
  void SetFloat(int64_t i, double value);
  void SetInt(int64_t i, Int128 value);

  void SetZeros();

  // Copies the bits of element `j` of a tensor of the same type.
  void CopyElement(int64_t i, const Tensor& from, int64_t j);

  // The elements, as any type of their size.
  template <typename T>
  absl::Span<const T> Elements() const {
    return {reinterpret_cast<const T*>(data_.get()), ByteSize() / sizeof(T)};
  }
  template <typename T>
  absl::Span<T> MutableElements() {
    return {reinterpret_cast<T*>(MutableData()), ByteSize() / sizeof(T)};
  }
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(data_.get()), ByteSize()};
  }

  // The same elements under dimensions with the same product.
  Tensor Reshaped(Dims dims) const;

  // Same type and same bits: NaN equals itself, and 0 differs from -0.
  bool operator==(const Tensor& other) const {
    return type_ == other.type_ && (data_ == other.data_ || bytes() == other.bytes());
  }

 private:
  Tensor(TensorType type, int64_t size);

  size_t ByteSize() const { return size_ * SizeOf(type_.dtype); }
  std::byte* MutableData();

  TensorType type_{DType::kFloat32, {0}};
  int64_t size_ = 0;
  std::shared_ptr<std::byte[]> data_;
  std::shared_ptr<const Recipe> recipe_;
};

// The shortest decimal that reads back as element `i`; or "nan", "inf", "true" and the like.
std::string ElementToString(const Tensor& tensor, int64_t i);

// "float32[2,3] {1, 2, 3, …}", with at most `limit` elements.
std::string ToString(const Tensor& tensor, int64_t limit = 16);

// The coordinates of element `i` of a flattened tensor.
Dims Coordinates(absl::Span<const int64_t> dims, int64_t i);

// The inverse of Coordinates.
int64_t FlatIndex(absl::Span<const int64_t> dims, absl::Span<const int64_t> coordinates);

template <typename Sink>
void AbslStringify(Sink& sink, const Tensor& tensor) {
  sink.Append(ToString(tensor, 64));
}

}  // namespace opdiff
