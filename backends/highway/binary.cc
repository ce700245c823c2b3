// Arithmetic and logic on broadcast operands.
#include "kernels/binary.h"

#include "backends/highway/kernel.h"
#include "kernels/arithmetic.h"
#include "kernels/convert.h"
#include "kernels/logic.h"

namespace opdiff {
namespace {

using kernels::Apply;
using kernels::Binary;
using kernels::Bitwise;
using kernels::Comparison;

// Registers an operator with one output, which `compute` returns given its dims.
RegisterKernel Row(const char* name, std::function<Tensor(const Call&, const Dims&)> compute) {
  return {kOnnxDomain, name,
          [compute = std::move(compute)](const Call& call, absl::Span<Tensor> outputs) {
            outputs[0] = compute(call, outputs[0].dims());
            return absl::OkStatus();
          }};
}

template <auto kFunction, int kFirst = 0>
Tensor Pair(const Call& call, const Dims& dims) {
  return Apply(kFunction, call.Input(kFirst), call.Input(1 - kFirst), dims);
}

// Combines all the inputs from left to right, 16-bit floats as float32.
Tensor WideFold(Binary function, const Call& call, const Dims& dims) {
  Tensor y = kernels::Widen(call.Input(0));
  for (int i = 1; i < call.input_count(); ++i) {
    y = Apply(function, y, kernels::Widen(call.Input(i)), dims);
  }
  return y;
}

template <Binary kFunction>
Tensor Fold(const Call& call, const Dims& dims) {
  return kernels::Narrow(WideFold(kFunction, call, dims), call.Input(0).dtype());
}

Tensor Mean(const Call& call, const Dims& dims) {
  const Tensor sum = WideFold(Binary::kAdd, call, dims);
  const Tensor count =
      Tensor::FromFloats(sum.dtype(), {}, {static_cast<double>(call.input_count())});
  return kernels::Narrow(Apply(Binary::kDiv, sum, count, dims), call.Input(0).dtype());
}

Tensor Mod(const Call& call, const Dims& dims) {
  using enum kernels::SignOf;
  return Remainder(call.Input(0), call.Input(1), call.Int("fmod") == 0 ? kDivisor : kDividend,
                   dims);
}

Tensor Pow(const Call& call, const Dims& dims) {
  return kernels::Power(call.Input(0), call.Input(1), dims);
}

Tensor BitShift(const Call& call, const Dims& dims) {
  return call.String("direction") == "LEFT" ? Pair<Bitwise::kShiftLeft>(call, dims)
                                            : Pair<Bitwise::kShiftRight>(call, dims);
}

Tensor Where(const Call& call, const Dims& dims) {
  return kernels::Where(call.Input(0), call.Input(1), call.Input(2), dims);
}

const RegisterKernel kTable[] = {
    Row("Add", Pair<Binary::kAdd>),
    Row("And", Pair<Bitwise::kAnd>),
    Row("BitShift", BitShift),
    Row("BitwiseAnd", Pair<Bitwise::kAnd>),
    Row("BitwiseOr", Pair<Bitwise::kOr>),
    Row("BitwiseXor", Pair<Bitwise::kXor>),
    Row("Div", Pair<Binary::kDiv>),
    Row("Equal", Pair<Comparison::kEqual>),
    Row("Greater", Pair<Comparison::kLess, /*kFirst=*/1>),
    Row("GreaterOrEqual", Pair<Comparison::kLessOrEqual, /*kFirst=*/1>),
    Row("Less", Pair<Comparison::kLess>),
    Row("LessOrEqual", Pair<Comparison::kLessOrEqual>),
    Row("Max", Fold<Binary::kMax>),
    Row("Mean", Mean),
    Row("Min", Fold<Binary::kMin>),
    Row("Mod", Mod),
    Row("Mul", Pair<Binary::kMul>),
    Row("Or", Pair<Bitwise::kOr>),
    Row("PRelu", Pair<Binary::kPRelu>),
    Row("Pow", Pow),
    Row("Sub", Pair<Binary::kSub>),
    Row("Sum", Fold<Binary::kAdd>),
    Row("Where", Where),
    Row("Xor", Pair<Bitwise::kXor>),
};

}  // namespace
}  // namespace opdiff
