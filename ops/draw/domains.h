// The sets that draws choose from. Each has the members that are valid, which a hint may take, and
// a way to sample that keeps cases small and favours the edges.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/rng.h"
#include "core/tensor.h"

namespace opdiff {

class IntSet {
 public:
  // Implicit, so that a fixed value can stand for a set.
  IntSet(int64_t only) : lo_(only), hi_(only), typical_lo_(only), typical_hi_(only) {}  // NOLINT

  static IntSet Between(int64_t lo, int64_t hi);
  // Any length from `lo`, sampled as a dimension: mostly small, or around a vector width.
  static IntSet Length(int64_t lo = 0);
  // A value listed twice is sampled twice as often.
  static IntSet OneOf(std::vector<int64_t> values);

  // Samples the range only within [lo, hi].
  IntSet Typically(int64_t lo, int64_t hi) const;
  // Adds members, or favours members, such as INT64_MAX.
  IntSet Or(const std::vector<int64_t>& values) const;
  IntSet Except(const std::vector<int64_t>& values) const;

  bool Contains(int64_t value) const;
  // The closest member; `value` itself, which is then no member, if the set is empty.
  int64_t Nearest(int64_t value) const;
  // `room` caps a sampled length.
  int64_t Sample(Rng& rng, int64_t room = 64) const;

 private:
  int64_t lo_;
  int64_t hi_;
  int64_t typical_lo_;
  int64_t typical_hi_;
  bool length_ = false;
  std::vector<int64_t> also_;
  std::vector<int64_t> except_;
};

// The set for the next element of a list, given the elements before it.
using IntSets = std::function<IntSet(const std::vector<int64_t>& before)>;

struct ShapeSet {
  IntSet rank = IntSet::Between(0, 8).Typically(0, 4).Or({1, 2, 2, 3});
  // The set for the next dimension.
  std::function<IntSet(int rank, const Dims& before)> dim = [](int, const Dims&) {
    return IntSet::Length();
  };

  static ShapeSet Ranks(int min_rank, int max_rank = 8, int64_t min_dim = 0);
  static ShapeSet Of(std::vector<IntSet> dims);
  static ShapeSet Exactly(const Dims& dims) { return Of({dims.begin(), dims.end()}); }
  // Shapes that broadcast with `dims`, and shapes that broadcast to `dims` itself.
  static ShapeSet BroadcastWith(Dims dims);
  static ShapeSet BroadcastTo(Dims dims);

  bool Contains(const Dims& dims) const;
};

// The elements of a tensor, or the values of a float attribute.
struct ValueSet {
  double lo = -INFINITY;
  double hi = INFINITY;
  // False also leaves out NaN, which a finite `lo` or `hi` does too.
  bool non_finite = true;
  bool zero = true;
  // Where most samples lie, such as the domain of a function.
  double typical_lo = -INFINITY;
  double typical_hi = INFINITY;
  // Half the samples are among these, if there are any.
  std::vector<double> favourites;

  static ValueSet Between(double lo, double hi) { return {.lo = lo, .hi = hi}; }
  static ValueSet Typically(double lo, double hi) { return {.typical_lo = lo, .typical_hi = hi}; }

  bool Contains(double value) const;
  bool Contains(const Tensor& tensor) const;
  // A member close to `value`.
  double Nearest(double value) const;
};

// The kind of data in a case.
enum class DataStyle : uint8_t {
  kExact,    // Small integers and dyadic fractions: sums are exact, so the bound is zero.
  kUniform,  // Every significand bit in use, near 1.
  kWide,     // Many orders of magnitude.
  kSpecial,  // Exact data mixed with extremes, signed zeros, subnormals, infinities and NaN.
  kExtreme,  // Integers near the ends of their type, so that narrow sums overflow. Floats:
             // kUniform.
};

DataStyle SampleStyle(Rng& rng);
double SampleValue(DType dtype, const ValueSet& values, DataStyle style, Rng& rng);
Tensor SampleTensor(const TensorType& type, const ValueSet& values, DataStyle style, Rng& rng);

// A large tensor, from a recipe. Exact data is small whole numbers, and the last element is often
// the largest or the smallest, so that a loop which stops early changes a sum or a maximum.
Tensor SampleLargeTensor(const TensorType& type, const ValueSet& values, DataStyle style, Rng& rng);

}  // namespace opdiff
