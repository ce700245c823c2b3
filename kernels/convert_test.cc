#include "kernels/convert.h"

#include <cmath>
#include <numeric>

#include "gtest/gtest.h"
#include "kernels/target.h"

namespace opdiff::kernels {
namespace {

bool Same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

TEST(Convert, EveryHalfValueAndMidpointOnEveryTarget) {
  for (const Target& target : Targets()) {
    const ScopedTarget scope(target);
    for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
      Tensor all(dtype, {65535});
      const absl::Span<uint16_t> bits = all.MutableElements<uint16_t>();
      std::iota(bits.begin(), bits.end(), 0);
      Tensor wide = Widen(all);
      for (int64_t i = 0; i < all.size(); ++i) {
        ASSERT_TRUE(Same(wide.Float(i), all.Float(i))) << target.name << " bits " << i;
        if (i % 3 != 0) wide.SetFloat(i, (all.Float(i) + all.Float(i - 1)) / 2);
      }
      const Tensor narrow = Narrow(wide, dtype);
      for (int64_t i = 0; i < all.size(); ++i) {
        ASSERT_TRUE(Same(narrow.Float(i), FormatOf(dtype).Round(wide.Float(i))))
            << target.name << " " << wide.Float(i);
      }
    }
  }
}

}  // namespace
}  // namespace opdiff::kernels
