#include "kernels/blocks.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/fill.h"

namespace opdiff::kernels {
namespace {

// Three blocks of the widest type fit in a first-level cache.
constexpr size_t kBlockElements = 1024;

size_t Padded(size_t count) {
  return (count + kBlockMultiple - 1) / kBlockMultiple * kBlockMultiple;
}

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
    if (bytes_.size() == width_ && !scratch_.empty()) return scratch_.data();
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
  std::vector<std::byte> scratch_;
};

}  // namespace

void ForEachBlock(absl::Span<const Tensor> inputs, Tensor& output,
                  absl::FunctionRef<void(const Block&)> loop) {
  const size_t size = output.size();
  if (size == 0) return;
  std::vector<Expanded> sources;
  for (const Tensor& input : inputs) sources.emplace_back(input, output.dims());
  std::vector<const void*> pointers(inputs.size());
  const size_t width = SizeOf(output.dtype());
  for (size_t first = 0; first < size; first += kBlockElements) {
    const size_t count = std::min(kBlockElements, size - first);
    for (size_t i = 0; i < sources.size(); ++i) pointers[i] = sources[i].Read(first, count);
    std::byte* to = output.MutableElements<std::byte>().data() + first * width;
    if (count == Padded(count)) {
      loop({pointers, to, count});
    } else {
      std::vector<std::byte> tail(Padded(count) * width);
      loop({pointers, tail.data(), Padded(count)});
      std::memcpy(to, tail.data(), count * width);
    }
  }
}

}  // namespace opdiff::kernels
