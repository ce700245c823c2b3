// TOSA's operators that move data.
#include <algorithm>
#include <utility>

#include "corpus/tosa/operators.h"

namespace opdiff::tosa {
namespace {

absl::StatusOr<Tensor> PadValue(const Operation& op) {
  if (op.input_count() == 3) {
    ABSL_RETURN_IF_ERROR(op.CheckType(2, {op.dtype()}));
    ABSL_RETURN_IF_ERROR(op.Suggest(2, 1, 1));
    ABSL_ASSIGN_OR_RETURN(const Tensor value, op.Known(2));
    if (value.size() == 1) return value.Reshaped({});
    return Invalid("'pad_const' has dims ", ToString(value.dims()), "; expected [1]");
  }
  if (op["pad_const"].present()) {
    return DecodeScalar(op["pad_const"], op.dtype(), /*is_float32=*/false);
  }
  const bool is_float = IsFloat(op.dtype());
  return DecodeScalar(op[is_float ? "pad_const_fp" : "pad_const_int"], op.dtype(), is_float);
}

}  // namespace

Spelled Concat(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, op.Axis());
  std::vector<std::string> parts;
  for (size_t i = 0; i < op.input_count(); ++i) parts.push_back(op.Input(i));
  return op.graph().Emit("Concat", std::move(parts), {{"axis", axis}});
}

// Versions give the length as a scalar or as a vector of one.
Spelled Dim(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, op.Axis());
  const std::string length =
      op.graph().Emit("Shape", {op.Input()}, {{"start", axis}, {"end", axis + 1}});
  return op.result().dims.empty() ? op.graph().Reshape(length, {}) : length;
}

// GATHER and SCATTER.
Spelled Gather(const Operation& op, const Row& row) {
  const bool scatters = op.input_count() == 3;
  ABSL_RETURN_IF_ERROR(op.CheckRank(0, 3));
  ABSL_RETURN_IF_ERROR(op.Suggest(1, 0, op.dims()[1] - 1, /*distinct=*/scatters));
  std::vector<std::string> inputs = {op.Input(0), op.Input(1)};
  if (scatters) inputs.push_back(op.Input(2));
  return op.EmitOwn(std::string(row.name), std::move(inputs));
}

Spelled Pad(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(const Dims padding, op.Ints({"padding", 1}, int64_t{2} * op.rank(), 0));
  ABSL_ASSIGN_OR_RETURN(Tensor value, PadValue(op));
  GraphBuilder& graph = op.graph();
  return graph.Emit("Pad",
                    {op.Input(), graph.Ints(OnnxPads(padding)), graph.Constant(std::move(value))});
}

// Before 1.0, one length may be -1, as in ONNX.
Spelled Reshape(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(const Dims dims,
                        op.Ints({"new_shape", 1}, std::ssize(op.result().dims), -1));
  return op.graph().Reshape(op.Input(), dims);
}

Spelled Resize(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(const std::string mode, op["mode"].String());
  if (mode != "NEAREST" && mode != "BILINEAR") {
    return Unsupported("mode ", mode.substr(0, 80), " is not supported");
  }
  ABSL_ASSIGN_OR_RETURN(const Dims scale, op.Ints({"scale", 1}, 4, 1));
  ABSL_ASSIGN_OR_RETURN(const Dims offset, op.Ints({"offset", 2}, 2, INT32_MIN));
  ABSL_ASSIGN_OR_RETURN(const Dims border, op.Ints({"border", 3}, 2, INT32_MIN));
  return op.EmitOwn("RESIZE", {op.Input()},
                    {{"mode", mode}, {"scale", scale}, {"offset", offset}, {"border", border}});
}

Spelled Reverse(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, op.Axis());
  GraphBuilder& graph = op.graph();
  return graph.Emit("Slice", {op.Input(), graph.Ints({-1}), graph.Ints({-op.dims()[axis] - 1}),
                              graph.Ints({axis}), graph.Ints({-1})});
}

Spelled Slice(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(const Dims starts, op.Ints({"start", 1}, op.rank(), 0));
  ABSL_ASSIGN_OR_RETURN(Dims ends, op.Ints({"size", 2}, op.rank(), 1));
  for (int axis = 0; axis < op.rank(); ++axis) {
    ends[axis] += starts[axis];
    if (ends[axis] <= op.dims()[axis]) continue;
    return Invalid("the slice ends at ", ends[axis], " on axis ", axis, "; expected at most ",
                   op.dims()[axis]);
  }
  return op.graph().Emit("Slice", {op.Input(), op.graph().Ints(starts), op.graph().Ints(ends)});
}

Spelled Tile(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(const Dims multiples, op.Ints({"multiples", 1}, op.rank(), 1));
  return op.graph().Emit("Tile", {op.Input(), op.graph().Ints(multiples)});
}

Spelled Transpose(const Operation& op, const Row&) {
  ABSL_ASSIGN_OR_RETURN(Dims perms, op.Ints({"perms", 1}, op.rank(), 0));
  return op.graph().Transpose(op.Input(), std::move(perms));
}

}  // namespace opdiff::tosa
