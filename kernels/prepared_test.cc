#include "kernels/prepared.h"

#include "gmock/gmock.h"

namespace opdiff::kernels {
namespace {

TEST(Prepared, IsKeptOnlyForTheSameConstantsInTheSameShape) {
  const Tensor weights(DType::kFloat32, {2, 3});
  const Tensor input(DType::kFloat32, {2, 3});
  int made = 0;
  const auto prepare = [&](const std::string& what, const std::vector<Tensor>& sources) {
    return Prepared(what, sources, [&] { return Tensor::FromInts(DType::kInt32, {}, {++made}); });
  };
  Constants constants;
  constants.Add(weights);
  {
    const ScopedConstants scope(&constants);
    const Tensor first = prepare("a", {weights});
    EXPECT_EQ(prepare("a", {weights}), first);
    EXPECT_TRUE(IsConstant(first));
    EXPECT_NE(prepare("b", {weights}), first);
    EXPECT_NE(prepare("a", {weights.Reshaped({3, 2})}), first);
    EXPECT_NE(prepare("a", {weights, input}), prepare("a", {weights, input}));
    Tensor changed = weights;
    changed.SetFloat(0, 1);
    EXPECT_FALSE(IsConstant(changed));
  }
  EXPECT_NE(prepare("a", {weights}), prepare("a", {weights}));
}

TEST(Prepared, StaysWithinItsLimit) {
  Constants constants(/*most_derived_bytes=*/10);
  const auto bytes = [](int64_t count) {
    return [count] { return Tensor(DType::kUint8, {count}); };
  };
  EXPECT_TRUE(constants.Holds(constants.Derived("a", bytes(6))));
  EXPECT_FALSE(constants.Holds(constants.Derived("b", bytes(5))));
  EXPECT_TRUE(constants.Holds(constants.Derived("c", bytes(4))));
}

}  // namespace
}  // namespace opdiff::kernels
