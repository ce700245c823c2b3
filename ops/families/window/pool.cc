// MaxPool, AveragePool and LpPool, and their global forms.
#include <algorithm>
#include <optional>

#include "ops/draw/draw.h"
#include "ops/evaluation_quota.h"
#include "ops/families/norm/power.h"
#include "ops/families/reduce/groups.h"
#include "ops/families/window/window.h"
#include "ops/operator.h"

namespace opdiff {
namespace {

// From this opset, "sliding windows that would start in the right padded region are ignored".
constexpr int kIgnoresLateWindows = 22;

constexpr char kLateWindowKept[] =
    "With ceil_mode, a last window that starts past the input is dropped, as opset 22 makes "
    "explicit; the formula of earlier opsets keeps it.";
constexpr char kLateWindowsDropped[] =
    "Only a last window added by ceil_mode is dropped for starting in the end padding, as in "
    "ONNX's shape inference; the text can be read to drop every such window.";
constexpr char kAutoPadRoundsUp[] =
    "With auto_pad, the text gives an output length that ceil_mode does not change; ONNX's shape "
    "inference rounds it up.";
constexpr char kAutoPadRoundsDown[] =
    "With auto_pad and no ceil_mode, AveragePool's output length is as in ONNX's shape inference; "
    "the formula of opsets 11 to 18 rounds it down.";
constexpr char kOversizedKernel[] =
    "A kernel longer than the padded input gives an empty output by the text's formula; ONNX's "
    "shape inference rounds toward zero and gives one window.";
constexpr char kOversizedKernelCounts[] =
    "Where such a kernel hangs past the pads, count_include_pad does not count that part; the text "
    "can be read to divide by the whole kernel.";
constexpr char kNegativePadding[] =
    "SAME padding is never negative in ONNX's shape inference; the text's formula crops the input "
    "where the stride is longer than the kernel.";
constexpr char kNanSpoilsWindow[] =
    "The maximum of a window with NaN is NaN or the largest other element. The text is silent on "
    "NaN, and can be read to allow any result.";
constexpr char kColumnMajorTensor[] =
    "storage_order 1 numbers each channel's spatial axes in column-major order, as ONNX's "
    "reference does; the text can be read to reverse the batch and channel axes too.";

// The number of windows that start before the end of the input.
int64_t EarlyWindows(const WindowAxis& axis) {
  return (axis.pad_begin + axis.input + axis.stride - 1) / axis.stride;
}

int64_t RoundedUpLength(const Call& call, const WindowAxis& axis) {
  const int64_t room = axis.Padded() - axis.Span();
  const int64_t formula = room / axis.stride + (room % axis.stride > 0 ? 2 : 1);
  int64_t length = formula > EarlyWindows(axis) ? formula - 1 : formula;
  // LpPool's text never gained that sentence.
  if (call.opset() < kIgnoresLateWindows || call.node().op == "LpPool") {
    Dispute(call, kLateWindowKept, length, formula);
  }
  return length;
}

// Turns the length that rounds down into the pool's own.
void SettleLength(const Call& call, const Window& window, WindowAxis& axis) {
  const bool automatic = window.auto_pad != AutoPad::kNotSet;
  const int64_t room = axis.Padded() - axis.Span();
  if (call.Int("ceil_mode") == 0) {
    if (!window.same() && room < 0 && -room < axis.stride) {
      Dispute(call, kOversizedKernel, axis.output, 1);
    }
    if (automatic && call.node().op == "AveragePool" && call.schema().since == 11) {
      const int64_t starts = window.same() ? axis.input : room + 1;
      if (starts > 0) Dispute(call, kAutoPadRoundsDown, axis.output, starts / axis.stride);
    }
  } else if (automatic) {
    Dispute(call, kAutoPadRoundsUp, axis.output, RoundedUpLength(call, axis));
  } else {
    axis.output = RoundedUpLength(call, axis);
  }
  if (call.opset() >= kIgnoresLateWindows) {
    Dispute(call, kLateWindowsDropped, axis.output, std::min(axis.output, EarlyWindows(axis)));
  }
}

// One window that covers each channel.
absl::StatusOr<Window> GlobalWindow(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(Window window, ReadWindow(call, call.Input(0).dims()));
  for (WindowAxis& axis : window.axes) {
    if (axis.input == 0) return Undefined("the channels of X have no elements to pool");
    axis.kernel = axis.input;
    axis.output = 1;
  }
  return window;
}

absl::StatusOr<Window> PoolWindow(const Call& call) {
  if (call.schema().FindAttribute("kernel_shape") == nullptr) return GlobalWindow(call);
  ABSL_RETURN_IF_ERROR(CheckFlags(call, {"ceil_mode", "count_include_pad", "storage_order"}));
  ABSL_ASSIGN_OR_RETURN(Window window, ReadWindow(call, call.Input(0).dims()));
  window.Slide();
  for (size_t i = 0; i < window.axes.size(); ++i) {
    WindowAxis& axis = window.axes[i];
    SettleLength(call, window, axis);
    if (axis.output < 0) return KernelDoesNotFit(window, i);
    if (window.same() && axis.output > 0) {
      const int64_t unread = axis.input - (axis.output - 1) * axis.stride - axis.Span();
      if (unread > 1) Dispute(call, kNegativePadding, axis.pad_begin, -(unread / 2));
    }
  }
  return window;
}

absl::StatusOr<TensorTypes> Infer(const Call& call) {
  const Tensor& x = call.Input(0);
  ABSL_ASSIGN_OR_RETURN(const Window window, PoolWindow(call));
  if (const int64_t planes = x.dim(0) * x.dim(1); planes > 0) {
    ABSL_RETURN_IF_ERROR(call.CheckWork(window.Work() * static_cast<double>(planes)));
  }
  const Dims dims = window.OutputDims(x.dim(0), x.dim(1));
  return TensorTypes{{x.dtype(), dims}, {DType::kInt64, dims}};
}

// The values under one window of one channel.
template <typename Number>
struct Patch {
  int64_t output = 0;
  int64_t position = 0;
  // Flat indices into X, and the elements there.
  std::vector<int64_t> sources;
  std::vector<Number> values;
};

template <typename Number>
void ForEachPatch(const Window& window, const Operands& io,
                  absl::FunctionRef<void(const Patch<Number>&)> visit) {
  if (io.out().size() == 0) return;
  const std::vector<Number> x = io.in(0).All<Number>();
  const int64_t image = ElementCount(window.Each(&WindowAxis::input));
  const int64_t positions = ElementCount(window.Each(&WindowAxis::output));
  Patch<Number> patch;
  for (patch.position = 0; patch.position < positions; ++patch.position) {
    const std::vector<Tap> taps = window.Taps(patch.position);
    for (int64_t plane = 0; plane < io.out().size() / positions && !EvaluationQuota::Interrupted();
         ++plane) {
      patch.output = plane * positions + patch.position;
      patch.sources.clear();
      patch.values.clear();
      for (const Tap& tap : taps) {
        patch.sources.push_back(plane * image + tap.input);
        patch.values.push_back(x[patch.sources.back()]);
      }
      visit(patch);
    }
  }
}

// The kernel elements on the input or its pads. What ceil_mode lets hang past them is no pad.
int64_t CountWithPads(const Window& window, int64_t position) {
  const Dims at = Coordinates(window.Each(&WindowAxis::output), position);
  int64_t count = 1;
  for (size_t i = 0; i < at.size(); ++i) {
    const WindowAxis& axis = window.axes[i];
    const int64_t left = axis.input + axis.pad_end - axis.Source(at[i], 0);
    count *= std::clamp<int64_t>((left + axis.dilation - 1) / axis.dilation, 0, axis.kernel);
  }
  return count;
}

absl::Status AveragePool(const Call& call, const Operands& io) {
  ABSL_ASSIGN_OR_RETURN(const Window window, PoolWindow(call));
  const bool include_pad = call.Int("count_include_pad") != 0;
  const DType dtype = io.out().dtype();
  // Without ceil_mode, only the other reading of kOversizedKernel gives such a kernel a window.
  const bool oversized = std::ranges::any_of(
      window.axes, [](const WindowAxis& axis) { return axis.Span() > axis.Padded(); });
  const bool whole_kernel = include_pad && oversized && io.out().size() > 0 &&
                            call.Int("ceil_mode") == 0 && call.OtherReading(kOversizedKernelCounts);
  ForEachPatch<Real>(window, io, [&](const Patch<Real>& patch) {
    int64_t count = include_pad ? CountWithPads(window, patch.position) : std::ssize(patch.values);
    if (whole_kernel) count = ElementCount(window.Each(&WindowAxis::kernel));
    if (count == 0) return io.out().AllowAnything(patch.output);
    RealSum sum(dtype);
    for (const Real& value : patch.values) sum.Add(value);
    io.out().Set(patch.output, sum.Total() / Real::Constant(dtype, static_cast<double>(count)));
  });
  return absl::OkStatus();
}

bool MayBeNan(const Real& x) { return x.nan; }
bool MayBeNan(const Integer&) { return false; }

// The text is silent on NaN, so a pool may propagate it or pass over it. One that passes over a
// whole window is left with its starting value: -inf or the lowest finite number.
Real Largest(const std::vector<Real>& values) {
  Real propagated = values[0];
  Real ignored = values[0];
  for (size_t i = 1; i < values.size(); ++i) {
    propagated = Max(propagated, values[i], NanRule::kPropagate);
    ignored = Max(ignored, values[i], NanRule::kIgnore);
  }
  if (ignored.nan) {
    const double lowest = -ignored.format->max;
    ignored = Hull(ignored, Real::Between(ignored.dtype(), lowest, -INFINITY, lowest));
  }
  return Hull(propagated, ignored);
}

Integer Largest(const std::vector<Integer>& values) {
  Integer largest = values[0];
  for (const Integer& value : values) largest = Max(largest, value);
  return largest;
}

// Any element that may be the largest, or NaN, may be selected: the text breaks no ties.
template <typename Number>
Integer Selected(const Patch<Number>& patch, absl::FunctionRef<int64_t(int64_t)> number) {
  const std::vector<Number>& values = patch.values;
  size_t best = 0;
  std::optional<decltype(Number::lo)> reached;
  for (size_t i = 0; i < values.size(); ++i) {
    const bool best_is_nan = std::isnan(static_cast<double>(values[best].value));
    if (!best_is_nan && !(values[i].value <= values[best].value)) best = i;
    if (!MayBeNan(values[i])) reached = std::max(reached.value_or(values[i].lo), values[i].lo);
  }
  Integer index = Integer::Constant(DType::kInt64, number(patch.sources[best]));
  if (!reached) return Integer::Anything(DType::kInt64, index.value);
  for (size_t i = 0; i < values.size(); ++i) {
    if (!MayBeNan(values[i]) && values[i].hi < *reached) continue;
    index = Hull(index, Integer::Constant(DType::kInt64, number(patch.sources[i])));
  }
  return index;
}

// Renumbers a row-major index so that the axes from `first` on are in column-major order.
int64_t ColumnMajor(Dims dims, int first, int64_t index) {
  Dims at = Coordinates(dims, index);
  std::reverse(dims.begin() + first, dims.end());
  std::reverse(at.begin() + first, at.end());
  return FlatIndex(dims, at);
}

absl::Status MaxPool(const Call& call, const Operands& io) {
  ABSL_ASSIGN_OR_RETURN(const Window window, PoolWindow(call));
  const Bounded& x = io.in(0);
  const bool indices = call.output_count() > 1;
  const bool column_major = indices && call.Int("storage_order") != 0;
  const bool whole =
      column_major && x.dim(0) * x.dim(1) > 1 && call.OtherReading(kColumnMajorTensor);
  const auto number = [&](int64_t index) {
    return column_major ? ColumnMajor(x.dims(), whole ? 0 : 2, index) : index;
  };
  VisitNumber(x.dtype(), [&]<typename Number>() {
    ForEachPatch<Number>(window, io, [&](const Patch<Number>& patch) {
      const bool nan =
          std::ranges::any_of(patch.values, [](const Number& value) { return MayBeNan(value); });
      if (patch.values.empty() || (nan && call.OtherReading(kNanSpoilsWindow))) {
        for (Bounded& output : io.outputs) output.AllowAnything(patch.output);
        return;
      }
      io.out().Set(patch.output, Largest(patch.values));
      if (indices) io.out(1).Set(patch.output, Selected(patch, number));
    });
  });
  return absl::OkStatus();
}

absl::StatusOr<TensorTypes> InferLp(const Call& call) {
  if (call.Int("p") < 1) return Undefined("p is ", call.Int("p"), "; a norm needs at least 1");
  return Infer(call);
}

absl::Status LpPool(const Call& call, const Operands& io) {
  ABSL_ASSIGN_OR_RETURN(const Window window, PoolWindow(call));
  const auto p = static_cast<double>(call.Int("p"));
  ForEachPatch<Real>(window, io, [&](const Patch<Real>& patch) {
    RealSum sum(io.out().dtype());
    for (const Real& x : patch.values) sum.Add(p == 1 ? Abs(x) : Power(Abs(x), p));
    io.out().Set(patch.output, Power(sum.Total(), 1 / p));
  });
  return absl::OkStatus();
}

void DrawPool(Draw& draw) {
  const Tensor x = draw.Input(0, {ImageShapes()});
  if (draw.failed()) return;
  DrawWindow(draw, x.dims(), WindowUse::kPool, [&](const std::vector<IntSet>& lengths) {
    return draw.Ints("kernel_shape", std::ssize(lengths),
                     IntSets([&](const Dims& before) { return lengths[before.size()]; }));
  });
  draw.Flag("ceil_mode");
}

const RegisterOperator kAveragePool({
    .name = "AveragePool",
    .family = "pool",
    .folding = Folding::kIntoOwnSum,
    .infer = Infer,
    .reference = AveragePool,
    .generate =
        [](Draw& draw) {
          DrawPool(draw);
          draw.Flag("count_include_pad");
        },
});

const RegisterOperator kMaxPool({
    .name = "MaxPool",
    .family = "pool",
    .role = NumericRole::kMoves,
    .infer = Infer,
    .reference = MaxPool,
    .generate =
        [](Draw& draw) {
          DrawPool(draw);
          draw.Flag("storage_order");
          draw.OutputCount(IntSet::Between(1, std::ssize(draw.schema().outputs)).Or({1}));
        },
});

void DrawGlobalPool(Draw& draw) { draw.Input(0, {ImageShapes()}); }

const RegisterOperator kGlobalAveragePool({
    .name = "GlobalAveragePool",
    .family = "pool",
    .folding = Folding::kIntoOwnSum,
    .infer = Infer,
    .reference = AveragePool,
    .generate = DrawGlobalPool,
});

const RegisterOperator kGlobalMaxPool({
    .name = "GlobalMaxPool",
    .family = "pool",
    .role = NumericRole::kMoves,
    .infer = Infer,
    .reference = MaxPool,
    .generate = DrawGlobalPool,
});

void DrawNormOrder(Draw& draw) { draw.Int("p", IntSet::Between(1, 8).Typically(1, 4)); }

const RegisterOperator kLpPool({
    .name = "LpPool",
    .family = "pool",
    .quantities = {"p"},
    .infer = InferLp,
    .reference = LpPool,
    .generate =
        [](Draw& draw) {
          DrawPool(draw);
          DrawNormOrder(draw);
        },
});

const RegisterOperator kGlobalLpPool({
    .name = "GlobalLpPool",
    .family = "pool",
    .quantities = {"p"},
    .infer = InferLp,
    .reference = LpPool,
    .generate =
        [](Draw& draw) {
          DrawGlobalPool(draw);
          DrawNormOrder(draw);
        },
});

}  // namespace
}  // namespace opdiff
