// ONNX Runtime's MatMulNBits: A […, K] times weights [K, N], plus a bias. Each column of the
// weights is stored as levels of a few bits, in blocks that share a scale and a zero point.
#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <vector>

#include "ops/draw/draw.h"
#include "ops/evaluation_quota.h"
#include "ops/families/norm/moments.h"
#include "ops/families/transformer/contrib.h"
#include "ops/simulate/product.h"

namespace opdiff {
namespace {

constexpr size_t kLevels = 1;
constexpr size_t kScales = 2;
constexpr size_t kZeroPoints = 3;
constexpr size_t kGroups = 4;
constexpr size_t kBias = 5;

// The values of accuracy_level that let a backend round A. With 0 and 1 it must not.
constexpr int64_t kFloat16Level = 2;
constexpr int64_t kBFloat16Level = 3;
constexpr int64_t kInt8Level = 4;

// int8 holds a block of A as multiples of its largest magnitude divided by this.
constexpr double kInt8Steps = 127;

struct Layout {
  int64_t k;
  int64_t n;
  int64_t bits;
  int64_t block_size;

  // Of one column.
  int64_t blocks() const { return k / block_size + (k % block_size != 0 ? 1 : 0); }
  int64_t block_bytes() const { return block_size / 8 * bits; }
  int64_t zero_point_bytes() const { return (blocks() * bits + 7) / 8; }
  double default_zero_point() const { return std::ldexp(1, static_cast<int>(bits) - 1); }
};

Layout LayoutOf(const Call& call) {
  return {call.Int("K"), call.Int("N"), call.Int("bits"), call.Int("block_size")};
}

bool HasFloatZeroPoints(const Call& call) {
  return call.HasInput(kZeroPoints) && IsFloat(call.Input(kZeroPoints).dtype());
}

absl::Status CheckAttributes(const Call& call, const Layout& layout) {
  if (layout.bits < 2 || layout.bits > 8)
    return Invalid("bits is ", layout.bits, "; expected 2 to 8");
  if (layout.block_size < 16 || !std::has_single_bit(static_cast<uint64_t>(layout.block_size))) {
    return Invalid("block_size is ", layout.block_size, "; expected a power of two from 16 up");
  }
  if (const int64_t level = call.Int("accuracy_level"); level < 0 || level > kInt8Level) {
    return Invalid("accuracy_level is ", level, "; expected 0 to 4");
  }
  const Dims& a = call.Input(0).dims();
  if (a.empty() || a.back() != layout.k) {
    return Invalid("A has dims ", ToString(a), "; expected a last axis of length K, ", layout.k);
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorTypes> Infer(const Call& call) {
  using contrib::CheckShape;
  const Layout layout = LayoutOf(call);
  ABSL_RETURN_IF_ERROR(CheckAttributes(call, layout));
  const int64_t n = layout.n;
  const int64_t blocks = layout.blocks();
  // Once B has these dims, no product of them overflows.
  ABSL_RETURN_IF_ERROR(CheckShape(call, kLevels, {{n, blocks, layout.block_bytes()}}));
  ABSL_RETURN_IF_ERROR(CheckShape(call, kScales, {{n, blocks}, Dims{n * blocks}}));
  const DType dtype = call.Input(0).dtype();
  if (HasFloatZeroPoints(call) && call.Input(kZeroPoints).dtype() != dtype) {
    return Invalid("zero_points is ", Name(call.Input(kZeroPoints).dtype()), "; expected uint8 or ",
                   Name(dtype), " like A");
  }
  const int64_t zeros = HasFloatZeroPoints(call) ? blocks : layout.zero_point_bytes();
  ABSL_RETURN_IF_ERROR(CheckShape(call, kZeroPoints, {{n, zeros}, Dims{n * zeros}}));
  ABSL_RETURN_IF_ERROR(
      CheckShape(call, kGroups, {Dims{layout.k}, Dims{blocks * layout.block_size}}));
  ABSL_RETURN_IF_ERROR(contrib::CheckIndices(call, kGroups, blocks));
  ABSL_RETURN_IF_ERROR(CheckShape(call, kBias, {Dims{n}}));
  if (8 % layout.bits != 0) {
    return Undefined("the text does not say how levels of ", layout.bits, " bits straddle bytes");
  }
  Dims dims = call.Input(0).dims();
  dims.back() = n;
  ABSL_RETURN_IF_ERROR(CheckDims(dims));
  ABSL_RETURN_IF_ERROR(call.CheckWork(static_cast<double>(ElementCount(dims) * layout.k)));
  return TensorTypes{{dtype, dims}};
}

// Finds the parts of each weight.
class Weights {
 public:
  explicit Weights(const Call& call) : call_(call), layout_(LayoutOf(call)) {
    const Tensor* groups = call.HasInput(kGroups) ? &call.Input(kGroups) : nullptr;
    for (int64_t j = 0; j < layout_.k; ++j) {
      blocks_.push_back(groups != nullptr ? groups->Elements<int32_t>()[j]
                                          : j / layout_.block_size);
    }
  }

  const Layout& layout() const { return layout_; }

  // The block whose scale and zero point row `j` of the weights takes.
  int64_t BlockOf(int64_t j) const { return blocks_[j]; }

  // Of a whole column.
  void ReadLevels(int64_t column, absl::Span<double> levels) const {
    Unpack(kLevels, column * layout_.blocks() * layout_.block_bytes(), levels);
  }

  // One for each block of a column.
  std::vector<double> ZeroPoints(int64_t column) const {
    std::vector<double> zeros(layout_.blocks(), layout_.default_zero_point());
    if (HasFloatZeroPoints(call_)) {
      ReadElements(call_.Input(kZeroPoints), column * layout_.blocks(), 1, absl::MakeSpan(zeros));
    } else if (call_.HasInput(kZeroPoints)) {
      Unpack(kZeroPoints, column * layout_.zero_point_bytes(), absl::MakeSpan(zeros));
    }
    return zeros;
  }

  // (level - zero point) × scale. With `split`, the two products are each rounded to that format.
  void Dequantize(int64_t column, absl::Span<double> weights,
                  const FloatFormat* split = nullptr) const {
    ReadLevels(column, weights);
    const std::vector<double> zeros = ZeroPoints(column);
    std::vector<double> scales(zeros.size());
    ReadElements(call_.Input(kScales), column * layout_.blocks(), 1, absl::MakeSpan(scales));
    const auto rounded = [split](double x) {
      return split->dtype == DType::kFloat32 ? static_cast<float>(x) : split->Round(x);
    };
    for (int64_t j = 0; j < layout_.k; ++j) {
      const double scale = scales[blocks_[j]];
      const double zero = zeros[blocks_[j]];
      weights[j] = split == nullptr ? (weights[j] - zero) * scale
                                    : rounded(rounded(weights[j] * scale) - rounded(zero * scale));
    }
  }

 private:
  // The first value of a byte lies in its lowest bits.
  void Unpack(size_t input, int64_t first_byte, absl::Span<double> values) const {
    const auto bytes = call_.Input(input).Elements<uint8_t>().subspan(first_byte);
    const auto bits = static_cast<size_t>(layout_.bits);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = bytes[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
    }
  }

  const Call& call_;
  const Layout layout_;
  std::vector<int64_t> blocks_;
};

// A block of A, as it is or rounded to any format that the accuracy level allows. Each level also
// allows the more accurate ones.
void AllowDowncast(int64_t level, absl::Span<Real> block) {
  double largest = 0;
  for (const Real& x : block) largest = x.nan ? INFINITY : std::max(largest, Abs(x).hi);
  // The reciprocal of a tiny step overflows. Otherwise the level is the nearest, but for the
  // rounding of the step and of the division by it.
  const bool tiny = largest < 2 * kInt8Steps * FormatOf(DType::kFloat32).min_normal;
  const double int8_error = tiny ? 2 * largest : largest * (0.5 / kInt8Steps + 0x1p-21);
  for (Real& x : block) {
    Real wide = Hull(x, InType(x.dtype(), InType(DType::kFloat16, x)));
    if (level >= kBFloat16Level) wide = Hull(wide, InType(x.dtype(), InType(DType::kBFloat16, x)));
    const bool stays_zero = x.point() && x.lo == 0 && std::isfinite(largest);
    x = level == kInt8Level && !stays_zero ? Hull(wide, Widened(x, int8_error)) : wide;
  }
}

// One weight, and its two parts in float32.
struct Weight {
  Real whole;
  Real scaled_level;
  Real scaled_zero;
  // |level| + |zero point|
  double unscaled;
};

// Empty if a scale or a zero point is not finite. That also spoils the zeros that pad A to whole
// blocks.
std::optional<std::vector<Weight>> ColumnOf(const Call& call, const Operands& io,
                                            const Weights& weights, int64_t column) {
  const Layout& layout = weights.layout();
  const DType dtype = io.out().dtype();
  std::vector<double> levels(layout.k);
  weights.ReadLevels(column, absl::MakeSpan(levels));
  const std::vector<double> zeros = weights.ZeroPoints(column);
  const bool float_zeros = HasFloatZeroPoints(call);
  std::vector<Weight> parts;
  for (int64_t j = 0; j < layout.k; ++j) {
    const int64_t at = column * layout.blocks() + weights.BlockOf(j);
    const Real scale = io.in(kScales).Get<Real>(at);
    const Real zero = float_zeros ? io.in(kZeroPoints).Get<Real>(at)
                                  : Real::Element(dtype, zeros[weights.BlockOf(j)]);
    if (scale.nan || zero.nan || std::isinf(Abs(scale).hi + Abs(zero).hi)) return std::nullopt;
    const Real level = Real::Element(dtype, levels[j]);
    const auto wide = [](const Real& x) { return InType(DType::kFloat32, x); };
    parts.push_back({Hull((level - zero) * scale, level * scale - zero * scale),
                     wide(level) * wide(scale), -(wide(zero) * wide(scale)),
                     std::fabs(levels[j]) + Abs(zero).hi});
  }
  return parts;
}

absl::Status Reference(const Call& call, const Operands& io) {
  Bounded& y = io.out();
  if (y.size() == 0) return absl::OkStatus();
  // The levels must be the same on every backend, as must those of packed zero points.
  call.Control(kLevels);
  if (call.HasInput(kZeroPoints) && !HasFloatZeroPoints(call)) call.Control(kZeroPoints);
  const Weights weights(call);
  const auto [k, n, bits, block_size] = weights.layout();
  std::vector<Real> a = io.in(0).All<Real>();
  if (const int64_t level = call.Int("accuracy_level"); level >= kFloat16Level) {
    for (int64_t first = 0, count = 0; first < std::ssize(a); first += count) {
      count = std::min(block_size, k - first % k);
      AllowDowncast(level, absl::MakeSpan(a).subspan(first, count));
    }
  }
  for (int64_t column = 0; column < n && !EvaluationQuota::Interrupted(); ++column) {
    const std::optional<std::vector<Weight>> w = ColumnOf(call, io, weights, column);
    for (int64_t i = column; i < y.size(); i += n) {
      if (!w) {
        y.Set(i, Real::Anything(y.dtype(), NAN));
        continue;
      }
      // Fast kernels sum A × level and A × zero point apart, in float32.
      RealSum together(y.dtype());
      RealSum apart(DType::kFloat32);
      bool exact_a = true;
      double unscaled = 0;
      for (int64_t j = 0; j < k; ++j) {
        const Real& x = a[i / n * k + j];
        together.AddProduct(x, (*w)[j].whole);
        const Real nominal = Real::Element(DType::kFloat32, x.value);
        exact_a &= x.point();
        if (std::isfinite(Abs(x).hi)) unscaled += Abs(x).hi * (*w)[j].unscaled;
        apart.AddProduct(nominal, (*w)[j].scaled_level);
        apart.AddProduct(nominal, (*w)[j].scaled_zero);
      }
      const auto biased = [&](const Real& sum) {
        return call.HasInput(kBias) ? sum + InType(sum.dtype(), io.in(kBias).Get<Real>(column))
                                    : sum;
      };
      const Real plain = biased(together.Total());
      const Real split = biased(apart.Total());
      // They may also scale a sum only when it is complete, by when it may have overflowed.
      if (unscaled > FormatOf(DType::kFloat32).max / 2) {
        y.Set(i, Real::Anything(y.dtype(), plain.value));
        continue;
      }
      // A's own error cancels between the two parts, so only the first sum carries it.
      const Real either = Hull(plain, InType(y.dtype(), split));
      y.Set(i, exact_a || split.only_nan() ? either : Widened(either, (split.hi - split.lo) / 2));
    }
  }
  return absl::OkStatus();
}

// Rounds a row of A to the least accurate format that the level allows. One arithmetic in three
// rounds to nearest, as kernels do. The others err as much, but independently.
void Downcast(const Arithmetic& arithmetic, int64_t level, int64_t block_size,
              absl::Span<double> row) {
  const bool nearest = arithmetic.seed % 3 == 1;
  if (level != kInt8Level) {
    const FloatFormat& format =
        FormatOf(level == kFloat16Level ? DType::kFloat16 : DType::kBFloat16);
    for (double& x : row) x = nearest ? format.Round(x) : arithmetic.Round(format, x);
    return;
  }
  for (size_t first = 0; first < row.size(); first += block_size) {
    const absl::Span<double> block = row.subspan(first, block_size);
    double step = 0;
    for (const double x : block) step = std::max(step, std::fabs(x) / kInt8Steps);
    for (double& x : block) {
      if (x == 0) continue;
      x = nearest ? std::nearbyint(x / step) * step : x + (arithmetic.Noise(x) - 0.5) * step;
    }
  }
}

bool Simulate(const Call& call, const Arithmetic& arithmetic, absl::Span<Tensor> outputs) {
  Tensor& y = outputs[0];
  if (y.size() == 0) return true;
  const Weights weights(call);
  const Layout& layout = weights.layout();
  const int64_t level = call.Int("accuracy_level");
  const auto read_row = [&](int64_t row, absl::Span<double> to) {
    ReadElements(call.Input(0), row * layout.k, 1, to);
    if (level < kFloat16Level || arithmetic.seed == 0) return;
    Downcast(arithmetic, level, layout.block_size, to);
  };
  const FloatFormat* split = arithmetic.seed % 2 == 1 ? &FormatOf(y.dtype()) : nullptr;
  std::vector<double> column(layout.k);
  const auto read_panel = [&](int64_t first, int64_t count, double* panel) {
    for (int64_t c = 0; c < count; ++c) {
      weights.Dequantize(first + c, absl::MakeSpan(column), split);
      for (int64_t j = 0; j < layout.k; ++j) panel[j * MatrixProduct::kPanel + c] = column[j];
    }
  };
  const auto write = [&](int64_t row, int64_t first, absl::Span<double> sums) {
    for (int64_t c = 0; call.HasInput(kBias) && c < std::ssize(sums); ++c) {
      sums[c] += call.Input(kBias).Float(first + c);
    }
    WriteSums(arithmetic, sums, y, row * layout.n + first);
  };
  Multiply(arithmetic,
           {y.dtype(), y.size() / layout.n, layout.k, layout.n, read_row, read_panel, write});
  return true;
}

DotProduct DotProductOf(const Call& call, int64_t i) {
  const Weights weights(call);
  const auto [k, n, bits, block_size] = weights.layout();
  DotProduct dot{std::vector<double>(k), std::vector<double>(k), 1,
                 call.HasInput(kBias) ? call.Input(kBias).Float(i % n) : 0};
  ReadElements(call.Input(0), i / n * k, 1, absl::MakeSpan(dot.a));
  weights.Dequantize(i % n, absl::MakeSpan(dot.b));
  return dot;
}

// Runtimes have their fast paths only for constant weights.
constexpr double kConstantWeights = 0.9;

int64_t DrawBlockSize(Draw& draw) {
  std::vector<int64_t> sizes = {16, 16, 16, 16, 16, 16, 32, 32, 32, 32, 64, 64, 128, 256, 512};
  // Larger ones are seldom drawn, since they need long rows.
  if (draw.Choose(IntSet::Between(0, 9), std::nullopt) == 1 || draw.HintedInts("block_size")) {
    sizes.insert(sizes.end(), {1024, 1024, 2048, 4096, 8192});
  }
  return draw.Int("block_size", IntSet::OneOf(std::move(sizes)));
}

// One row, as in decoding, or several, of a few whole or partial blocks.
ShapeSet ShapesOfA(int64_t block_size) {
  const int64_t b = block_size;
  return {IntSet::Between(1, 8).Typically(1, 3).Or({2, 2, 3}), [b](int rank, const Dims& before) {
            const int64_t later = rank - 1 - std::ssize(before);
            const IntSet any = IntSet::Length(later == 0 ? 1 : 0);
            if (later == 0)
              return any.Typically(1, 2 * b + b / 2).Or({b, b, 2 * b, 3 * b, 4 * b, 5 * b});
            if (later > 1 || b > 64) return any.Typically(1, 2);
            return any.Typically(1, 4).Or({1, 1, 1, 1, 1, 0, 5, 7, 9, 17});
          }};
}

// [n, each], or flat as in older models.
ShapeSet PerColumn(int64_t n, int64_t each) {
  return {IntSet::OneOf({1, 2, 2}), [n, each](int rank, const Dims& before) {
            return IntSet(rank == 1 ? n * each : before.empty() ? n : each);
          }};
}

void Generate(Draw& draw) {
  Layout layout{.block_size = DrawBlockSize(draw)};
  layout.bits = draw.Int("bits", IntSet::OneOf({2, 4, 4, 8}));
  // Few runtimes have bfloat16 here, and its bounds are wide on all but the shortest rows.
  Operand first{ShapesOfA(layout.block_size)};
  if (draw.Hint(0) == nullptr && draw.Choose(IntSet::OneOf({0, 1, 1, 1}), std::nullopt) == 1) {
    first.types = {DType::kFloat32, DType::kFloat16};
  }
  const Tensor a = draw.Input(0, first);
  if (draw.failed()) return;
  layout.k = a.dims().back();
  draw.Set("K", layout.k);
  const IntSet columns = IntSet::Length(1).Typically(1, 5);
  layout.n = draw.Int("N", a.size() > 256 || layout.block_size > 128
                               ? columns
                               : columns.Or({7, 8, 9, 16, 17, 33, 65}));
  const auto weights = [&](size_t index, ShapeSet shapes, ValueSet values, DType dtype) {
    draw.Input(index, {std::move(shapes), std::move(values), {dtype}, kConstantWeights});
  };
  const ValueSet bytes = ValueSet::Between(0, 255);
  const int64_t blocks = layout.blocks();
  weights(kLevels, ShapeSet::Exactly({layout.n, blocks, layout.block_bytes()}), bytes,
          DType::kUint8);
  weights(kScales, PerColumn(layout.n, blocks), ValueSet::Typically(-2, 2), a.dtype());
  if (draw.Has("zero_points", 0.6)) {
    const InputHint* hint = draw.Hint(kZeroPoints);
    std::optional<int64_t> hinted;
    if (hint != nullptr && hint->dtype) hinted = IsFloat(*hint->dtype) ? 1 : 0;
    if (draw.Choose(IntSet::OneOf({0, 0, 1}), hinted) == 1) {
      const double middle = layout.default_zero_point();
      weights(kZeroPoints, PerColumn(layout.n, blocks),
              {.typical_lo = 0,
               .typical_hi = 2 * middle,
               .favourites = {middle, middle - 1, middle - 0.5}},
              a.dtype());
    } else {
      weights(kZeroPoints, PerColumn(layout.n, layout.zero_point_bytes()), bytes, DType::kUint8);
    }
  }
  if (draw.Has("g_idx", 0.15)) {
    weights(kGroups, ShapeSet::Of({IntSet::OneOf({layout.k, blocks * layout.block_size})}),
            ValueSet::Between(0, static_cast<double>(blocks - 1)), DType::kInt32);
  }
  if (draw.Has("bias", 0.4)) weights(kBias, ShapeSet::Exactly({layout.n}), {}, a.dtype());
  draw.Int("accuracy_level", IntSet::OneOf({0, 0, 0, 1, 1, 1, 2, 3, 4, 4, 4}));
}

// The values that the bytes of an input hold, as [N, count] in the type of A. Division by a power
// of two and Floor are exact, and unlike BitShift every backend has them.
std::string EmitUnpacked(const Call& call, size_t input, Lowering& onnx) {
  const Layout layout = LayoutOf(call);
  const int64_t bytes = call.Input(input).size();
  const int64_t each = 8 / layout.bits;
  const auto levels = static_cast<double>(1 << layout.bits);
  constexpr DType kWorking = DType::kFloat32;
  std::string values = contrib::EmitCast(onnx, call.node().inputs[input], DType::kUint8, kWorking);
  if (each > 1) {
    Tensor shifts(kWorking, {each});
    for (int64_t i = 0; i < each; ++i)
      shifts.SetFloat(i, std::pow(levels, static_cast<double>(-i)));
    const auto times = [&](const std::string& x, const std::string& factor) {
      return onnx.Emit("Mul", {x, factor});
    };
    const std::string column = onnx.Emit("Reshape", {values, onnx.Ints({bytes, 1})});
    const std::string shifted = onnx.Emit("Floor", {times(column, onnx.Constant(shifts))});
    const std::string higher =
        onnx.Emit("Floor", {times(shifted, contrib::EmitScalar(onnx, kWorking, 1 / levels))});
    values =
        onnx.Emit("Sub", {shifted, times(higher, contrib::EmitScalar(onnx, kWorking, levels))});
  }
  values = onnx.Emit("Reshape", {values, onnx.Ints({layout.n, bytes / layout.n * each})});
  return contrib::EmitCast(onnx, values, kWorking, call.Input(0).dtype());
}

absl::Status LowerToMatMul(const Call& call, Lowering& onnx) {
  ABSL_RETURN_IF_ERROR(contrib::CheckLowering(call, onnx));
  const Layout layout = LayoutOf(call);
  if (layout.n == 0 || layout.k == 0) return Unsupported("empty weights are not lowered");
  const std::vector<std::string>& inputs = call.node().inputs;
  const auto first_k = [&](const std::string& padded, int64_t length, int64_t axis) {
    if (length == layout.k) return padded;
    return onnx.Emit("Gather", {padded, contrib::EmitCounting(onnx, layout.k)}, {{"axis", axis}});
  };
  const std::string blocks = call.HasInput(kGroups)
                                 ? first_k(inputs[kGroups], call.Input(kGroups).size(), 0)
                                 : contrib::EmitCounting(onnx, layout.k, layout.block_size);
  const auto per_block = [&](size_t input) {
    return onnx.Emit("Reshape", {inputs[input], onnx.Ints({layout.n, layout.blocks()})});
  };
  const auto per_weight = [&](const std::string& values) {
    return onnx.Emit("Gather", {values, blocks}, {{"axis", int64_t{1}}});
  };
  const std::string levels =
      first_k(EmitUnpacked(call, kLevels, onnx), layout.blocks() * layout.block_size, 1);
  std::string zeros;
  if (!call.HasInput(kZeroPoints)) {
    zeros = contrib::EmitScalar(onnx, call.Input(0).dtype(), layout.default_zero_point());
  } else {
    zeros = per_weight(HasFloatZeroPoints(call) ? per_block(kZeroPoints)
                                                : EmitUnpacked(call, kZeroPoints, onnx));
  }
  const std::string centred = onnx.Emit("Sub", {levels, zeros});
  const std::string weights = onnx.Emit("Mul", {centred, per_weight(per_block(kScales))});
  const std::string y = onnx.Emit("MatMul", {inputs[0], onnx.Emit("Transpose", {weights})});
  onnx.Return(call.HasInput(kBias) ? onnx.Emit("Add", {y, inputs[kBias]}) : y);
  return absl::OkStatus();
}

constexpr DTypeSet kTypes = contrib::kUpToFloat32;
constexpr DTypeSet kBytes = {DType::kUint8};

const RegisterOperator kMatMulNBits({
    .domain = kMicrosoftDomain,
    .name = "MatMulNBits",
    .family = "transformer",
    .role = NumericRole::kMultipliesMatrices,
    .factors = {0},
    .quantities = {"K", "N"},
    .schemas = {{.inputs = {{"A", kTypes, "T1"},
                            {"B", kBytes, "T2"},
                            {"scales", kTypes, "T1"},
                            contrib::Optional("zero_points", kTypes | kBytes, "T3"),
                            contrib::Optional("g_idx", {DType::kInt32}, "T4"),
                            contrib::Optional("bias", kTypes, "T1")},
                 .outputs = {{"Y", kTypes, "T1"}},
                 .attributes = {{"K", AttributeKind::kInt, true},
                                {"N", AttributeKind::kInt, true},
                                {"accuracy_level", AttributeKind::kInt, false, int64_t{0}},
                                {"bits", AttributeKind::kInt, false, int64_t{4}},
                                {"block_size", AttributeKind::kInt, true}}}},
    .infer = Infer,
    .reference = Reference,
    .generate = Generate,
    .lower = LowerToMatMul,
    .simulate = Simulate,
    .dot_product = DotProductOf,
});

}  // namespace
}  // namespace opdiff
