// ONNX Gather and TOSA GATHER: slices of a tensor, chosen by a tensor of indices.
#include <algorithm>

#include "absl/algorithm/container.h"
#include "ops/draw/draw.h"
#include "ops/families/index/index_range.h"
#include "ops/families/tosa/common.h"
#include "ops/lowering.h"
#include "ops/operator.h"
#include "ops/validate.h"

namespace opdiff {
namespace {

absl::Status CheckIndices(const Call& call, IndexRange range) {
  // One vector loop clears the usual kind. Its comparison wraps, and so tests both ends.
  if (call.Input(1).dtype() == DType::kInt32) {
    const auto span = static_cast<uint32_t>(range.length - range.lowest);
    uint32_t outside = 0;
    for (const uint32_t index : call.Input(1).Elements<uint32_t>()) {
      outside |= index - static_cast<uint32_t>(range.lowest) >= span ? 1 : 0;
    }
    if (outside == 0) return absl::OkStatus();
  }
  for (int64_t i = 0; i < call.Input(1).size(); ++i) {
    ABSL_RETURN_IF_ERROR(CheckIndex(call, i, range));
  }
  return absl::OkStatus();
}

// With the data as [outer, length, inner] and the result as [outer, count, inner], block `o` reads
// its `count` indices from position `o × stride`. An index that is itself open, as after a tie in
// ArgMax, allows each slice that it may select.
absl::Status Take(const Call& call, const Operands& io, int axis, IndexRange range, int64_t count,
                  int64_t stride) {
  const Bounded& data = io.in(0);
  const int64_t inner = ElementCount(absl::MakeSpan(data.dims()).subspan(axis + 1));
  const std::vector<Integer> indices = io.in(1).All<Integer>();
  double choices = 1;
  for (const Integer& index : indices) {
    if (!range.Contains(index.lo) || !range.Contains(index.hi)) {
      return Undefined("a correct backend may compute an index outside ", range.lowest, " to ",
                       range.length - 1);
    }
    choices = std::max(choices, static_cast<double>(index.hi - index.lo + 1));
  }
  ABSL_RETURN_IF_ERROR(call.CheckWork(choices * io.out().size()));
  if ((choices - 1) * static_cast<double>(io.out().size()) > kMaxBoundedWork) {
    return TooLarge("so many indices are too open for worst-case bounds");
  }
  for (int64_t i = 0; i < io.out().size(); ++i) {
    const int64_t block = i / inner / count;
    const Integer& index = indices[block * stride + i / inner % count];
    const auto source = [&](Int128 k) {
      return (block * range.length + range.FromFront(k)) * inner + i % inner;
    };
    io.out().Copy(i, data, source(index.value));
    for (Int128 k = index.lo; k <= index.hi && !index.point(); ++k) {
      io.out().Allow(i, data, source(k));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorTypes> InferGather(const Call& call) {
  const Tensor& data = call.Input(0);
  if (data.rank() == 0) return Invalid("data is a scalar; expected rank 1 or more");
  ABSL_ASSIGN_OR_RETURN(const int axis, CheckAxis(call.Int("axis"), data.rank()));
  ABSL_RETURN_IF_ERROR(CheckIndices(call, OnnxRange(call.opset(), data.dim(axis))));
  Dims dims = data.dims();
  const Dims& index_dims = call.Input(1).dims();
  dims.insert(dims.erase(dims.begin() + axis), index_dims.begin(), index_dims.end());
  return TensorTypes{{data.dtype(), dims}};
}

absl::Status Gather(const Call& call, const Operands& io) {
  ABSL_ASSIGN_OR_RETURN(const int axis, CheckAxis(call.Int("axis"), io.in(0).rank()));
  return Take(call, io, axis, OnnxRange(call.opset(), io.in(0).dim(axis)), io.in(1).size(),
              /*stride=*/0);
}

void GenerateGather(Draw& draw) {
  const Tensor data = draw.Input(0, {ShapeSet::Ranks(1)});
  const int64_t axis = draw.Int("axis", IntSet::Between(-data.rank(), data.rank() - 1));
  const int64_t length = data.dim(axis < 0 ? axis + data.rank() : axis);
  // An empty axis takes only empty indices.
  const ShapeSet shape = {
      IntSet::Between(length == 0 ? 1 : 0, kMaxRank + 1 - data.rank()).Typically(0, 3).Or({1}),
      [&](int rank, const Dims& before) {
        if (length == 0 && std::ssize(before) == rank - 1 && !absl::c_linear_search(before, 0)) {
          return IntSet(0);
        }
        return rank == 1 && data.size() <= 16 * length ? IntSet::Length()
                                                       : IntSet::Length().Typically(1, 4);
      }};
  draw.Input(1,
             {shape, OnnxRange(draw.opset(), length).Values(), kOrdinaryTypes, /*constant=*/0.6});
}

const RegisterOperator kGather({
    .name = "Gather",
    .family = "index",
    .role = NumericRole::kMoves,
    .quantities = {"axis"},
    .infer = InferGather,
    .reference = Gather,
    .generate = GenerateGather,
});

absl::StatusOr<TensorTypes> InferTosaGather(const Call& call) {
  ABSL_RETURN_IF_ERROR(CheckRank(call, "values", 3));
  ABSL_RETURN_IF_ERROR(CheckRank(call, "indices", 2));
  const Tensor& values = call.Input(0);
  const Tensor& indices = call.Input(1);
  if (values.size() == 0 || indices.size() == 0 || values.dim(0) != indices.dim(0)) {
    return Invalid("values has dims ", ToString(values.dims()), " and indices ",
                   ToString(indices.dims()), "; expected [N,K,C] and [N,W], each at least 1");
  }
  ABSL_RETURN_IF_ERROR(CheckIndices(call, {0, values.dim(1)}));
  return TensorTypes{{values.dtype(), {values.dim(0), indices.dim(1), values.dim(2)}}};
}

absl::Status TosaGather(const Call& call, const Operands& io) {
  const int64_t count = io.in(1).dim(1);
  return Take(call, io, /*axis=*/1, {0, io.in(0).dim(1)}, count, /*stride=*/count);
}

void GenerateTosaGather(Draw& draw) {
  const Tensor values = draw.Input(0, {ShapeSet::Ranks(3, 3, /*min_dim=*/1)});
  draw.Input(1, {ShapeSet::Of({values.dim(0), IntSet::Length(1)}),
                 IndexRange{0, values.dim(1)}.Values(), kOrdinaryTypes, /*constant=*/0.6});
}

// Lays the batches end to end, and moves each batch's indices to where it starts.
absl::Status LowerTosaGather(const Call& call, Lowering& onnx) {
  const Tensor& values = call.Input(0);
  if (values.dtype() == DType::kBFloat16 && onnx.opset() < 13) {
    return Unsupported("the lowering needs opset 13 for bfloat16");
  }
  Tensor starts(DType::kInt32, {values.dim(0), 1});
  for (int64_t n = 0; n < starts.size(); ++n) starts.SetInt(n, n * values.dim(1));
  const std::string rows =
      onnx.Emit("Reshape",
                {call.node().inputs[0], onnx.Ints({values.dim(0) * values.dim(1), values.dim(2)})});
  const std::string indices = onnx.Emit("Add", {call.node().inputs[1], onnx.Constant(starts)});
  onnx.Return(onnx.Emit("Gather", {rows, indices}));
  return absl::OkStatus();
}

const RegisterOperator kTosaGather({
    .domain = kTosaDomain,
    .name = "GATHER",
    .family = "index",
    .role = NumericRole::kMoves,
    .schemas = {{.inputs = {{"values", tosa::kNumbers, "T"}, {"indices", {DType::kInt32}}},
                 .outputs = {{"output", tosa::kNumbers, "T"}}}},
    .infer = InferTosaGather,
    .reference = TosaGather,
    .generate = GenerateTosaGather,
    .lower = LowerTosaGather,
});

}  // namespace
}  // namespace opdiff
