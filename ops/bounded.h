// The oracle's view of a tensor: the reference's answer, and what else is legal for each element.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "ops/integer.h"
#include "ops/real.h"

namespace opdiff {

// A value type; copies share storage. A tensor that is known exactly stores no bounds.
class Bounded {
 public:
  Bounded() = default;
  explicit Bounded(Tensor exact) : nominal_(std::move(exact)) {}

  // The reference's answer, rounded to the type.
  const Tensor& nominal() const { return nominal_; }
  DType dtype() const { return nominal_.dtype(); }
  const Dims& dims() const { return nominal_.dims(); }
  int rank() const { return nominal_.rank(); }
  int64_t dim(int64_t axis) const { return nominal_.dim(axis); }
  int64_t size() const { return nominal_.size(); }

  // Whether it stores no bounds.
  bool exact() const { return !reals_ && !integers_; }

  // An element as an operand of arithmetic. Number is Real for float types, else Integer.
  template <typename Number>
  Number Get(int64_t i) const;

  // Every element, for a reference that reads each many times.
  template <typename Number>
  std::vector<Number> All() const {
    std::vector<Number> numbers(size());
    for (int64_t i = 0; i < size(); ++i) numbers[i] = Get<Number>(i);
    return numbers;
  }

  // A Real of another type is rounded to this one.
  void Set(int64_t i, const Real& x);
  void Set(int64_t i, const Integer& x);

  // Data movement: element `i` is element `j` of a tensor of the same type.
  void Copy(int64_t i, const Bounded& from, int64_t j);

  // Element `i` may also be element `j` of `from`.
  void Allow(int64_t i, const Bounded& from, int64_t j);

  // The specification leaves element `i` undefined.
  void AllowAnything(int64_t i);

  Bounded Reshaped(Dims dims) const;

  // Whether element `i` of `actual`, a tensor of this type, is legal.
  bool Accepts(int64_t i, const Tensor& actual) const;

  // Whether every correct implementation holds the nominal value, at `i` or everywhere.
  bool Determined(int64_t i) const;
  bool Determined() const;

  // Whether a value 10% off, or an integer off by one, is refused on both sides. For zero that is
  // ±0.001; for NaN and infinity, any finite value.
  bool Decisive(int64_t i) const;

  // The legal values of an element: "3", "[0.99, 1.01]", "[0, 1] or nan".
  std::string Describe(int64_t i) const;

  // The legal values as stored: unlike Get, an exact subnormal is not also zero.
  Real StoredReal(int64_t i) const;

 private:
  template <typename Number>
  std::vector<Number>& Mutable(std::shared_ptr<std::vector<Number>>& numbers);

  Tensor nominal_;
  std::shared_ptr<std::vector<Real>> reals_;
  std::shared_ptr<std::vector<Integer>> integers_;
};

template <>
Real Bounded::Get<Real>(int64_t i) const;
template <>
Integer Bounded::Get<Integer>(int64_t i) const;

}  // namespace opdiff
