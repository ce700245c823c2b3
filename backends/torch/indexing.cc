// Operators that read, write or return indices.
#include "backends/torch/mapping.h"

namespace opdiff::aten {
namespace {

Value AsInt64(const Tensor& x) { return Op("to.dtype", {x, DType::kInt64}); }

// For the operators of ATen that count only from the front.
Value NonNegative(const Tensor& indices, int64_t length) {
  const Value index = AsInt64(indices);
  return Op("where.self", {Op("lt.Scalar", {index, 0}), Op("add.Scalar", {index, length}), index});
}

int64_t AxisOf(const Call& call) { return FromFront(call.Int("axis"), call.Input(0).rank()); }

Results Gather(const Call& call) {
  OptionalValues indices(AxisOf(call));
  indices.emplace_back(call.Input(1));
  return Op("index.Tensor", {call.Input(0), indices});
}

Results GatherElements(const Call& call) {
  const Tensor& x = call.Input(0);
  const int64_t axis = AxisOf(call);
  return Op("gather", {x, axis, NonNegative(call.Input(1), x.dim(axis))});
}

// One index tensor for each of the leading axes of the data that the node addresses.
OptionalValues IndexTuples(const Call& call) {
  const Tensor& tuples = call.Input(1);
  if (tuples.dims().back() == 0) return {Value(Unsupported("ATen needs an index on some axis"))};
  OptionalValues indices;
  for (int64_t axis = 0; axis < call.Int("batch_dims"); ++axis) {
    Dims dims(tuples.rank() - 1, 1);
    dims[axis] = tuples.dim(axis);
    indices.emplace_back(Op("reshape", {Op("arange", {tuples.dim(axis)}), dims}));
  }
  for (const Value& index : OpAll("unbind.int", {tuples, -1})) indices.emplace_back(index);
  return indices;
}

Results GatherND(const Call& call) {
  return Op("index.Tensor", {call.Input(0), IndexTuples(call)});
}

Results ScatterElements(const Call& call) {
  const Tensor& x = call.Input(0);
  const int64_t axis = AxisOf(call);
  const Value index = NonNegative(call.Input(1), x.dim(axis));
  const std::string reduction = call.String("reduction", "none");
  if (reduction == "none") return Op("scatter.src", {x, axis, index, call.Input(2)});
  const std::string reduce = reduction == "add"   ? "sum"
                             : reduction == "mul" ? "prod"
                             : reduction == "max" ? "amax"
                                                  : "amin";
  return Op("scatter_reduce.two", {x, axis, index, call.Input(2), reduce});
}

Results ScatterND(const Call& call) {
  const std::string reduction = call.String("reduction", "none");
  if (reduction != "none" && reduction != "add") {
    return Unsupported("ATen's index_put has no reduction ", reduction);
  }
  return Op("index_put", {call.Input(0), IndexTuples(call), call.Input(2), reduction == "add"});
}

Results OneHot(const Call& call) {
  const auto depth = static_cast<int64_t>(call.Input(1).Float(0));
  if (depth < 1) return Unsupported("ATen's one_hot needs a class");
  const Value index =
      call.opset() < 11 ? AsInt64(call.Input(0)) : NonNegative(call.Input(0), depth);
  const Value hot = Op("movedim.int", {Op("one_hot", {index, depth}), -1, call.Int("axis")});
  return Op("index.Tensor", {call.Input(2), OptionalValues{hot}});
}

// ONNX puts equal elements in their own order, which only ATen's stable sort promises.
Results TopK(const Call& call) {
  const Value x = call.Input(0);
  const int64_t k = call.HasInput(1) ? call.Input(1).Ints()[0] : call.Int("k");
  const int64_t axis = call.Int("axis");
  const bool largest = call.Int("largest", 1) != 0;
  const Value order = OpAll("sort.stable", {x, true, axis, largest}).back();
  return Values{Op("topk", {x, k, axis, largest}), Op("narrow", {order, axis, 0, k})};
}

Results NonZero(const Call& call) { return Op("t", {Op("nonzero", {call.Input(0)})}); }

const RegisterMappings kMappings = {
    {"Gather", Gather},       {"GatherElements", GatherElements},
    {"GatherND", GatherND},   {"ScatterElements", ScatterElements},
    {"ScatterND", ScatterND}, {"OneHot", OneHot},
    {"TopK", TopK},           {"NonZero", NonZero},
};

}  // namespace
}  // namespace opdiff::aten
