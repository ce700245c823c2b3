// Reductions and scans.
#include <algorithm>
#include <numeric>

#include "backends/torch/mapping.h"

namespace opdiff::aten {
namespace {

struct Reduction {
  Value x;
  // Not empty, and the last one first.
  Dims axes;
  bool keep;
  // ATen would widen sums and products of integers.
  DType dtype;
};

Mapping Reduce(std::function<Value(const Reduction&)> reduce) {
  return [reduce = std::move(reduce)](const Call& call) {
    const Tensor& x = call.Input(0);
    Dims axes = call.Ints("axes");
    if (axes.empty() && call.Int("noop_with_empty_axes") == 0) {
      axes.resize(x.rank());
      std::iota(axes.begin(), axes.end(), 0);
    }
    // To ATen no axes mean all of them, so a reduction over none is one over a new axis.
    if (axes.empty()) return reduce({Op("unsqueeze", {x, 0}), {0}, false, x.dtype()});
    for (int64_t& axis : axes) axis = FromFront(axis, x.rank());
    std::ranges::sort(axes, std::greater());
    axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
    return reduce({x, axes, call.Int("keepdims") != 0, x.dtype()});
  };
}

Mapping ReduceBy(std::string name) {
  return Reduce(
      [name = std::move(name)](const Reduction& r) { return Op(name, {r.x, r.axes, r.keep}); });
}

Value SumOf(const Value& terms, const Reduction& r) {
  return Op("sum.dim_IntList", {terms, r.axes, r.keep, r.dtype});
}

Value Sum(const Reduction& r) { return SumOf(r.x, r); }
Value SumSquare(const Reduction& r) { return SumOf(Op("square", {r.x}), r); }
Value LogSum(const Reduction& r) { return Op("log", {Sum(r)}); }
Value L2(const Reduction& r) { return Op("linalg_vector_norm", {r.x, 2, r.axes, r.keep}); }

Value L1(const Reduction& r) {
  if (!IsFloat(r.dtype)) return SumOf(Op("abs", {r.x}), r);
  return Op("linalg_vector_norm", {r.x, 1, r.axes, r.keep});
}

Value Prod(const Reduction& r) {
  Value y = r.x;
  for (const int64_t axis : r.axes) y = Op("prod.dim_int", {y, axis, r.keep, r.dtype});
  return y;
}

Mapping ArgExtreme(std::string name) {
  return [name = std::move(name)](const Call& call) {
    const Tensor& x = call.Input(0);
    const int64_t axis = FromFront(call.Int("axis"), x.rank());
    const bool keep = call.Int("keepdims") != 0;
    if (call.Int("select_last_index") == 0) return Op(name, {x, axis, keep});
    const Value from_end = Op(name, {Op("flip", {x, Dims{axis}}), axis, keep});
    return Op("rsub.Scalar", {from_end, x.dim(axis) - 1});
  };
}

Results CumSum(const Call& call) {
  const Tensor& x = call.Input(0);
  const int64_t axis = FromFront(call.Int("axis"), x.rank());
  const auto orient = [&](const Value& value) {
    return call.Int("reverse") != 0 ? Op("flip", {value, Dims{axis}}) : value;
  };
  Value y = Op("cumsum", {orient(x), axis, x.dtype()});
  if (call.Int("exclusive") != 0 && x.size() > 0) {
    Dims shift(2 * (x.rank() - 1 - axis), 0);
    shift.insert(shift.end(), {1, -1});
    y = Op("constant_pad_nd", {y, shift});
  }
  return orient(y);
}

const RegisterMappings kMappings = {
    {"ReduceSum", Reduce(Sum)},
    {"ReduceMean", FloatsOnly(ReduceBy("mean.dim"))},
    {"ReduceProd", Reduce(Prod)},
    {"ReduceMin", ReduceBy("amin")},
    {"ReduceMax", ReduceBy("amax")},
    {"ReduceL1", Reduce(L1)},
    {"ReduceL2", FloatsOnly(Reduce(L2))},
    {"ReduceSumSquare", Reduce(SumSquare)},
    {"ReduceLogSum", FloatsOnly(Reduce(LogSum))},
    {"ReduceLogSumExp", FloatsOnly(ReduceBy("logsumexp"))},
    {"ArgMax", ArgExtreme("argmax")},
    {"ArgMin", ArgExtreme("argmin")},
    {"CumSum", CumSum},
};

}  // namespace
}  // namespace opdiff::aten
