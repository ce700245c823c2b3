#include "backends/highway/kernel.h"
#include "kernels/binary.h"
#include "kernels/cast.h"
#include "kernels/unary.h"

namespace opdiff {
namespace {

using kernels::Apply;
using kernels::Binary;
using kernels::Unary;

// Registers an operator with one output, which `compute` returns given its type.
RegisterKernel Row(const char* name,
                   std::function<Tensor(const Call&, const TensorType&)> compute) {
  return {kOnnxDomain, name,
          [compute = std::move(compute)](const Call& call, absl::Span<Tensor> outputs) {
            outputs[0] = compute(call, outputs[0].type());
            return absl::OkStatus();
          }};
}

RegisterKernel Row(const char* name, Binary function) {
  return Row(name, [=](const Call& call, const TensorType& y) {
    return Apply(function, call.Input(0), call.Input(1), y.dims);
  });
}

RegisterKernel Row(const char* name, Unary function) {
  return Row(name, [=](const Call& call, const TensorType&) {
    return Apply({function, call.Float("alpha"), call.Float("beta")}, call.Input(0));
  });
}

Tensor Relu(const Call& call, const TensorType& y) {
  if (IsFloat(y.dtype)) return Apply({Unary::kRelu}, call.Input(0));
  return Apply(Binary::kMax, call.Input(0), Tensor(y.dtype, {}), y.dims);
}

Tensor Clip(const Call& call, const TensorType& y) {
  Tensor x = call.Input(0);
  if (IsFloat(y.dtype)) {
    const double largest = FormatOf(y.dtype).max;
    return Apply({Unary::kClip, call.Float("min", -largest), call.Float("max", largest)}, x);
  }
  if (call.HasInput(1)) x = Apply(Binary::kMax, x, call.Input(1), y.dims);
  if (call.HasInput(2)) x = Apply(Binary::kMin, x, call.Input(2), y.dims);
  return x;
}

Tensor Cast(const Call& call, const TensorType& y) { return kernels::Cast(call.Input(0), y.dtype); }

const RegisterKernel kTable[] = {
    Row("Add", Binary::kAdd),
    Row("Cast", Cast),
    Row("Clip", Clip),
    Row("Div", Binary::kDiv),
    Row("Floor", Unary::kFloor),
    Row("HardSigmoid", Unary::kHardSigmoid),
    Row("LeakyRelu", Unary::kLeakyRelu),
    Row("Mul", Binary::kMul),
    Row("Relu", Relu),
    Row("Sigmoid", Unary::kSigmoid),
    Row("Tanh", Unary::kTanh),
};

}  // namespace
}  // namespace opdiff
