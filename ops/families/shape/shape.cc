// Operators that read or change the dimensions of a tensor and leave its elements in order.
#include <algorithm>
#include <limits>

#include "absl/algorithm/container.h"
#include "ops/draw/draw.h"
#include "ops/operator.h"
#include "ops/validate.h"

namespace opdiff {
namespace {

absl::Status SameElements(const Call&, const Operands& io) {
  io.out() = io.in(0).Reshaped(io.out().dims());
  return absl::OkStatus();
}

const RegisterOperator kIdentity({
    .name = "Identity",
    .family = "shape",
    .role = NumericRole::kMoves,
    .infer = [](const Call& call) { return TensorTypes{call.Input(0).type()}; },
    .reference = SameElements,
    .generate = [](Draw& draw) { draw.Input(0, {.types = kEveryType}); },
});

// Shape and Size

Dims SelectedDims(const Call& call) {
  const Dims& dims = call.Input(0).dims();
  const int64_t rank = std::ssize(dims);
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamped(call.Int("start", 0));
  const int64_t end = clamped(call.Int("end", rank));
  return {dims.begin() + start, dims.begin() + std::max(start, end)};
}

absl::StatusOr<TensorTypes> InferShape(const Call& call) {
  return TensorTypes{{DType::kInt64, {std::ssize(SelectedDims(call))}}};
}

absl::Status ShapeReference(const Call& call, const Operands& io) {
  io.out() = Bounded(Tensor::FromInts(DType::kInt64, io.out().dims(), SelectedDims(call)));
  return absl::OkStatus();
}

void GenerateShape(Draw& draw) {
  using Limits = std::numeric_limits<int64_t>;
  const int rank = draw.Input(0, {.types = kEveryType}).rank();
  const IntSet axes = IntSet::Between(Limits::min(), Limits::max())
                          .Typically(-rank - 1, rank + 1)
                          .Or({0, 1, -1, rank, Limits::min(), Limits::max()});
  draw.Int("start", axes);
  if (draw.Has("end")) draw.Int("end", axes);
}

const RegisterOperator kShape({
    .name = "Shape",
    .family = "shape",
    .role = NumericRole::kMoves,
    .quantities = {"start", "end"},
    .infer = InferShape,
    .reference = ShapeReference,
    .generate = GenerateShape,
    .ignores_values = true,
});

const RegisterOperator kSize({
    .name = "Size",
    .family = "shape",
    .role = NumericRole::kMoves,
    .infer = [](const Call&) { return TensorTypes{{DType::kInt64, {}}}; },
    .reference =
        [](const Call&, const Operands& io) {
          io.out().Set(0, Integer::Constant(DType::kInt64, io.in(0).size()));
          return absl::OkStatus();
        },
    .generate = [](Draw& draw) { draw.Input(0, {.types = kEveryType}); },
    .ignores_values = true,
});

// Reshape

// The dimensions that `shape` states, with 1 in place of -1.
absl::StatusOr<Dims> StatedDims(Dims shape, const Dims& input, bool allow_zero) {
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] < -1) return Invalid("shape[", i, "] is ", shape[i], "; expected -1 or more");
    if (shape[i] == -1) {
      shape[i] = 1;
    } else if (shape[i] == 0 && !allow_zero) {
      if (i >= input.size()) {
        return Invalid("shape[", i, "] is 0, but dims ", ToString(input), " have no axis ", i,
                       " to copy");
      }
      shape[i] = input[i];
    }
  }
  ABSL_RETURN_IF_ERROR(CheckDims(shape));
  return shape;
}

absl::StatusOr<TensorTypes> InferReshape(const Call& call) {
  ABSL_RETURN_IF_ERROR(CheckRank(call, "shape", 1));
  const Tensor& x = call.Input(0);
  const Dims shape = call.Ints("shape");
  const bool allow_zero = call.Int("allowzero") != 0;
  ABSL_ASSIGN_OR_RETURN(Dims dims, StatedDims(shape, x.dims(), allow_zero));
  if (absl::c_count(shape, -1) > 1) {
    return Invalid("shape ", ToString(shape), " repeats -1; expected at most one");
  }
  if (const auto open = absl::c_find(shape, -1); open != shape.end()) {
    const int64_t stated = ElementCount(dims);
    if (stated == 0 && allow_zero) {
      return Invalid("shape ", ToString(shape), " has both 0 and -1, which allowzero forbids");
    }
    if (stated == 0 && x.size() == 0) {
      return Undefined("any length fits the -1 of shape ", ToString(shape), " for dims ",
                       ToString(x.dims()));
    }
    dims[open - shape.begin()] = x.size() / std::max<int64_t>(stated, 1);
  }
  if (ElementCount(dims) != x.size()) {
    return Invalid("shape ", ToString(shape), " does not hold the ", x.size(), " elements of ",
                   ToString(x.type()));
  }
  return TensorTypes{{x.dtype(), dims}};
}

std::vector<int64_t> Divisors(int64_t number) {
  std::vector<int64_t> divisors;
  for (int64_t divisor = 1; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) divisors.insert(divisors.end(), {divisor, number / divisor});
  }
  return divisors;
}

// The entries that may follow `before` in a shape of `rank` entries.
IntSet NextShapeEntry(const Tensor& x, bool allow_zero, int64_t rank, const Dims& before) {
  const absl::StatusOr<Dims> dims = StatedDims(before, x.dims(), allow_zero);
  if (!dims.ok()) return IntSet::OneOf({});
  const int64_t stated = ElementCount(*dims);
  const int64_t axis = std::ssize(before);
  const bool open = absl::c_linear_search(before, -1);
  const bool must_complete = axis == rank - 1 && !open;
  // The length that an entry of 0 stands for, if it is legal here.
  const std::optional<int64_t> zero = allow_zero        ? std::optional<int64_t>(0)
                                      : axis < x.rank() ? std::optional(x.dim(axis))
                                                        : std::nullopt;
  std::vector<int64_t> entries;
  if (!open && stated != 0) entries.push_back(-1);
  if (x.size() == 0) {
    const bool needs_zero = must_complete && stated != 0;
    if (zero && (*zero == 0 ? !open : !needs_zero)) entries.insert(entries.end(), {0, 0});
    return needs_zero ? IntSet::OneOf(entries) : IntSet::Length(1).Typically(1, 4).Or(entries);
  }
  const int64_t rest = x.size() / std::max<int64_t>(stated, 1);
  for (const int64_t length : must_complete ? std::vector{rest} : Divisors(rest)) {
    entries.push_back(length);
    if (zero == length) entries.push_back(0);
  }
  return IntSet::OneOf(entries);
}

void GenerateReshape(Draw& draw) {
  const Tensor x = draw.Input(0, {.types = kEveryType});
  const bool allow_zero = draw.Flag("allowzero");
  const std::optional<Dims> hint = draw.HintedInts("shape");
  const int64_t rank = draw.Choose(IntSet::Between(x.size() == 1 ? 0 : 1, kMaxRank).Typically(0, 5),
                                   hint ? std::optional(std::ssize(*hint)) : std::nullopt);
  draw.Ints("shape", rank, IntSets([&](const Dims& before) {
              return NextShapeEntry(x, allow_zero, rank, before);
            }));
}

const RegisterOperator kReshape({
    .name = "Reshape",
    .family = "shape",
    .role = NumericRole::kMoves,
    .infer = InferReshape,
    .reference = SameElements,
    .generate = GenerateReshape,
});

// Flatten

absl::Status CheckSign(const Call& call, int64_t axis) {
  if (axis >= 0 || call.opset() >= 11) return absl::OkStatus();
  return Invalid("axis ", axis, " in opset ", call.opset(), "; negative axes need opset 11");
}

absl::StatusOr<TensorTypes> InferFlatten(const Call& call) {
  const Tensor& x = call.Input(0);
  const int64_t axis = call.Int("axis");
  ABSL_RETURN_IF_ERROR(CheckSign(call, axis));
  if (axis < -x.rank() || axis > x.rank()) {
    return Invalid("axis ", axis, " for rank ", x.rank(), "; expected ", -x.rank(), " to ",
                   x.rank());
  }
  const absl::Span<const int64_t> dims = x.dims();
  const int64_t outer = axis < 0 ? axis + x.rank() : axis;
  return TensorTypes{
      {x.dtype(), {ElementCount(dims.first(outer)), ElementCount(dims.subspan(outer))}}};
}

void GenerateFlatten(Draw& draw) {
  const int rank = draw.Input(0, {.types = kEveryType}).rank();
  draw.Int("axis", IntSet::Between(draw.opset() >= 11 ? -rank : 0, rank));
}

const RegisterOperator kFlatten({
    .name = "Flatten",
    .family = "shape",
    .role = NumericRole::kMoves,
    .quantities = {"axis"},
    .infer = InferFlatten,
    .reference = SameElements,
    .generate = GenerateFlatten,
});

// Squeeze and Unsqueeze

absl::StatusOr<std::vector<int64_t>> GivenAxes(const Call& call) {
  // Until opset 23 the text asks only for a "list", and runtimes take a scalar as a list of one.
  const bool scalar = call.HasInput(1) && call.Input(1).rank() == 0 && call.opset() < 23;
  if (!scalar) ABSL_RETURN_IF_ERROR(CheckRank(call, "axes", 1));
  std::vector<int64_t> axes = call.Ints("axes");
  for (const int64_t axis : axes) ABSL_RETURN_IF_ERROR(CheckSign(call, axis));
  return axes;
}

absl::StatusOr<TensorTypes> InferSqueeze(const Call& call) {
  const Tensor& x = call.Input(0);
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> given, GivenAxes(call));
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> axes, CheckAxes(given, x.rank()));
  const bool all =
      !call.Has("axes") ||
      (axes.empty() && absl::c_linear_search(x.dims(), 1) &&
       call.OtherReading("Squeeze does not say what an empty list of axes means. opdiff removes no "
                         "axis; the other reading removes all of length 1, as without a list."));
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (all ? x.dim(axis) != 1 : !absl::c_linear_search(axes, axis)) {
      dims.push_back(x.dim(axis));
    } else if (x.dim(axis) != 1) {
      return Invalid("axis ", axis, " has length ", x.dim(axis), "; expected 1");
    }
  }
  return TensorTypes{{x.dtype(), dims}};
}

void GenerateSqueeze(Draw& draw) {
  const ShapeSet often_one = {IntSet::Between(0, kMaxRank).Typically(1, 5).Or({0, 2, 3, 3, 4}),
                              [](int, const Dims&) { return IntSet::Length().Or({1}); }};
  const Tensor x = draw.Input(0, {.shape = often_one, .types = kEveryType});
  const int64_t ones = absl::c_count(x.dims(), 1);
  if (!draw.Has("axes", ones > 0 ? 0.8 : 0.1)) return;
  draw.Ints("axes", IntSet::Between(0, ones).Typically(1, ones).Or({0, ones, ones, ones}),
            IntSets([&](const std::vector<int64_t>& before) {
              std::vector<int64_t> axes;
              for (int64_t axis = 0; axis < x.rank(); ++axis) {
                if (x.dim(axis) != 1 || absl::c_linear_search(before, axis) ||
                    absl::c_linear_search(before, axis - x.rank())) {
                  continue;
                }
                axes.push_back(axis);
                if (draw.opset() >= 11) axes.push_back(axis - x.rank());
              }
              return IntSet::OneOf(axes);
            }));
}

const RegisterOperator kSqueeze({
    .name = "Squeeze",
    .family = "shape",
    .role = NumericRole::kMoves,
    .infer = InferSqueeze,
    .reference = SameElements,
    .generate = GenerateSqueeze,
});

constexpr char kScalarAxis[] =
    "Unsqueeze takes a scalar for a list of one axis, as ONNX Runtime and ONNX's inference do; the "
    "text asks for a list.";

absl::StatusOr<TensorTypes> InferUnsqueeze(const Call& call) {
  const Tensor& x = call.Input(0);
  const Tensor* operand = call.Find("axes");
  const bool scalar = operand != nullptr && operand->rank() == 0 && !call.OtherReading(kScalarAxis);
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> given,
                        scalar ? call.Ints("axes") : GivenAxes(call));
  Dims dims(x.rank() + given.size(), 1);
  ABSL_RETURN_IF_ERROR(CheckDims(dims));
  const absl::StatusOr<std::vector<int>> axes = CheckAxes(given, static_cast<int>(dims.size()));
  // Unlike that of other operators, this text forbids a repeated axis.
  if (!axes.ok()) return Invalid(axes.status().message());
  for (int axis = 0, kept = 0; axis < std::ssize(dims); ++axis) {
    if (!absl::c_linear_search(*axes, axis)) dims[axis] = x.dim(kept++);
  }
  return TensorTypes{{x.dtype(), dims}};
}

void GenerateUnsqueeze(Draw& draw) {
  const int rank = draw.Input(0, {.types = kEveryType}).rank();
  const std::optional<std::vector<int64_t>> hint = draw.HintedInts("axes");
  const int64_t count =
      draw.Choose(IntSet::Between(0, kMaxRank - rank).Typically(1, 3).Or({0, 1, 1, 1, 1, 1, 1, 1}),
                  hint ? std::optional(std::ssize(*hint)) : std::nullopt, /*plainest=*/1);
  draw.Axes("axes", count, rank + static_cast<int>(count));
}

const RegisterOperator kUnsqueeze({
    .name = "Unsqueeze",
    .family = "shape",
    .role = NumericRole::kMoves,
    .infer = InferUnsqueeze,
    .reference = SameElements,
    .generate = GenerateUnsqueeze,
});

}  // namespace
}  // namespace opdiff
