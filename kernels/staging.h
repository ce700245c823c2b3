// Lays a channel out so that each tap of a sliding window reads one contiguous run for a whole
// plane of outputs. The padding is written out, and a stride becomes a choice among decimated
// copies. So the layout is about the size of the channel, however many taps there are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "kernels/sweep.h"

namespace opdiff::kernels {

// A plane is the last two axes. Its rows lie a pitch apart, with positions of no use between them.
class Staging {
 public:
  // Empty if a channel would take more than `room` elements, or most positions would be of no use.
  static std::optional<Staging> Plan(absl::Span<const SweepAxis> axes, int64_t room);

  // The elements of a staged channel. After the last channel comes slack, filled like padding.
  int64_t size() const { return size_; }
  int64_t slack() const { return pitch_ + 256; }

  // Position p of a plane reads, for each tap, the element at planes()[plane] + taps()[tap] + p.
  const std::vector<int32_t>& taps() const { return taps_; }
  const std::vector<int32_t>& planes() const { return planes_; }
  int64_t positions() const { return (rows_ - 1) * pitch_ + row_length_; }

  // For each output of a channel, the element that its first tap reads, less taps()[0].
  std::vector<int32_t> Outputs() const;

  // Elements have 1, 4 or 8 bytes. It leaves the padding as it is.
  void Stage(int element, const std::byte* channel, std::byte* staged) const;

  // Copies the results of `count` positions from `first` on to their places in an output channel.
  void Deliver(int element, int64_t plane, int64_t first, int64_t count, const std::byte* results,
               std::byte* channel) const;

  struct Run {
    int32_t from;
    int32_t to;
    int32_t count;
  };

 private:
  int64_t size_ = 0;
  std::vector<int32_t> taps_;
  std::vector<int32_t> planes_;
  int64_t rows_ = 1;
  int64_t row_length_ = 0;
  int64_t pitch_ = 0;
  // The rows to copy, which read every `step_`th element.
  std::vector<Run> runs_;
  int64_t step_ = 1;
};

}  // namespace opdiff::kernels
