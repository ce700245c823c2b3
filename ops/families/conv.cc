#include "ops/families/conv.h"

#include <algorithm>

#include "ops/families/window.h"

namespace opdiff {
namespace {

absl::StatusOr<Window> ConvWindow(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(Window window,
                        ReadWindow(call, call.Input(0).dims(), &call.Input(1).dims()));
  window.Slide();
  for (size_t i = 0; i < window.axes.size(); ++i) {
    if (window.axes[i].output < 1 && !window.same()) return KernelDoesNotFit(window, i);
  }
  return window;
}

bool MayBeNonFinite(const Real& x) { return x.nan || std::isinf(x.lo) || std::isinf(x.hi); }

IntSet Groups(int64_t channels) {
  if (channels == 0) return IntSet::Length(1).Typically(1, 2);
  std::vector<int64_t> groups = {1, channels};
  for (int64_t divisor = 1; divisor * divisor <= channels; ++divisor) {
    if (channels % divisor == 0) groups.insert(groups.end(), {divisor, channels / divisor});
  }
  return IntSet::OneOf(std::move(groups));
}

int64_t DrawFilterCount(Draw& draw, int64_t group) {
  const InputHint* w = draw.Hint(1);
  std::optional<int64_t> hint;
  if (w != nullptr && w->dims && !w->dims->empty()) hint = w->dims->front() / group;
  const IntSet per_group = group <= 2 ? IntSet::Length().Typically(1, 5).Or({8, 16, 16, 17})
                                      : IntSet::Length().Typically(1, 2).Or({1});
  return group * draw.Choose(per_group, hint, /*plainest=*/1);
}

absl::Status Reference(const Call& call, const Operands& io) {
  return Convolve(call, io, [&](int64_t i, const Real& y) { io.out().Set(i, y); });
}

const RegisterOperator kConv({
    .name = "Conv",
    .family = "conv",
    .infer = InferConv,
    .reference = Reference,
    .generate = [](Draw& draw) { DrawConv(draw); },
});

}  // namespace

absl::StatusOr<TensorTypes> InferConv(const Call& call) {
  const Tensor& x = call.Input(0);
  const Tensor& w = call.Input(1);
  ABSL_ASSIGN_OR_RETURN(const Window window, ConvWindow(call));
  const int64_t group = call.Int("group", 1);
  if (group < 1 || x.dim(1) % group != 0 || w.dim(0) % group != 0) {
    return Invalid("group is ", group, "; expected a divisor of the ", x.dim(1),
                   " channels and the ", w.dim(0), " filters");
  }
  if (w.dim(1) != x.dim(1) / group) {
    return Invalid("W has ", w.dim(1), " channels; expected ", x.dim(1) / group, " for X ",
                   ToString(x.dims()), " and group ", group);
  }
  if (call.HasInput(2) && call.Input(2).dims() != Dims{w.dim(0)}) {
    return Invalid("B has dims ", ToString(call.Input(2).dims()), "; expected [", w.dim(0), "]");
  }
  const int64_t planes = x.dim(0) * w.dim(0);
  if (planes > 0) {
    ABSL_RETURN_IF_ERROR(call.CheckWork(window.Work() * static_cast<double>(planes) *
                                        static_cast<double>(std::max<int64_t>(w.dim(1), 1))));
  }
  return TensorTypes{{x.dtype(), window.OutputDims(x.dim(0), w.dim(0))}};
}

absl::Status Convolve(const Call& call, const Operands& io,
                      absl::FunctionRef<void(int64_t, const Real&)> emit) {
  if (io.out().size() == 0) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const Window window, ConvWindow(call));
  const std::vector<Real> x = io.in(0).All<Real>();
  const std::vector<Real> w = io.in(1).All<Real>();
  const int64_t batch = io.in(0).dim(0);
  const int64_t channels = io.in(0).dim(1);
  const int64_t filters = io.in(1).dim(0);
  const int64_t depth = io.in(1).dim(1);
  const int64_t filters_per_group = filters / call.Int("group", 1);
  const int64_t image = ElementCount(window.Each(&WindowAxis::input));
  const int64_t kernel = ElementCount(window.Each(&WindowAxis::kernel));
  const int64_t positions = ElementCount(window.Each(&WindowAxis::output));

  std::vector<int64_t> non_finite(filters);
  for (int64_t i = 0; i < std::ssize(w); ++i) {
    if (MayBeNonFinite(w[i])) ++non_finite[i / (depth * kernel)];
  }
  for (int64_t position = 0; position < positions; ++position) {
    const std::vector<Tap> taps = window.Taps(position);
    for (int64_t plane = 0; plane < batch * filters; ++plane) {
      const int64_t m = plane % filters;
      const int64_t first_channel = plane / filters * channels + m / filters_per_group * depth;
      int64_t non_finite_on_padding = non_finite[m];
      RealSum sum(io.out().dtype());
      for (int64_t c = 0; c < depth; ++c) {
        for (const Tap& tap : taps) {
          const Real& weight = w[(m * depth + c) * kernel + tap.kernel];
          sum.AddProduct(x[(first_channel + c) * image + tap.input], weight);
          if (MayBeNonFinite(weight)) --non_finite_on_padding;
        }
      }
      if (call.HasInput(2)) sum.Add(io.in(2).Get<Real>(m));
      Real y = sum.Total();
      // A direct convolution skips the padding, and im2col multiplies its zeros: 0 × inf is NaN.
      y.nan |= non_finite_on_padding > 0;
      emit(plane * positions + position, y);
    }
  }
  return absl::OkStatus();
}

Dims DrawConv(Draw& draw) {
  const Tensor x = draw.Input(0, {ImageShapes()});
  if (draw.failed()) return {};
  const int64_t group = draw.Int("group", Groups(x.dim(1)));
  const int64_t filters = DrawFilterCount(draw, group);
  // Runtimes repack and fuse only constant weights.
  constexpr double kConstant = 0.7;
  const Window window =
      DrawWindow(draw, x.dims(), WindowUse::kConvolution, [&](std::vector<IntSet> dims) {
        dims.insert(dims.begin(), {filters, x.dim(1) / group});
        const Tensor w = draw.Input(1, {.shape = ShapeSet::Of(dims), .constant = kConstant});
        return Dims(w.dims().begin() + 2, w.dims().end());
      });
  if (draw.Has("kernel_shape")) draw.Set("kernel_shape", window.Each(&WindowAxis::kernel));
  if (draw.Has("B")) draw.Input(2, {.shape = ShapeSet::Exactly({filters}), .constant = kConstant});
  return window.OutputDims(x.dim(0), filters);
}

}  // namespace opdiff
