#include "kernels/staging.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/parallel.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/staging.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
void StageAs(absl::Span<const Staging::Run> runs, int64_t step, const std::byte* channel,
             std::byte* staged) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  for (const Staging::Run run : runs) {
    const T* from = reinterpret_cast<const T*>(channel) + run.from;
    T* to = reinterpret_cast<T*>(staged) + run.to;
    if (step == 1) {
      CopyBytes(reinterpret_cast<const std::byte*>(from), run.count * sizeof(T),
                reinterpret_cast<std::byte*>(to));
    } else if (step == 2 && run.count > kLanes) {
      HWY_UNROLL(1)
      for (int64_t i = 0; i + kLanes < run.count; i += kLanes) {
        hn::StoreU(
            hn::ConcatEven(d, hn::LoadU(d, from + 2 * i + kLanes), hn::LoadU(d, from + 2 * i)), d,
            to + i);
      }
      // The element after the last may not exist, so this vector starts one early.
      const int64_t i = run.count - kLanes;
      hn::StoreU(
          hn::ConcatOdd(d, hn::LoadU(d, from + 2 * i - 1 + kLanes), hn::LoadU(d, from + 2 * i - 1)),
          d, to + i);
    } else {
      for (int64_t i = 0; i < run.count; ++i) to[i] = from[i * step];
    }
  }
}

void StageRuns(int element, absl::Span<const Staging::Run> runs, int64_t step,
               const std::byte* channel, std::byte* staged) {
  (element == 1   ? StageAs<uint8_t>
   : element == 4 ? StageAs<uint32_t>
                  : StageAs<uint64_t>)(runs, step, channel, staged);
}

// All in bytes. `results` begins at `column` of a row, and `to` is the start of that row.
void DeliverRows(const std::byte* results, int64_t count, int64_t column, int64_t pitch,
                 int64_t length, std::byte* to) {
  for (int64_t done = 0; done < count; done += pitch - column, column = 0, to += length) {
    if (column < length)
      CopyBytes(results + done, std::min(length - column, count - done), to + column);
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

HWY_EXPORT(StageRuns);
HWY_EXPORT(DeliverRows);

// A tap at distance t from the first reads copy t % step of the padded axis, t / step further on.
struct StagedAxis {
  explicit StagedAxis(const SweepAxis& axis)
      : copies(std::min(axis.taps, axis.step / std::gcd(axis.step, axis.spacing))),
        extent(axis.out + (axis.taps - 1) * axis.spacing / axis.step) {}

  // Tap k reads copy k % copies.
  int64_t copies;
  int64_t extent;
  // The distances between neighbours along the axis, and between its copies.
  int64_t pitch = 1;
  int64_t copy_pitch = 1;
};

// Each of `sums` plus each of `count` terms.
template <typename Term>
void Spread(std::vector<int32_t>& sums, int64_t count, Term term) {
  std::vector<int32_t> spread;
  spread.reserve(sums.size() * count);
  for (const int32_t sum : sums) {
    for (int64_t i = 0; i < count; ++i) spread.push_back(static_cast<int32_t>(sum + term(i)));
  }
  sums = std::move(spread);
}

// Adds an axis to the runs of the axes before it. Only the last one leaves them whole.
void SpreadRuns(const SweepAxis& axis, const StagedAxis& staged, bool last,
                std::vector<Staging::Run>& runs) {
  std::vector<Staging::Run> spread;
  for (const Staging::Run& run : runs) {
    for (int64_t copy = 0; copy < staged.copies; ++copy) {
      const int64_t shift = copy * axis.spacing % axis.step - axis.before;
      const int64_t first = shift >= 0 ? 0 : CeilDiv(-shift, axis.step);
      const int64_t end =
          shift >= axis.in ? 0 : std::min(staged.extent, (axis.in - 1 - shift) / axis.step + 1);
      for (int64_t i = first; i < end; i = last ? end : i + 1) {
        spread.push_back(
            {static_cast<int32_t>(run.from * axis.in + i * axis.step + shift),
             static_cast<int32_t>(run.to + copy * staged.copy_pitch + i * staged.pitch),
             static_cast<int32_t>(end - first)});
      }
    }
  }
  runs = std::move(spread);
}

}  // namespace

std::optional<Staging> Staging::Plan(absl::Span<const SweepAxis> axes, int64_t room) {
  std::vector<StagedAxis> staged(axes.begin(), axes.end());
  // The padding at the end of one row is also that at the start of the next.
  if (const SweepAxis& last = axes.back(); last.step == 1) {
    int64_t& extent = staged.back().extent;
    extent -= std::max<int64_t>(
        std::min({last.before, extent - last.before - last.in, extent - last.out}), 0);
  }
  double size = 1;
  for (const StagedAxis& axis : staged)
    size *= static_cast<double>(axis.extent) * static_cast<double>(axis.copies);
  if (size > static_cast<double>(room)) return std::nullopt;
  Staging plan;
  plan.size_ = 1;
  for (size_t a = axes.size(); a-- > 0;)
    staged[a].pitch = std::exchange(plan.size_, plan.size_ * staged[a].extent);
  for (size_t a = axes.size(); a-- > 0;)
    staged[a].copy_pitch = std::exchange(plan.size_, plan.size_ * staged[a].copies);
  plan.rows_ = axes.size() > 1 ? axes[axes.size() - 2].out : 1;
  plan.row_length_ = axes.back().out;
  plan.pitch_ = staged.back().extent;
  plan.step_ = axes.back().step;
  if (plan.positions() > 8 * plan.rows_ * plan.row_length_) return std::nullopt;

  plan.taps_ = plan.planes_ = {0};
  plan.runs_ = {{0, 0, 0}};
  for (size_t a = 0; a < axes.size(); ++a) {
    const SweepAxis& axis = axes[a];
    const StagedAxis& own = staged[a];
    Spread(plan.taps_, axis.taps, [&](int64_t tap) {
      return tap % own.copies * own.copy_pitch + tap * axis.spacing / axis.step * own.pitch;
    });
    if (a + 2 < axes.size())
      Spread(plan.planes_, axis.out, [&](int64_t o) { return o * own.pitch; });
    SpreadRuns(axis, own, a + 1 == axes.size(), plan.runs_);
  }
  return plan;
}

std::vector<int32_t> Staging::Outputs() const {
  std::vector<int32_t> outputs = planes_;
  Spread(outputs, rows_, [&](int64_t row) { return row * pitch_; });
  Spread(outputs, row_length_, [](int64_t column) { return column; });
  return outputs;
}

void Staging::Stage(int element, const std::byte* channel, std::byte* staged) const {
  OPDIFF_DISPATCH(StageRuns)(element, runs_, step_, channel, staged);
}

void Staging::Deliver(int element, int64_t plane, int64_t first, int64_t count,
                      const std::byte* results, std::byte* channel) const {
  OPDIFF_DISPATCH(DeliverRows)(results, count * element, first % pitch_ * element, pitch_ * element,
                               row_length_ * element,
                               channel + (plane * rows_ + first / pitch_) * row_length_ * element);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
