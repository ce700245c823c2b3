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

TEST(BufferPool, KeepsNoMoreThanItsLimit) {
  const auto pool = std::make_shared<BufferPool>(100);
  const auto idle_after = [&](size_t bytes) {
    pool->Allocate(bytes).reset();
    return pool->idle_bytes();
  };
  EXPECT_EQ(idle_after(60), 60);
  EXPECT_EQ(idle_after(101), 60);
  EXPECT_EQ(idle_after(40), 100);
  EXPECT_EQ(idle_after(10), 10);
}

}  // namespace
}  // namespace opdiff
