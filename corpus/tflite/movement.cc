// Builtins that reshape, join, split and pad. They move levels, whatever the scales.
#include <algorithm>
#include <numeric>

#include "corpus/tflite/op.h"

namespace opdiff::tflite {
namespace {

// Old files have the shape as an option, where [0] is a scalar.
void Reshape(Op& op) {
  Dims dims = op.Take(op.Option("new_shape").Ints());
  if (dims == Dims{0}) dims.clear();
  if (op.Has(1) && op.Raw(1).rank() == 1 && !IsFloat(op.Raw(1).dtype())) {
    dims = op.Parameter(1, "shape", -1, op.Declared());
  }
  op.Return(op.Reshape(op.Raw(0), dims));
}

void Squeeze(Op& op) {
  const Value x = op.Raw(0);
  const Dims listed = op.Take(op.Option("squeeze_dims").Ints());
  std::vector<bool> dropped(kMaxRank, listed.empty());
  for (const int64_t number : listed) {
    const int64_t axis = op.Axis(number, x.rank());
    op.Require(x.dim(axis) == 1, "axis ", number, " has length ", x.dim(axis), "; expected 1");
    dropped[axis] = true;
  }
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (dropped[axis] && x.dim(axis) == 1) axes.push_back(axis);
  }
  op.Return(axes.empty() ? x : op.Emit("Squeeze", {x, op.Ints(axes)}));
}

void ExpandDims(Op& op) {
  const Value x = op.Raw(0);
  const Dims axis = op.Parameter(1, "axis", 1, {ChangedAxis(op.Declared(), x.dims())});
  op.Return(op.Emit("Unsqueeze", {x, op.Ints(axis)}));
}

void Transpose(Op& op) {
  const Value x = op.Raw(0);
  Dims guess;
  Dims unused = x.dims();
  for (const int64_t dim : op.Declared()) {
    const auto found = std::find(unused.rbegin(), unused.rend(), dim);
    if (found == unused.rend()) break;
    *found = -1;
    guess.push_back(unused.rend() - found - 1);
  }
  Dims perm = op.Parameter(1, "permutation", x.rank(), guess);
  for (int64_t& axis : perm) axis = op.Axis(axis, x.rank());
  op.Return(perm.empty() ? x : op.Transpose(x, perm));
}

// An input that is quantised unlike the output is brought to its scale.
void Concatenation(Op& op) {
  op.Enum("fused_activation_function", kActivationNames, 1);
  Values inputs;
  for (int i = 0; i < op.input_count(); ++i) {
    const bool rescale =
        op.Input(i).quantized() && op.Input(i).quantization != op.Output().quantization;
    inputs.push_back(rescale ? op.Quantize(op.Real(i), op.Output()) : op.Raw(i));
  }
  op.Return(op.Emit("Concat", inputs, {{"axis", op.Int("axis")}}));
}

void RequireCount(Op& op, std::string_view option, int count) {
  const int64_t value = op.Int(option);
  op.Require(value == count, option, " is ", value, "; expected ", count);
}

void Pack(Op& op) {
  RequireCount(op, "values_count", op.input_count());
  const int64_t axis = op.Int("axis");
  const Value axes = op.Ints({axis});
  Values inputs;
  for (int i = 0; i < op.input_count(); ++i) {
    op.RequireOutputScale(i);
    inputs.push_back(op.Emit("Unsqueeze", {op.Raw(i), axes}));
  }
  op.Return(op.Emit("Concat", inputs, {{"axis", axis}}));
}

Values Parts(Op& op, const Value& x, int64_t axis, const Dims& sizes) {
  return op.EmitNode({.op = "Split", .attributes = {{"axis", axis}}}, {x, op.Ints(sizes)},
                     op.output_count());
}

void Unpack(Op& op) {
  RequireCount(op, "num", op.output_count());
  const int64_t axis = op.Int("axis");
  const Value axes = op.Ints({axis});
  for (const Value& part : Parts(op, op.Raw(0), axis, Dims(op.output_count(), 1))) {
    op.Return(op.Emit("Squeeze", {part, axes}));
  }
}

int64_t SplitAxis(Op& op, int index, const Value& x) {
  RequireCount(op, "num_splits", op.output_count());
  return op.Axis(op.Parameter(index, "axis", 1, {ChangedAxis(x.dims(), op.Declared())})[0],
                 x.rank());
}

void Split(Op& op) {
  const Value x = op.Raw(1);
  const int64_t axis = SplitAxis(op, 0, x);
  const int count = op.output_count();
  op.Require(x.dim(axis) % count == 0, "a length of ", x.dim(axis), " does not split into ", count);
  for (const Value& part : Parts(op, x, axis, Dims(count, x.dim(axis) / count))) op.Return(part);
}

// A size of -1 takes the rest.
void SplitV(Op& op) {
  const Value x = op.Raw(0);
  const int64_t axis = SplitAxis(op, 2, x);
  Dims guess;
  for (int i = 0; i < op.output_count(); ++i) guess.push_back(DimAt(op.Output(i).type.dims, axis));
  Dims sizes = op.Parameter(1, "sizes", op.output_count(), guess);
  if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end()) {
    *rest = x.dim(axis) - 1 - std::reduce(sizes.begin(), sizes.end());
  }
  for (const Value& part : Parts(op, x, axis, sizes)) op.Return(part);
}

// Before and after each of `count` axes in turn.
Dims ReadPads(Op& op, int index, int64_t count, const Dims& guess) {
  const Dims pads = op.Parameter(index, "paddings", 2 * count, guess);
  op.Require(op.Raw(index).dims() == Dims{count, 2}, "the paddings have dims ",
             ToString(op.Raw(index).dims()), "; expected [", count, ",2]");
  for (const int64_t pad : pads) op.Require(pad >= 0, "a padding is ", pad, "; expected 0 or more");
  return pads;
}

Dims ReadPadsOfEachAxis(Op& op, const Value& x) {
  Dims guess;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t total = DimAt(op.Declared(), axis) - x.dim(axis);
    guess.insert(guess.end(), {total / 2, total - total / 2});
  }
  return ReadPads(op, 1, x.rank(), guess);
}

// ONNX lists all that go before, and then all that go after.
Value OnnxPads(Op& op, const Dims& pairs) {
  Dims pads(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) pads[i / 2 + i % 2 * pairs.size() / 2] = pairs[i];
  return op.Ints(pads);
}

void Pad(Op& op) {
  const Value x = op.Raw(0);
  const Value pads = OnnxPads(op, ReadPadsOfEachAxis(op, x));
  if (op.Has(2)) op.RequireOutputScale(2);
  const Value fill = op.Has(2) ? op.Reshape(op.Raw(2), {}) : op.Zero(x.dtype());
  op.Return(op.Emit("Pad", {x, pads, fill}));
}

// ONNX has no mode that repeats the edge in its mirror image.
void MirrorPad(Op& op) {
  Value x = op.Raw(0);
  const bool symmetric = op.Enum("mode", "REFLECT SYMMETRIC", 2) == 1;
  const Dims pads = ReadPadsOfEachAxis(op, x);
  for (int64_t i = 0; i < std::ssize(pads); ++i) {
    const int64_t most = std::max<int64_t>(x.dim(i / 2) - (symmetric ? 0 : 1), 0);
    op.Require(pads[i] <= most, "a padding is ", pads[i], "; expected at most ", most);
  }
  if (!symmetric) {
    return op.Return(op.Emit("Pad", {x, OnnxPads(op, pads)}, {{"mode", std::string("reflect")}}));
  }
  for (int64_t axis = 0; op.ok() && axis < x.rank(); ++axis) {
    const int64_t length = x.dim(axis);
    if (pads[2 * axis] + pads[2 * axis + 1] == 0) continue;
    op.Fail(CheckDims({pads[2 * axis] + length + pads[2 * axis + 1]}));
    Dims sources;
    for (int64_t i = -pads[2 * axis]; op.ok() && i < length + pads[2 * axis + 1]; ++i) {
      sources.push_back(i < 0 ? -1 - i : std::min(i, 2 * length - 1 - i));
    }
    x = op.Emit("Gather", {x, op.Ints(sources)}, {{"axis", axis}});
  }
  op.Return(x);
}

// The block of the two operators below, with a height and a width. Rank 3 has a width of 1.
Dims ReadBlock(Op& op, const Value& x) {
  if (!op.Require(x.rank() == 3 || x.rank() == 4, "the input has rank ", x.rank(),
                  "; expected 3 or 4")) {
    return {};
  }
  Dims block = op.Parameter(1, "block shape", x.rank() - 2);
  op.Require(std::ranges::min(block) > 0, "the block is ", ToString(block), "; expected 1 or more");
  op.Fail(CheckDims(block));
  block.resize(2, 1);
  return block;
}

// Pads for the spatial axes, as pads for all.
Dims ReadSpatialPads(Op& op, const Value& x) {
  Dims pads = ReadPads(op, 2, x.rank() - 2, {});
  pads.insert(pads.begin(), 2, 0);
  pads.insert(pads.end(), 2, 0);
  return pads;
}

Dims OfRank(int rank, Dims nhwc) {
  if (rank == 3) nhwc.erase(nhwc.begin() + 2);
  return nhwc;
}

void SpaceToBatch(Op& op) {
  const Dims block = ReadBlock(op, op.Raw(0));
  if (!op.ok()) return;
  const Value pads = OnnxPads(op, ReadSpatialPads(op, op.Raw(0)));
  const Value x = op.Emit("Pad", {op.Raw(0), pads, op.Zero(op.Raw(0).dtype())});
  const int64_t width = x.rank() == 4 ? x.dim(2) : 1;
  op.Require(x.dim(1) % block[0] == 0 && width % block[1] == 0, "the padded dims ",
             ToString(x.dims()), " do not divide into blocks of ", ToString(block));
  const int64_t h = x.dim(1) / block[0];
  const int64_t w = width / block[1];
  const Value blocks = op.Reshape(x, {x.dim(0), h, block[0], w, block[1], x.dim(-1)});
  op.Return(op.Reshape(op.Transpose(blocks, {2, 4, 0, 1, 3, 5}),
                       OfRank(x.rank(), {block[0] * block[1] * x.dim(0), h, w, x.dim(-1)})));
}

void BatchToSpace(Op& op) {
  const Value x = op.Raw(0);
  const Dims block = ReadBlock(op, x);
  if (!op.ok()) return;
  op.Require(x.dim(0) % (block[0] * block[1]) == 0, "a batch of ", x.dim(0),
             " does not divide into blocks of ", ToString(block));
  const int64_t n = x.dim(0) / (block[0] * block[1]);
  const int64_t h = x.dim(1);
  const int64_t w = x.rank() == 4 ? x.dim(2) : 1;
  const Value blocks = op.Reshape(x, {block[0], block[1], n, h, w, x.dim(-1)});
  const Value y = op.Reshape(op.Transpose(blocks, {2, 3, 0, 4, 1, 5}),
                             OfRank(x.rank(), {n, h * block[0], w * block[1], x.dim(-1)}));
  const Dims crops = ReadSpatialPads(op, x);
  Dims starts;
  Dims ends;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    starts.push_back(crops[2 * axis]);
    ends.push_back(y.dim(axis) - crops[2 * axis + 1]);
    op.Require(starts.back() <= ends.back(), "the crops exceed the dims ", ToString(y.dims()));
  }
  op.Return(op.Emit("Slice", {y, op.Ints(starts), op.Ints(ends)}));
}

void Tile(Op& op) {
  const Value x = op.Raw(0);
  Dims guess;
  for (int axis = 0; axis < x.rank(); ++axis) {
    guess.push_back(DimAt(op.Declared(), axis) / std::max<int64_t>(x.dim(axis), 1));
  }
  op.Return(op.Emit("Tile", {x, op.Ints(op.Parameter(1, "multiples", x.rank(), guess))}));
}

// ONNX would broadcast the shape too.
void BroadcastTo(Op& op) {
  const Dims dims = op.Parameter(1, "shape", -1, op.Declared());
  const Value y = op.Emit("Expand", {op.Raw(0), op.Ints(dims)});
  op.Require(y.dims() == dims, "dims ", ToString(op.Raw(0).dims()), " do not broadcast to ",
             ToString(dims));
  op.Return(y);
}

void Fill(Op& op) {
  const Value dims = op.Ints(op.Parameter(0, "shape", -1, op.Declared()));
  op.Return(op.Emit("Expand", {op.Reshape(op.Raw(1), {}), dims}));
}

void Range(Op& op) {
  const auto scalar = [&](int index, std::string_view what, int64_t guess) {
    return op.Reshape(op.Known(index, what, {guess}), {});
  };
  op.Return(op.Emit("Range", {scalar(0, "start", 0), scalar(1, "limit", DimAt(op.Declared(), 0)),
                              scalar(2, "step", 1)}));
}

void Shape(Op& op) { op.Return(op.Cast(op.Emit("Shape", {op.Raw(0)}), op.IndexType("out_type"))); }

void Rank(Op& op) {
  op.Return(op.Cast(op.Emit("Size", {op.Emit("Shape", {op.Raw(0)})}), DType::kInt32));
}

constexpr Mapping kMappings[] = {
    {"BATCH_TO_SPACE_ND", BatchToSpace, 3},
    {"BROADCAST_TO", BroadcastTo, 2},
    {"CONCATENATION", Concatenation, 1, kMaxOperands, "", "ConcatenationOptions"},
    {"EXPAND_DIMS", ExpandDims, 2},
    {"FILL", Fill, 2},
    {"MIRROR_PAD", MirrorPad, 2, 2, "", "MirrorPadOptions"},
    {"PACK", Pack, 1, kMaxOperands, "", "PackOptions"},
    {"PAD", Pad, 2, 3},
    {"PADV2", Pad, 2, 3},
    {"RANGE", Range, 3},
    {"RANK", Rank},
    {"RESHAPE", Reshape, 1, 2, "", "ReshapeOptions"},
    {"SHAPE", Shape, 1, 1, "", "ShapeOptions"},
    {"SPACE_TO_BATCH_ND", SpaceToBatch, 3},
    {"SPLIT", Split, 2, 2, "", "SplitOptions"},
    {"SPLIT_V", SplitV, 3, 3, "", "SplitVOptions"},
    {"SQUEEZE", Squeeze, 1, 1, "", "SqueezeOptions"},
    {"TILE", Tile, 2},
    {"TRANSPOSE", Transpose, 2},
    {"UNPACK", Unpack, 1, 1, "", "UnpackOptions"},
};

}  // namespace

absl::Span<const Mapping> MovementMappings() { return kMappings; }

}  // namespace opdiff::tflite
