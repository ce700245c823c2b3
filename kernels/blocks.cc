#include "kernels/blocks.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/convert.h"
#include "kernels/fill.h"
#include "kernels/line_vector.h"
#include "kernels/parallel.h"

namespace opdiff::kernels {
namespace {

// Three blocks of float32 fit in a first-level cache.
constexpr size_t kBlockElements = 2048;

// Reads a tensor as if it had been expanded to the dims of a non-empty output.
class Expanded {
 public:
  Expanded(const Tensor& tensor, const Dims& dims)
      : bytes_(tensor.bytes()), width_(SizeOf(tensor.dtype())) {
    size_t stride = 1;
    auto own = tensor.dims().rbegin();
    for (auto length = dims.rbegin(); length != dims.rend(); ++length) {
      const bool repeats = own == tensor.dims().rend() || *own++ == 1;
      if (*length == 1) continue;
      if (axes_.empty() || (axes_.back().stride == 0) != repeats) {
        axes_.push_back({1, repeats ? 0 : stride});
      }
      axes_.back().length *= *length;
      if (!repeats) stride *= *length;
    }
    if (axes_.empty()) axes_.push_back({1, 1});
  }

  // Elements [first, first + count) and their padding. No call asks for more than the first.
  const void* Read(size_t first, size_t count) {
    const Axis& inner = axes_.front();
    if (inner.stride != 0 && first % inner.length + Padded(count) <= inner.length) {
      return bytes_.data() + Offset(first);
    }
    // A block of one repeated element is often that of the last call.
    const bool uniform = bytes_.size() == width_ ||
                         (inner.stride == 0 && first % inner.length + count <= inner.length);
    const size_t element = uniform ? Offset(first) : SIZE_MAX;
    if (std::exchange(repeated_, element) == element && uniform) return scratch_.data();
    scratch_.resize(Padded(count) * width_);
    for (size_t done = 0; done < count;) {
      const size_t run = std::min(count - done, inner.length - (first + done) % inner.length);
      const absl::Span<std::byte> to(scratch_.data() + done * width_, run * width_);
      if (inner.stride == 0) {
        Fill(bytes_.substr(Offset(first + done), width_), to);
      } else {
        std::memcpy(to.data(), bytes_.data() + Offset(first + done), to.size());
      }
      done += run;
    }
    return scratch_.data();
  }

 private:
  struct Axis {
    size_t length;
    size_t stride;  // In elements; 0 where the tensor repeats.
  };

  size_t Offset(size_t position) const {
    size_t offset = 0;
    for (const Axis& axis : axes_) {
      offset += position % axis.length * axis.stride;
      position /= axis.length;
    }
    return offset * width_;
  }

  std::string_view bytes_;
  size_t width_;
  // Innermost first, with neighbours merged where both repeat or neither does.
  std::vector<Axis> axes_;
  LineVector<std::byte> scratch_;
  // The offset of the element that fills the scratch, if one does.
  size_t repeated_ = SIZE_MAX;
};

void RunBlocks(absl::Span<const Tensor> inputs, Tensor& output, bool widen,
               absl::FunctionRef<void(const Block&)> loop) {
  const size_t size = output.size();
  const size_t width = SizeOf(output.dtype());
  const bool narrow = widen && IsHalf(output.dtype());
  std::byte* out = output.MutableElements<std::byte>().data();
  // Nothing is copied for operands that are read as they are, so their blocks need not fit a cache.
  const bool direct = !narrow && std::ranges::all_of(inputs, [&](const Tensor& input) {
    return input.size() == size && !(widen && IsHalf(input.dtype()));
  });
  const size_t block = Tuned(direct ? 16 * kBlockElements : kBlockElements, kBlockMultiple);
  ParallelFor(CeilDiv(size, kBlockMultiple), kBlockMultiple, [&](size_t begin, size_t end) {
    std::vector<Expanded> sources;
    for (const Tensor& input : inputs) sources.emplace_back(input, output.dims());
    std::vector<const void*> pointers(inputs.size());
    std::vector<LineVector<float>> wide(inputs.size());
    LineVector<float> results;
    end = std::min(end * kBlockMultiple, size);
    for (size_t first = begin * kBlockMultiple, count = 0; first < end; first += count) {
      count = std::min(block, end - first);
      if (direct && count > kBlockMultiple) count -= count % kBlockMultiple;
      const size_t padded = Padded(count);
      for (size_t i = 0; i < sources.size(); ++i) {
        pointers[i] = sources[i].Read(first, count);
        if (!widen || !IsHalf(inputs[i].dtype())) continue;
        wide[i].resize(padded);
        WidenElements(inputs[i].dtype(), pointers[i], wide[i].data(), padded);
        pointers[i] = wide[i].data();
      }
      std::byte* to = out + first * width;
      if (count == padded && !narrow) {
        loop({pointers, to, count});
        continue;
      }
      results.resize(width > sizeof(float) ? 2 * padded : padded);
      loop({pointers, results.data(), padded});
      if (narrow) NarrowElements(results.data(), output.dtype(), to, count);
      if (!narrow) std::memcpy(to, results.data(), count * width);
    }
  });
}

}  // namespace

void ForEachBlock(absl::Span<const Tensor> inputs, Tensor& output,
                  absl::FunctionRef<void(const Block&)> loop) {
  RunBlocks(inputs, output, /*widen=*/false, loop);
}

void ForEachWideBlock(absl::Span<const Tensor> inputs, Tensor& output,
                      absl::FunctionRef<void(const Block&)> loop) {
  RunBlocks(inputs, output, /*widen=*/true, loop);
}

}  // namespace opdiff::kernels
