#include "core/buffer_pool.h"

#include "core/tensor.h"
#include "gmock/gmock.h"

namespace opdiff {
namespace {

TEST(BufferPool, HandsOutOnlyFreedBuffersAndMayGoBeforeThem) {
  Tensor kept;
  {
    const auto pool = std::make_shared<BufferPool>();
    const ScopedBufferPool scope(pool.get());
    const void* const first = Tensor(DType::kInt32, {5000}).bytes().data();
    const Tensor smaller(DType::kInt32, {4999});
    EXPECT_NE(smaller.bytes().data(), first);
    kept = Tensor(DType::kInt32, {5000});
    EXPECT_EQ(kept.bytes().data(), first);
    EXPECT_NE(Tensor(DType::kInt32, {5000}).bytes().data(), first);
  }
  EXPECT_THAT(kept.Ints(), testing::Each(0));
}

}  // namespace
}  // namespace opdiff
