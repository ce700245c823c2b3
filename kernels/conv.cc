#include "kernels/conv.h"

#include <algorithm>
#include <vector>

#include "kernels/blocks.h"
#include "kernels/depthwise.h"
#include "kernels/packed.h"
#include "kernels/parallel.h"
#include "kernels/staging.h"
#include "kernels/strided_copy.h"
#include "kernels/transpose.h"

namespace opdiff::kernels {
namespace {

// The results of so many filters at so many positions are held before they are delivered.
constexpr int64_t kBlockFilters = 48;
constexpr int64_t kBlockResults = 6144;
// With the filters across the lanes: the positions and the weights of a filter in a block.
constexpr int64_t kBlockPositions = 204;
constexpr int64_t kBlockDepth = 512;

// A matrix product of the filters and the staged channels, which the table of taps makes look like
// the matrix of all windows. Usually a vector holds neighbouring positions. A small plane would
// leave many lanes empty, so with constant weights a vector holds neighbouring filters instead.
class StagedConvolution {
 public:
  StagedConvolution(const Tensor& x, const Tensor& w, const Tensor& bias, int64_t groups,
                    const SweepSizes& sizes, const Staging& staging,
                    const ConvolutionOptions& options, Tensor& y)
      : x_(x),
        w_(w),
        bias_(bias),
        groups_(groups),
        sizes_(sizes),
        staging_(staging),
        options_(options),
        out_(y.MutableElements<std::byte>().data()),
        element_(SizeOf(x.dtype())),
        filters_(w.dim(0) / groups),
        block_filters_(BlockFilters()),
        block_positions_(BlockPositions()) {
    for (int64_t c = 0; c < w.dim(1); ++c) {
      for (const int32_t tap : staging.taps())
        windows_.push_back(static_cast<int32_t>(c * staging.size() + tap));
    }
    if (LanesHoldFilters()) {
      packed_ =
          PackMatrices(w.Reshaped({groups, filters_, std::ssize(windows_)}), /*transposed=*/true);
      outputs_ = staging.Outputs();
    }
  }

  // An item is one group of one image.
  void Run(int64_t begin, int64_t end) const {
    const int64_t depth = w_.dim(1);
    const int64_t channel_bytes = staging_.size() * element_;
    Tensor scratch = Tensor::Unwritten({x_.dtype(), {depth * staging_.size() + staging_.slack()}});
    const absl::Span<std::byte> staged = scratch.MutableElements<std::byte>();
    std::ranges::fill(staged.subspan(depth * channel_bytes), options_.padding);
    for (int64_t item = begin; item < end; ++item) {
      ParallelFor(depth, sizes_.in, [&](int64_t first, int64_t last) {
        for (int64_t c = first; c < last; ++c) {
          if (item == begin)
            std::fill_n(&staged[c * channel_bytes], channel_bytes, options_.padding);
          staging_.Stage(element_,
                         &x_.Elements<std::byte>()[(item * depth + c) * sizes_.in * element_],
                         &staged[c * channel_bytes]);
        }
      });
      if (packed_.size() > 0) {
        MultiplyByFilters(item, staged.data());
        continue;
      }
      const int64_t blocks = CeilDiv(filters_, block_filters_) * std::ssize(staging_.planes()) *
                             CeilDiv(staging_.positions(), block_positions_);
      ParallelFor(blocks, CeilDiv(block_filters_, 8) * block_positions_ * std::ssize(windows_),
                  [&](int64_t first, int64_t last) { Multiply(item, staged.data(), first, last); });
    }
  }

 private:
  bool LanesHoldFilters() const {
    if (x_.dtype() != DType::kFloat32 || !WorthPacking(w_, filters_)) return false;
    const int64_t tile = TileColumns(x_.dtype());
    const int64_t computed =
        std::ssize(staging_.planes()) * CeilDiv(staging_.positions(), tile) * tile;
    // Each result must be transposed, which costs about as much as 16 of its terms.
    const int64_t terms = std::ssize(windows_);
    return Tuned(0, 1) == 1 ||
           CeilDiv(filters_, tile) * tile * sizes_.out * (terms + 16) < filters_ * computed * terms;
  }

  void MultiplyByFilters(int64_t item, const std::byte* staged) const {
    const int64_t tile = packed_.dim(3);
    const int64_t terms = packed_.dim(2);
    const int64_t parts = CeilDiv(sizes_.out, Tuned(kBlockPositions, 7));
    const int64_t step = CeilDiv(terms, CeilDiv(terms, Tuned(kBlockDepth, 5)));
    const std::vector<int32_t> b_rows = EvenRows(step, tile);
    const auto run = [&](int64_t begin, int64_t end) {
      Tensor scratch = Tensor::Unwritten(
          {DType::kFloat32, {2, CeilDiv(sizes_.out, parts) * tile + int64_t{kBlockMultiple}}});
      float* const sums = scratch.MutableElements<float>().data();
      for (int64_t block = begin; block < end; ++block) {
        const int64_t left = block / parts * tile;
        const int64_t columns = std::min(tile, filters_ - left);
        const int64_t first = sizes_.out * (block % parts) / parts;
        const int64_t rows = sizes_.out * (block % parts + 1) / parts - first;
        const float* bias = &bias_.Elements<float>()[item % groups_ * filters_ + left];
        for (int64_t r = 0; r < rows; ++r) std::copy_n(bias, columns, sums + r * tile);
        for (int64_t top = 0; top < terms; top += step) {
          const int64_t depth = std::min(step, terms - top);
          const auto b = packed_.Elements<std::byte>().subspan(
              ((item % groups_ * packed_.dim(1) + block / parts) * terms + top) * tile * element_);
          MultiplyTiles({.dtype = DType::kFloat32,
                         .rows = rows,
                         .columns = columns,
                         .a = staged,
                         .a_rows = &outputs_[first],
                         .a_columns = &windows_[top],
                         .b = b.data(),
                         .b_rows = absl::MakeSpan(b_rows).first(depth),
                         .y = reinterpret_cast<std::byte*>(sums),
                         .y_pitch = tile,
                         .add = true,
                         .ahead = b.subspan(depth * tile * element_, step * tile * element_)});
        }
        float* const results = options_.activation ? sums + scratch.dim(1) : sums;
        if (options_.activation)
          ApplyToFloats(*options_.activation, sums, results, Padded(rows * tile));
        TransposeMatrix(element_, rows, columns, reinterpret_cast<std::byte*>(results),
                        tile * element_,
                        out_ + ((item * filters_ + left) * sizes_.out + first) * element_,
                        sizes_.out * element_);
      }
    };
    ParallelFor(packed_.dim(1) * parts, sizes_.out / parts * terms * CeilDiv(tile, 8), run);
  }

  // Blocks of one size, and as many for each thread if there are several.
  int64_t BlockFilters() const {
    const int64_t blocks = CeilDiv(filters_, Tuned(kBlockFilters, 7));
    return CeilDiv(filters_, blocks == 1 ? 1 : CeilDiv(blocks, ThreadCount()) * ThreadCount());
  }

  // Whole tiles, and as many in each block of a plane.
  int64_t BlockPositions() const {
    const int64_t tile = TileColumns(x_.dtype());
    const int64_t tiles = CeilDiv(staging_.positions(), tile);
    const int64_t most = std::max<int64_t>(Tuned(kBlockResults, 0) / block_filters_ / tile, 1);
    return CeilDiv(tiles, CeilDiv(tiles, most)) * tile;
  }

  void Multiply(int64_t item, const std::byte* staged, int64_t begin, int64_t end) const {
    Tensor scratch = Tensor::Unwritten(
        {x_.dtype(), {block_filters_ * block_positions_ + int64_t{kBlockMultiple}}});
    std::byte* results = scratch.MutableElements<std::byte>().data();
    const int64_t tile = TileColumns(x_.dtype());
    std::vector<float> activated(options_.activation ? Padded(block_positions_) : 0);
    const int64_t in_plane = CeilDiv(staging_.positions(), block_positions_);
    const int64_t in_channel = in_plane * std::ssize(staging_.planes());
    for (int64_t block = begin; block < end; ++block) {
      const int64_t top = block / in_channel * block_filters_;
      const int64_t rows = std::min(block_filters_, filters_ - top);
      const int64_t filter = item % groups_ * filters_ + top;
      const int64_t plane = block % in_channel / in_plane;
      const int64_t first = block % in_plane * block_positions_;
      const int64_t count = std::min(block_positions_, staging_.positions() - first);
      MultiplyTiles({.dtype = x_.dtype(),
                     .packing = options_.packing,
                     .rows = rows,
                     .columns = count,
                     .a = &w_.Elements<std::byte>()[filter * windows_.size() * element_],
                     .a_pitch = std::ssize(windows_),
                     .b = staged + (staging_.planes()[plane] + first) * element_,
                     .b_pitch = tile,
                     .b_rows = windows_,
                     .y = results,
                     .y_pitch = block_positions_,
                     .starts = &bias_.Elements<std::byte>()[filter * element_]});
      for (int64_t r = 0; r < rows; ++r) {
        const std::byte* row = results + r * block_positions_ * element_;
        if (options_.activation) {
          ApplyToFloats(*options_.activation, reinterpret_cast<const float*>(row), activated.data(),
                        Padded(count));
          row = reinterpret_cast<const std::byte*>(activated.data());
        }
        staging_.Deliver(element_, plane, first, count, row,
                         out_ + (item * filters_ + top + r) * sizes_.out * element_);
      }
    }
  }

  const Tensor& x_;
  const Tensor& w_;
  const Tensor& bias_;
  const int64_t groups_;
  const SweepSizes& sizes_;
  const Staging& staging_;
  const ConvolutionOptions options_;
  std::byte* const out_;
  const int element_;
  // In one group.
  const int64_t filters_;
  const int64_t block_filters_;
  const int64_t block_positions_;
  // Where each weight of a filter finds its input, among the staged channels.
  std::vector<int32_t> windows_;
  // Empty unless the lanes hold filters.
  Tensor packed_;
  std::vector<int32_t> outputs_;
};

// For windows that are mostly padding or holes, which it skips.
template <typename T>
void AddSparsely(const Tensor& x, const Tensor& w, int64_t groups, absl::Span<const SweepAxis> axes,
                 Tensor& y) {
  const SweepSizes sizes(axes);
  const int64_t depth = w.dim(1);
  const int64_t filters = w.dim(0) / groups;
  T* out = y.MutableElements<T>().data();
  Sweep(axes, [&](absl::Span<const Stretch> row) {
    for (int64_t channel = 0; channel < y.dim(0) * y.dim(1); ++channel) {
      for (int64_t c = 0; c < depth; ++c) {
        const T* in = &x.Elements<T>()[(channel / filters * depth + c) * sizes.in];
        const T* weights = &w.Elements<T>()[(channel % w.dim(0) * depth + c) * sizes.taps];
        for (const Stretch& s : row) {
          for (int64_t i = 0; i < s.count; ++i)
            out[channel * sizes.out + s.out + i] += weights[s.tap] * in[s.in + i * s.step];
        }
      }
    }
  });
}

bool IsThreeByThree(const SweepAxis& axis) {
  return axis.taps == 3 && axis.step == 1 && axis.spacing == 1;
}

// Each channel of y is that of x, under one 3×3 filter.
void ConvolveDepthwise(const Tensor& x, const Tensor& w, const Tensor& bias,
                       const SweepSizes& sizes, const Staging& staging, Tensor& y) {
  float* const out = y.MutableElements<float>().data();
  ParallelFor(y.size() / sizes.out, 2 * sizes.out, [&](int64_t begin, int64_t end) {
    std::vector<float> staged(staging.size() + staging.slack());
    for (int64_t channel = begin; channel < end; ++channel) {
      staging.Stage(sizeof(float), &x.Elements<std::byte>()[channel * sizes.in * sizeof(float)],
                    reinterpret_cast<std::byte*>(staged.data()));
      const int64_t filter = channel % w.dim(0);
      ConvolveThreeByThree(staged.data(), staging.taps()[3], &w.Elements<float>()[9 * filter],
                           bias.Elements<float>()[filter], y.dim(2), y.dim(3),
                           out + channel * sizes.out);
    }
  });
}

Dims OutputDims(const Tensor& x, const Tensor& w, absl::Span<const SweepAxis> axes) {
  Dims dims = {x.dim(0), w.dim(0)};
  for (const SweepAxis& axis : axes) dims.push_back(axis.out);
  return dims;
}

}  // namespace

Tensor FillChannels(const Tensor& bias, const Dims& dims) {
  Tensor y = Tensor::Unwritten({bias.dtype(), dims});
  Layout repeated{.strides = Dims(dims.size())};
  repeated.strides[1] = 1;
  StridedCopy(dims, bias, repeated, y, DenseLayout(dims));
  return y;
}

Tensor Convolve(const Tensor& x, const Tensor& w, const Tensor& bias, int64_t groups,
                absl::Span<const SweepAxis> axes, const std::optional<UnaryOp>& activation) {
  if (auto y = ConvolveWords(x, w, bias, groups, axes, {.activation = activation})) return *y;
  Tensor y = FillChannels(bias, OutputDims(x, w, axes));
  const auto add = x.dtype() == DType::kFloat32   ? AddSparsely<float>
                   : x.dtype() == DType::kFloat64 ? AddSparsely<double>
                                                  : AddSparsely<uint32_t>;
  if (x.size() > 0 && y.size() > 0) add(x, w, groups, axes, y);
  return activation ? Apply(*activation, y) : y;
}

std::optional<Tensor> ConvolveWords(const Tensor& x, const Tensor& w, const Tensor& bias,
                                    int64_t groups, absl::Span<const SweepAxis> axes,
                                    const ConvolutionOptions& options) {
  const Dims dims = OutputDims(x, w, axes);
  const int64_t size = ElementCount(dims);
  if (size == 0 || x.size() == 0) return std::nullopt;
  const int64_t items = x.dim(0) * groups;
  const int64_t room =
      (x.size() + size) / std::min<int64_t>(items, ThreadCount()) + Tuned(1 << 16, 256);
  const std::optional<Staging> staging = Staging::Plan(axes, room / w.dim(1));
  if (!staging) return std::nullopt;
  Tensor y = Tensor::Unwritten({x.dtype(), dims});
  const SweepSizes sizes(axes);
  if (x.dtype() == DType::kFloat32 && w.dim(0) == groups && w.dim(1) == 1 && axes.size() == 2 &&
      std::ranges::all_of(axes, IsThreeByThree)) {
    ConvolveDepthwise(x, w, bias, sizes, *staging, y);
    return options.activation ? Apply(*options.activation, y) : y;
  }
  const StagedConvolution convolution(x, w, bias, groups, sizes, *staging, options, y);
  // Few items would divide unevenly, so the threads then share each one.
  if (items % ThreadCount() != 0 && items < 4 * int64_t{ThreadCount()}) {
    convolution.Run(0, items);
  } else {
    ParallelFor(items, size / items * CeilDiv(w.dim(1) * sizes.taps, 8),
                [&](int64_t begin, int64_t end) { convolution.Run(begin, end); });
  }
  return y;
}

}  // namespace opdiff::kernels
