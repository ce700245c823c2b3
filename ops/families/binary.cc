// Arithmetic on two broadcast operands.
#include <algorithm>
#include <functional>

#include "ops/elementwise.h"

namespace opdiff {
namespace {

// Processors trap on both of these. Types narrower than 32 bits are promoted, and only overflow.
absl::Status GuardDivision(const Element& e) {
  if (e.is_float()) return absl::OkStatus();
  const Integer a = e.integer(0);
  const Integer b = e.integer(1);
  if (b.Contains(0)) return Undefined("element ", e.index, " may be an integer division by zero");
  if (SizeOf(a.dtype) >= 4 && a.Contains(MinValue(a.dtype)) && b.Contains(-1)) {
    return Undefined("element ", e.index, " may divide the lowest ", Name(a.dtype), " by -1");
  }
  return absl::OkStatus();
}

ValueSet Divisors(DType dtype) { return {.zero = IsFloat(dtype)}; }

AnyNumber Quotient(const Element& e) {
  if (e.is_float()) return e.real(0) / e.real(1);
  // Rounds toward zero, which is monotone in each operand while the divisor keeps its sign.
  const Integer a = e.integer(0);
  const Integer b = e.integer(1);
  const auto [lo, hi] = std::minmax({a.lo / b.lo, a.lo / b.hi, a.hi / b.lo, a.hi / b.hi});
  return Integer::Between(a.dtype, a.value / b.value, lo, hi);
}

const RegisterElementwise kTable(
    "binary",
    {
        {.name = "Add", .formula = OfTwo(std::plus())},
        {.name = "Mul", .formula = OfTwo(std::multiplies())},
        {.name = "Div", .formula = Quotient, .later_values = Divisors, .guard = GuardDivision},
    });

}  // namespace
}  // namespace opdiff
