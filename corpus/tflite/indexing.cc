// Builtins that slice, gather and scatter. Unlike ONNX's, their indices are never negative.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "corpus/tflite/op.h"

namespace opdiff::tflite {
namespace {

// A size of -1 takes the rest.
void Slice(Op& op) {
  const Value x = op.Raw(0);
  const Dims starts = op.Parameter(1, "begin", x.rank(), Dims(x.rank()));
  const Dims sizes = op.Parameter(2, "size", x.rank(), op.Declared());
  Dims ends;
  for (int axis = 0; axis < x.rank(); ++axis) {
    ends.push_back(sizes[axis] == -1 ? x.dim(axis) : starts[axis] + sizes[axis]);
    op.Require(starts[axis] >= 0 && starts[axis] <= ends[axis] && ends[axis] <= x.dim(axis),
               "begin ", ToString(starts), " and size ", ToString(sizes), " do not fit dims ",
               ToString(x.dims()));
  }
  op.Return(x.rank() == 0 ? x : op.Emit("Slice", {x, op.Ints(starts), op.Ints(ends)}));
}

// The operands of ONNX's Slice, for one axis after another.
struct Cuts {
  Dims starts;
  Dims ends;
  Dims steps;

  int64_t next_axis() const { return std::ssize(starts); }

  void Add(int64_t start, int64_t count, int64_t step) {
    const int64_t last = start + (count - 1) * step;
    starts.push_back(count == 0 ? 0 : start);
    steps.push_back(count <= 1 ? 1 : step);
    ends.push_back(count == 0 ? 0 : steps.back() > 0 ? last + 1 : last > 0 ? last - 1 : INT32_MIN);
  }

  Value Apply(Op& op, const Value& x) const {
    if (starts.empty()) return x;
    return op.Emit("Slice",
                   {x, op.Ints(starts), op.Ints(ends), op.Ints(Iota(next_axis())), op.Ints(steps)});
  }
};

// NumPy's indexing. Bit `i` of each mask describes entry `i`.
void StridedSlice(Op& op) {
  const Value x = op.Raw(0);
  const int64_t entries = op.Raw(1).tensor.size();
  if (!op.Require(entries <= 32, "begin has ", entries, " values; expected at most 32")) return;
  const Dims begin = op.Parameter(1, "begin", entries, Dims(entries));
  const Dims end = op.Parameter(2, "end", entries, op.Declared());
  const Dims strides = op.Parameter(3, "strides", entries, Dims(entries, 1));
  const auto mask = [&](std::string_view name) {
    return static_cast<uint64_t>(op.Int(name)) & ((uint64_t{1} << entries) - 1);
  };
  const uint64_t open_begin = mask("begin_mask");
  const uint64_t open_end = mask("end_mask");
  const uint64_t ellipsis = mask("ellipsis_mask");
  const uint64_t added = mask("new_axis_mask") & ~ellipsis;
  const uint64_t shrunk = mask("shrink_axis_mask");
  const bool offset = op.Flag("offset");
  const int64_t unnamed = x.rank() - (entries - std::popcount(ellipsis | added));
  op.Require(std::popcount(ellipsis) <= 1, "ellipsis_mask has more than one bit");
  op.Require(unnamed >= 0, "it slices ", x.rank() - unnamed, " axes of ", ToString(x.dims()));

  Cuts cuts;
  Dims dims;
  const auto keep_unnamed = [&] {
    for (int64_t i = 0; i < unnamed; ++i) {
      dims.push_back(x.dim(cuts.next_axis()));
      cuts.Add(0, dims.back(), 1);
    }
  };
  for (int64_t i = 0; i < entries && op.ok(); ++i) {
    const auto has = [&](uint64_t bits) { return (bits >> i & 1) != 0; };
    if (has(ellipsis)) keep_unnamed();
    if (has(added)) dims.push_back(1);
    if (has(ellipsis | added)) continue;
    const int64_t length = x.dim(cuts.next_axis());
    const int64_t step = strides[i];
    if (!op.Require(step != 0, "a stride is 0")) return;
    const int64_t lowest = step > 0 ? 0 : -1;
    const auto place = [&](int64_t at) {
      return std::clamp(at < 0 ? at + length : at, lowest, lowest + length);
    };
    const int64_t start = !has(open_begin) ? place(begin[i]) : step > 0 ? 0 : length - 1;
    if (has(shrunk)) {
      op.Require(step > 0 && start < length && (has(open_begin) || begin[i] >= -length), "index ",
                 begin[i], " with stride ", step, " takes no element of ", length);
      cuts.Add(start, 1, 1);
      continue;
    }
    const int64_t limit = step > 0 ? length : -1;
    const int64_t stop = has(open_end) ? limit : place(end[i] + (offset ? start : 0));
    const int64_t distance = std::max<int64_t>(step > 0 ? stop - start : start - stop, 0);
    dims.push_back((distance + std::abs(step) - 1) / std::abs(step));
    cuts.Add(start, dims.back(), step);
  }
  if (ellipsis == 0) keep_unnamed();
  op.Return(op.Reshape(cuts.Apply(op, x), dims));
}

void Reverse(Op& op) {
  const Value x = op.Raw(0);
  Dims steps(kMaxRank, 1);
  const Dims guess = Iota(std::min<int64_t>(op.Raw(1).tensor.size(), x.rank()));
  for (const int64_t number : op.Parameter(1, "axes", -1, guess)) {
    int64_t& step = steps[op.Axis(number, x.rank())];
    op.Require(step == 1, "axis ", number, " is repeated");
    step = -1;
  }
  Cuts cuts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    cuts.Add(steps[axis] > 0 ? 0 : x.dim(axis) - 1, x.dim(axis), steps[axis]);
  }
  op.Return(cuts.Apply(op, x));
}

// Exchanges the axes from `first` to before `middle` with those from there to before `last`.
Value Exchange(Op& op, const Value& x, int64_t first, int64_t middle, int64_t last) {
  if (!op.ok() || first == middle || middle == last) return x;
  Dims perm = Iota(x.rank());
  std::rotate(perm.begin() + first, perm.begin() + middle, perm.begin() + last);
  return op.Transpose(x, perm);
}

// Only GatherND has batches, and it indexes the axis that follows them.
void Gather(Op& op) {
  const Value x = op.Raw(0);
  const int64_t axis = op.Axis(op.Int("axis"), x.rank());
  const Value indices = op.Indices(1, {x.dim(axis)});
  int64_t batch = op.Int("batch_dims");
  if (batch < 0) batch += indices.rank();
  const int64_t most = std::min<int64_t>(axis, indices.rank());
  op.Require(batch >= 0 && batch <= most, "batch_dims is ", batch, "; expected 0 to ", most);
  if (batch == 0) return op.Return(op.Emit("Gather", {x, indices}, {{"axis", axis}}));
  const Value y = op.Emit(
      "GatherND",
      {Exchange(op, x, batch, axis, axis + 1), op.Emit("Unsqueeze", {indices, op.Ints({-1})})},
      {{"batch_dims", batch}});
  op.Return(Exchange(op, y, batch, indices.rank(), indices.rank() + axis - batch));
}

void EmbeddingLookup(Op& op) {
  const Value table = op.Raw(1);
  if (!IsFloat(table.dtype()) && IsFloat(op.Output().type.dtype)) {
    op.Fail(Unsupported("hybrid quantization is not supported"));
  }
  op.Return(op.Emit("Gather", {table, op.Indices(0, {table.dim(0)})}));
}

// Indices whose last axis holds leading coordinates of `dims`.
Value Tuples(Op& op, int index, Dims dims) {
  dims.resize(std::min(std::ssize(dims), op.Raw(index).dim(-1)));
  return op.Indices(index, dims);
}

void GatherNd(Op& op) {
  op.Return(op.Emit("GatherND", {op.Raw(0), Tuples(op, 1, op.Raw(0).dims())}));
}

// Updates of one element add up.
void ScatterNd(Op& op) {
  const Value updates = op.Raw(1);
  const Dims dims = op.Parameter(2, "shape", -1, op.Declared());
  const Value zeros = op.Emit("Expand", {op.Scalar(updates.dtype(), 0), op.Ints(dims)});
  op.Return(op.Emit("ScatterND", {zeros, Tuples(op, 0, dims), updates},
                    {{"reduction", std::string("add")}}));
}

// A negative index names no class, where ONNX's OneHot counts from the back.
void OneHot(Op& op) {
  const Value indices = op.Raw(0);
  const int64_t axis = op.Axis(op.Int("axis"), indices.rank() + 1);
  const int64_t depth = op.Parameter(1, "depth", 1, {DimAt(op.Declared(), axis)})[0];
  op.Require(depth >= 0, "the depth is ", depth, "; expected 0 or more");
  op.Require(!IsFloat(indices.dtype()), "the indices are ", Name(indices.dtype()));
  const Slot& slot = op.Input(0);
  if (slot.is_input && !slot.given && !indices.known && depth > 0) op.Indices(0, {depth});
  const auto scalar = [&](int64_t value) {
    return op.Scalar(indices.dtype(), static_cast<double>(value));
  };
  Dims dims(indices.rank() + 1 - axis, 1);
  dims[0] = depth;
  const Value classes = op.Reshape(op.Emit("Range", {scalar(0), scalar(depth), scalar(1)}), dims);
  const Value hit = op.Emit("Equal", {op.Emit("Unsqueeze", {indices, op.Ints({axis})}), classes});
  op.Return(op.Emit("Where", {hit, op.Reshape(op.Raw(2), {}), op.Reshape(op.Raw(3), {})}));
}

constexpr Mapping kMappings[] = {
    {"EMBEDDING_LOOKUP", EmbeddingLookup, 2},
    {"GATHER", Gather, 2, 2, "", "GatherOptions"},
    {"GATHER_ND", GatherNd, 2},
    {"ONE_HOT", OneHot, 4, 4, "", "OneHotOptions"},
    {"REVERSE_V2", Reverse, 2},
    {"SCATTER_ND", ScatterNd, 3},
    {"SLICE", Slice, 3},
    {"STRIDED_SLICE", StridedSlice, 4, 4, "", "StridedSliceOptions"},
};

}  // namespace

absl::Span<const Mapping> IndexingMappings() { return kMappings; }

}  // namespace opdiff::tflite
