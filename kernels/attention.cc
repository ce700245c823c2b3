#include "kernels/attention.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "kernels/attention_rows.h"
#include "kernels/blocks.h"
#include "kernels/line_vector.h"
#include "kernels/packed.h"
#include "kernels/parallel.h"
#include "kernels/tiles.h"
#include "kernels/transcendental.h"

namespace opdiff::kernels {
namespace {

// The scores of a block stay in the second-level cache, from one product to the next.
constexpr int64_t kBlockRows = 4 * kTileRows;
// The values that are multiplied at one time.
constexpr int64_t kBlockKeys = 256;
// With so few queries to a group, as in decoding, rearranging the keys costs more than it saves.
constexpr int64_t kFewRows = 4;

// One thread's share. The queries of the heads in a group are the rows of one matrix.
template <typename T>
class Attender {
 public:
  Attender(const AttentionOperands& in, T* output, T* kept)
      : in_(in),
        output_(output),
        kept_(kept),
        dtype_(in.queries.dtype()),
        heads_(in.queries.dim(1)),
        queries_(in.queries.dim(2)),
        size_(in.queries.dim(3)),
        keys_(in.keys.dim(2)),
        value_size_(in.values.dim(3)),
        group_rows_(heads_ / in.keys.dim(1) * queries_),
        tile_(TileColumns(dtype_)),
        pitch_(static_cast<int64_t>(Padded(keys_ + 1))),
        few_(group_rows_ <= Tuned(kFewRows, 1)),
        values_in_place_(value_size_ == tile_ ||
                         (few_ && value_size_ % tile_ == 0 && value_size_ < (1 << 20))) {
    if (!few_) key_rows_ = EvenRows(size_, tile_);
    value_rows_ = EvenRows(Tuned(kBlockKeys, 3), values_in_place_ ? value_size_ : tile_);
  }

  // `rows` rows of a group, from `top` on.
  void Run(int64_t group, int64_t top, int64_t rows) {
    if (group != group_) Select(group);
    const int64_t first = group * group_rows_ + top;
    KeyRange all = {keys_, 0};
    for (int64_t r = 0; r < rows; ++r) {
      const KeyRange range = RangeOf(first + r);
      all = {std::min(all.begin, range.begin), std::max(all.end, range.end)};
    }
    if (kept_ != nullptr) all = {0, in_.kept_keys};
    all.begin = std::min(all.begin, all.end) / tile_ * tile_;
    scores_.resize(std::max<size_t>(scores_.size(), rows * pitch_));
    Score(first, rows, all);
    T totals[kBlockRows];
    for (int64_t r = 0; r < rows; ++r) totals[r] = Weigh(first + r, &scores_[r * pitch_], all);
    if (value_size_ == 0) return;
    T* y = output_ + first * value_size_;
    Combine(rows, all, y);
    for (int64_t r = 0; r < rows; ++r)
      loops_.scale(y + r * value_size_, value_size_, 1 / totals[r]);
  }

 private:
  static const std::byte* Bytes(const T* x) { return reinterpret_cast<const std::byte*>(x); }
  static std::byte* Bytes(T* x) { return reinterpret_cast<std::byte*>(x); }

  KeyRange RangeOf(int64_t row) const {
    return in_.ranges[row / (heads_ * queries_) * queries_ + row % queries_];
  }

  // Packs a group's keys and values as the tiles of two matrix products.
  void Select(int64_t group) {
    group_ = group;
    key_ = in_.keys.Elements<T>().data() + group * keys_ * size_;
    value_ = in_.values.Elements<T>().data() + group * keys_ * value_size_;
    if (few_) return;
    packed_keys_.resize(CeilDiv(keys_, tile_) * tile_ * size_);
    PackBlock(dtype_, Bytes(key_), size_, /*transposed=*/true, size_, keys_,
              Bytes(packed_keys_.data()));
    if (values_in_place_) return;
    packed_values_.resize(CeilDiv(value_size_, tile_) * tile_ * keys_);
    if (packed_values_.empty()) return;
    PackTiles(Bytes(value_), value_size_ * sizeof(T), keys_, value_size_ * sizeof(T),
              Bytes(packed_values_.data()));
  }

  void Score(int64_t first, int64_t rows, KeyRange all) {
    if (all.begin == all.end) return;
    const T* given = in_.queries.Elements<T>().data() + first * size_;
    scaled_.assign(given, given + rows * size_);
    loops_.scale(scaled_.data(), rows * size_, static_cast<T>(in_.scale));
    const T* query = scaled_.data();
    if (few_) {
      return loops_.dots(query, rows, key_ + all.begin * size_, all.end - all.begin, size_,
                         &scores_[all.begin], pitch_);
    }
    MultiplyTiles({.dtype = dtype_,
                   .rows = rows,
                   .columns = CeilDiv(all.end - all.begin, tile_) * tile_,
                   .a = Bytes(query),
                   .a_pitch = size_,
                   .b = Bytes(&packed_keys_[all.begin * size_]),
                   .b_pitch = size_ * tile_,
                   .b_rows = key_rows_,
                   .y = Bytes(&scores_[all.begin]),
                   .y_pitch = pitch_});
  }

  void Cap(T* scores, KeyRange all) {
    const int64_t count = all.end - all.begin;
    const auto cap = static_cast<T>(in_.softcap);
    spare_.resize(2 * pitch_);
    for (int64_t j = 0; j < count; ++j) spare_[j] = scores[all.begin + j] / cap;
    T* capped = spare_.data();
    if constexpr (std::is_same_v<T, float>) {
      capped += pitch_;
      ApplyTranscendental({Unary::kTanh}, spare_.data(), capped, Padded(count));
    } else {
      ApplyTranscendental({Unary::kTanh}, absl::MakeSpan(capped, count));
    }
    loops_.scale(capped, count, cap);
    std::copy_n(capped, count, scores + all.begin);
  }

  const T* BiasRow(const Tensor& bias, int64_t row) const {
    const int64_t b = row / (heads_ * queries_) % bias.dim(0);
    const int64_t h = row / queries_ % heads_ % bias.dim(1);
    const int64_t i = row % queries_ % bias.dim(2);
    return bias.Elements<T>().data() + ((b * bias.dim(1) + h) * bias.dim(2) + i) * bias.dim(3);
  }

  // Turns a row of scores into weights, and returns what they are to be divided by.
  T Weigh(int64_t row, T* scores, KeyRange all) {
    KeyRange own = RangeOf(row);
    own.end = std::clamp(own.end, all.begin, all.end);
    own.begin = std::clamp(own.begin, all.begin, own.end);
    T* const kept = kept_ == nullptr ? nullptr : kept_ + row * in_.kept_keys;
    const auto keep = [&](KeptScores step) {
      if (kept != nullptr && step == in_.kept) std::copy_n(scores, in_.kept_keys, kept);
    };
    const auto fill_outside = [&](T x) {
      std::fill(scores + all.begin, scores + own.begin, x);
      std::fill(scores + own.end, scores + all.end, x);
    };
    keep(KeptScores::kScaled);
    if (in_.softcap != 0) Cap(scores, kept == nullptr ? own : all);
    keep(KeptScores::kCapped);
    for (const Tensor& bias : in_.biases) {
      loops_.add(scores + own.begin, own.end - own.begin, BiasRow(bias, row) + own.begin);
    }
    if (in_.kept == KeptScores::kBiased) fill_outside(-INFINITY);
    keep(KeptScores::kBiased);
    const T sink = in_.sinks.empty() ? -INFINITY : in_.sinks[row / queries_ % heads_];
    const T total = loops_.exponentiate(scores + own.begin, own.end - own.begin, sink);
    fill_outside(0);
    keep(KeptScores::kProbabilities);
    if (kept != nullptr && in_.kept == KeptScores::kProbabilities)
      loops_.scale(kept, in_.kept_keys, 1 / total);
    return total;
  }

  void Combine(int64_t rows, KeyRange all, T* y) {
    if (all.begin == all.end) std::fill_n(y, rows * value_size_, 0);
    const int64_t step = std::ssize(value_rows_);
    for (int64_t j = all.begin; j < all.end; j += step) {
      const int64_t depth = std::min(step, all.end - j);
      const T* values = value_ + j * value_size_;
      int64_t tile_pitch = tile_;
      if (!few_ && !values_in_place_) {
        values = &packed_values_[j * tile_];
        tile_pitch = keys_ * tile_;
      } else if (!values_in_place_) {
        packed_values_.resize(CeilDiv(value_size_, tile_) * tile_ * step);
        PackTiles(Bytes(values), value_size_ * sizeof(T), depth, value_size_ * sizeof(T),
                  Bytes(packed_values_.data()));
        values = packed_values_.data();
        tile_pitch = depth * tile_;
      }
      MultiplyTiles({.dtype = dtype_,
                     .rows = rows,
                     .columns = value_size_,
                     .a = Bytes(&scores_[j]),
                     .a_pitch = pitch_,
                     .b = Bytes(values),
                     .b_pitch = tile_pitch,
                     .b_rows = absl::MakeSpan(value_rows_).first(depth),
                     .y = Bytes(y),
                     .y_pitch = value_size_,
                     .add = j > all.begin});
    }
  }

  const RowLoops<T>& loops_ = CurrentRowLoops<T>();
  const AttentionOperands& in_;
  T* const output_;
  T* const kept_;
  const DType dtype_;
  const int64_t heads_;
  const int64_t queries_;
  const int64_t size_;
  const int64_t keys_;
  const int64_t value_size_;
  const int64_t group_rows_;
  const int64_t tile_;
  // Of the rows in `scores_`: whole tiles.
  const int64_t pitch_;
  const bool few_;
  const bool values_in_place_;
  std::vector<int32_t> key_rows_;
  std::vector<int32_t> value_rows_;

  int64_t group_ = -1;
  const T* key_ = nullptr;
  const T* value_ = nullptr;
  LineVector<T> packed_keys_;
  LineVector<T> packed_values_;
  LineVector<T> scaled_;
  LineVector<T> scores_;
  LineVector<T> spare_;
};

template <typename T>
void AttendAs(const AttentionOperands& in, AttentionResults& out) {
  const int64_t groups = in.keys.dim(0) * in.keys.dim(1);
  const int64_t rows = in.queries.dim(1) / in.keys.dim(1) * in.queries.dim(2);
  const int64_t step = Tuned(kBlockRows, 2);
  const int64_t blocks = CeilDiv(rows, step);
  T* const output = out.output.MutableElements<T>().data();
  T* const kept = out.scores.size() == 0 ? nullptr : out.scores.MutableElements<T>().data();
  const int64_t cost =
      in.keys.dim(2) * (in.keys.dim(3) + in.values.dim(3)) * CeilDiv(std::min(rows, step), 8);
  ParallelFor(groups * blocks, std::max<int64_t>(cost, 1), [&](int64_t begin, int64_t end) {
    Attender<T> attender(in, output, kept);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t top = task % blocks * step;
      attender.Run(task / blocks, top, std::min(step, rows - top));
    }
  });
}

}  // namespace

AttentionResults Attention(const AttentionOperands& in) {
  const DType dtype = in.queries.dtype();
  Dims dims = in.queries.dims();
  AttentionResults out;
  dims[3] = in.values.dim(3);
  out.output = Tensor::Unwritten({dtype, dims});
  dims[3] = in.kept == KeptScores::kNone ? 0 : in.kept_keys;
  out.scores = Tensor::Unwritten({dtype, dims});
  if (out.output.size() + out.scores.size() == 0) return out;
  (dtype == DType::kFloat32 ? AttendAs<float> : AttendAs<double>)(in, out);
  return out;
}

}  // namespace opdiff::kernels
