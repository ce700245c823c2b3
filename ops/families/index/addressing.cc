#include "ops/families/index/addressing.h"

#include <algorithm>
#include <set>

#include "absl/functional/function_ref.h"
#include "ops/families/index/index_range.h"
#include "ops/validate.h"

namespace opdiff {
namespace {

std::optional<int64_t> HintedRank(const Draw& draw) {
  const InputHint* hint = draw.Hint(1);
  return hint != nullptr && hint->dims ? std::optional(std::ssize(*hint->dims)) : std::nullopt;
}

std::optional<int64_t> HintedDim(const Draw& draw, int64_t axis) {
  return axis < HintedRank(draw).value_or(0) ? std::optional((*draw.Hint(1)->dims)[axis])
                                             : std::nullopt;
}

// Gives the indices as consecutive tuples, whose members index axes of the given `lengths`. Tuples
// collide if they are equal and have the same `group`.
void DrawIndices(Draw& draw, const Dims& dims, const Dims& lengths, bool distinct,
                 absl::FunctionRef<Dims(int64_t tuple)> group) {
  if (draw.failed() || !CheckDims(dims).ok()) return draw.Fail();
  const std::vector<DType> types = draw.schema().Input(1)->types.List();
  const InputHint* hint = draw.Hint(1);
  const bool hinted_narrow = hint != nullptr && hint->dtype == types.back();
  const int64_t narrow =
      draw.Choose(IntSet::Between(0, 1),
                  hint != nullptr ? std::optional<int64_t>(hinted_narrow) : std::nullopt);
  Tensor indices(narrow != 0 ? types.back() : types.front(), dims);

  const std::vector<int64_t> hinted = draw.HintedInts("indices").value_or(Dims{});
  const int64_t width = std::ssize(lengths);
  std::set<Dims> taken;
  for (int64_t first = 0; first < indices.size(); first += width) {
    for (int attempt = 0; attempt < 64; ++attempt) {
      Dims place = group(first / width);
      for (int64_t k = 0; k < width; ++k) {
        const int64_t i = first + k;
        const IndexRange range = OnnxRange(draw.opset(), lengths[k]);
        const int64_t index =
            draw.Choose(IntSet::Between(range.lowest, range.length - 1),
                        i < std::ssize(hinted) ? std::optional(hinted[i]) : std::nullopt, attempt);
        indices.SetInt(i, index);
        place.push_back(range.FromFront(index));
      }
      if (!distinct || taken.insert(place).second || first < std::ssize(hinted)) break;
    }
  }
  draw.SetInput(1, indices, /*constant=*/0.6);
}

// By element

// An index is outside if its distance from either end is negative. The loop is vectorised.
template <typename T>
bool AllInside(const Tensor& indices, IndexRange range) {
  uint64_t signs = 0;
  for (const T index : indices.Elements<T>()) {
    signs |= (static_cast<uint64_t>(index) - range.lowest) |
             (range.length - 1 - static_cast<uint64_t>(index));
  }
  return signs >> 63 == 0;
}

absl::StatusOr<Dims> CheckElements(const Call& call) {
  const Tensor& data = call.Input(0);
  const Tensor& indices = call.Input(1);
  if (data.rank() == 0) return Invalid("data is a scalar; expected rank 1 or more");
  ABSL_RETURN_IF_ERROR(CheckRank(call, "indices", data.rank()));
  ABSL_ASSIGN_OR_RETURN(const int axis, CheckAxis(call.Int("axis"), data.rank()));
  for (int other = 0; other < data.rank(); ++other) {
    if (other != axis && indices.dim(other) > data.dim(other)) {
      return Invalid("indices has length ", indices.dim(other), " on axis ", other,
                     "; expected at most ", data.dim(other), " like data");
    }
  }
  const IndexRange range = OnnxRange(call.opset(), data.dim(axis));
  const bool inside = indices.dtype() == DType::kInt64 ? AllInside<int64_t>(indices, range)
                                                       : AllInside<int32_t>(indices, range);
  for (int64_t i = 0; !inside && i < indices.size(); ++i)
    ABSL_RETURN_IF_ERROR(CheckIndex(call, i, range));
  return indices.dims();
}

std::vector<int64_t> ElementPositions(const Call& call) {
  const Tensor& data = call.Input(0);
  const Tensor& indices = call.Control(1);
  const int axis = *CheckAxis(call.Int("axis"), data.rank());
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < indices.size(); ++i) {
    Dims at = Coordinates(indices.dims(), i);
    at[axis] = OnnxRange(call.opset(), data.dim(axis)).FromFront(indices.Int(i));
    positions.push_back(FlatIndex(data.dims(), at));
  }
  return positions;
}

Dims DrawElements(Draw& draw, const Tensor& data, bool distinct) {
  const int64_t given = draw.Int("axis", IntSet::Between(-data.rank(), data.rank() - 1));
  const int64_t axis = given < 0 ? given + data.rank() : given;
  const int64_t length = data.dim(axis);
  std::vector<IntSet> sets;
  for (const int64_t dim : data.dims()) {
    sets.push_back(IntSet::Between(0, dim).Typically(dim, dim).Or({dim, (dim + 1) / 2}));
  }
  sets[axis] = length == 0 ? IntSet(0)
                           : IntSet::Length()
                                 .Typically(1, distinct ? length : length + 2)
                                 .Or({0, 1, 1, 1, length, length, length, length});
  if (!distinct) {
    return draw
        .Input(1, {ShapeSet::Of(sets), OnnxRange(draw.opset(), length).Values(), kOrdinaryTypes,
                   /*constant=*/0.6})
        .dims();
  }
  Dims dims;
  for (const IntSet& set : sets) dims.push_back(draw.Choose(set, HintedDim(draw, dims.size()), 1));
  DrawIndices(draw, dims, {length}, distinct, [&](int64_t i) {
    Dims at = Coordinates(dims, i);
    at[axis] = 0;
    return at;
  });
  return dims;
}

// By tuple

Dims SelectedByTuples(const Dims& data, const Dims& indices, int64_t batch_dims) {
  Dims dims(indices.begin(), indices.end() - 1);
  dims.insert(dims.end(), data.begin() + batch_dims + indices.back(), data.end());
  return dims;
}

absl::StatusOr<Dims> CheckTuples(const Call& call) {
  const Tensor& data = call.Input(0);
  const Tensor& indices = call.Input(1);
  const int rank = std::min(data.rank(), indices.rank());
  if (rank == 0) {
    return Invalid(data.rank() == 0 ? "data" : "indices", " is a scalar; expected rank 1 or more");
  }
  const int64_t batch_dims = call.Int("batch_dims");
  if (batch_dims < 0 || batch_dims >= rank) {
    return Invalid("batch_dims is ", batch_dims, "; expected 0 to ", rank - 1);
  }
  for (int axis = 0; axis < batch_dims; ++axis) {
    if (indices.dim(axis) != data.dim(axis)) {
      return Invalid("indices has length ", indices.dim(axis), " on batch axis ", axis,
                     "; expected ", data.dim(axis), " like data");
    }
  }
  // Only GatherND rules out the empty tuple, which addresses all of the data.
  const int64_t shortest = call.input_count() == 2 ? 1 : 0;
  const int64_t width = indices.dims().back();
  if (width < shortest || width > data.rank() - batch_dims) {
    return Invalid("indices has tuples of length ", width, "; expected ", shortest, " to ",
                   data.rank() - batch_dims);
  }
  for (int64_t i = 0; i < indices.size(); ++i) {
    ABSL_RETURN_IF_ERROR(
        CheckIndex(call, i, OnnxRange(call.opset(), data.dim(batch_dims + i % width))));
  }
  return SelectedByTuples(data.dims(), indices.dims(), batch_dims);
}

std::vector<int64_t> TuplePositions(const Call& call) {
  const Tensor& data = call.Input(0);
  const Tensor& indices = call.Control(1);
  const int64_t batch_dims = call.Int("batch_dims");
  const int64_t width = indices.dims().back();
  const Dims dims = SelectedByTuples(data.dims(), indices.dims(), batch_dims);
  const int64_t slice = ElementCount(absl::MakeSpan(dims).subspan(indices.rank() - 1));
  std::vector<int64_t> positions(ElementCount(dims));
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    const Dims selected = Coordinates(dims, i);
    Dims at(selected.begin(), selected.begin() + batch_dims);
    for (int64_t k = 0; k < width; ++k) {
      const IndexRange range = OnnxRange(call.opset(), data.dim(batch_dims + k));
      at.push_back(range.FromFront(indices.Int(i / slice * width + k)));
    }
    at.insert(at.end(), selected.begin() + indices.rank() - 1, selected.end());
    positions[i] = FlatIndex(data.dims(), at);
  }
  return positions;
}

Dims DrawTuples(Draw& draw, const Tensor& data, bool distinct) {
  const int64_t batch_dims = draw.Int("batch_dims", IntSet::Between(0, data.rank() - 1).Or({0}));
  const std::optional<int64_t> hinted_rank = HintedRank(draw);
  const int64_t width = draw.Choose(
      IntSet::Between(1, data.rank() - batch_dims),
      hinted_rank > 0 ? HintedDim(draw, *hinted_rank - 1) : std::nullopt, /*plainest=*/1);
  Dims dims(data.dims().begin(), data.dims().begin() + batch_dims);
  const Dims lengths(data.dims().begin() + batch_dims, data.dims().begin() + batch_dims + width);
  const int64_t slices = ElementCount(lengths);

  // An empty axis takes only empty indices.
  const int64_t rank = draw.Choose(IntSet::Between(batch_dims + (slices == 0 ? 2 : 1), kMaxRank)
                                       .Typically(batch_dims + 1, batch_dims + 3)
                                       .Or({batch_dims + 2}),
                                   hinted_rank);
  int64_t room = distinct ? slices : 20;
  while (std::ssize(dims) < rank - 1) {
    const IntSet counts = IntSet::Length().Typically(1, std::min<int64_t>(room, 17));
    const IntSet set = slices == 0 ? IntSet(0) : counts.Or({0, 1, 1, 1, 1, 1, 1, 1});
    dims.push_back(draw.Choose(set, HintedDim(draw, std::ssize(dims)), /*plainest=*/1));
    room /= std::max<int64_t>(dims.back(), 1);
  }
  dims.push_back(width);
  DrawIndices(draw, dims, lengths, distinct, [](int64_t) { return Dims{}; });
  return SelectedByTuples(data.dims(), dims, batch_dims);
}

}  // namespace

const Addressing kByElement = {CheckElements, ElementPositions, DrawElements};
const Addressing kByTuple = {CheckTuples, TuplePositions, DrawTuples};

}  // namespace opdiff
