// Drives an elementwise loop over broadcast operands. The loop sees only contiguous arrays whose
// length suits every vector, so it needs no code for tails, strides or scalars.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/tensor.h"

namespace opdiff::kernels {

// A multiple of the lanes in any vector.
inline constexpr size_t kBlockMultiple = 64;

inline size_t Padded(size_t count) {
  return (count + kBlockMultiple - 1) / kBlockMultiple * kBlockMultiple;
}

struct Block {
  absl::Span<const void* const> inputs;
  void* output;
  // A multiple of kBlockMultiple. The padding holds arbitrary elements, on which a loop must not
  // trap; its results are dropped.
  size_t count;

  template <typename T>
  const T* in(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <typename T>
  T* out() const {
    return static_cast<T*>(output);
  }
};

// Computes all of `output`, to whose dims each input broadcasts. The types may differ, and
// the loop may run on several threads.
void ForEachBlock(absl::Span<const Tensor> inputs, Tensor& output,
                  absl::FunctionRef<void(const Block&)> loop);

// Likewise, but the loop sees 16-bit floats as float32, in the inputs and in the output.
void ForEachWideBlock(absl::Span<const Tensor> inputs, Tensor& output,
                      absl::FunctionRef<void(const Block&)> loop);

}  // namespace opdiff::kernels
