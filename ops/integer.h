// An integer or bool element, with every value that a correct implementation may give it.
#pragma once

#include "core/dtype.h"

namespace opdiff {

struct Integer {
  DType dtype = DType::kInt64;
  // The reference's own answer. It lies in [lo, hi].
  Int128 value = 0;
  Int128 lo = 0;
  Int128 hi = 0;

  // Results of a mathematically exact computation. No specification defines overflow, so a range
  // that leaves the type allows anything, and `value` wraps.
  static Integer Between(DType dtype, Int128 value, Int128 lo, Int128 hi);
  static Integer Constant(DType dtype, Int128 value) { return Between(dtype, value, value, value); }
  static Integer Anything(DType dtype, Int128 value = 0);
  static Integer Bool(bool value, bool may_be_false, bool may_be_true) {
    return {DType::kBool, value ? 1 : 0, may_be_false ? 0 : 1, may_be_true ? 1 : 0};
  }

  bool point() const { return lo == hi; }
  bool Contains(Int128 x) const { return lo <= x && x <= hi; }
};

// Either result is legal. The reference answers `a`.
Integer Hull(const Integer& a, const Integer& b);

Integer operator+(const Integer& a, const Integer& b);
Integer operator-(const Integer& a, const Integer& b);
Integer operator*(const Integer& a, const Integer& b);
Integer operator-(const Integer& a);
Integer Abs(const Integer& a);
Integer Max(const Integer& a, const Integer& b);
Integer Min(const Integer& a, const Integer& b);

// These give bool.
Integer Less(const Integer& a, const Integer& b);
Integer LessOrEqual(const Integer& a, const Integer& b);
Integer Equal(const Integer& a, const Integer& b);

// `a` where the condition holds and `b` where it does not; either where it is open.
template <typename Number>
Number Select(const Integer& condition, const Number& a, const Number& b) {
  const Number& chosen = condition.value != 0 ? a : b;
  return condition.point() ? chosen : Hull(chosen, condition.value != 0 ? b : a);
}

// A sum or dot product in any order. It allows anything if some order overflows.
class IntegerSum {
 public:
  explicit IntegerSum(DType dtype) : total_(Integer::Constant(dtype, 0)) {}

  // Terms may be of a narrower type than the sum.
  void Add(const Integer& term);
  void AddProduct(Integer a, Integer b);
  Integer Total() const;

 private:
  Integer total_;
  Int128 positive_ = 0;
  Int128 negative_ = 0;
};

}  // namespace opdiff
