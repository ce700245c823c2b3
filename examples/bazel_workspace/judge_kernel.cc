// Runs one of opdiff's kernels and has the checker judge the result, with and without a wrong
// element. It exits with 0 if the checker tells them apart.
#include <iostream>

#include "checker/oracle.h"
#include "kernels/softmax.h"
#include "opdiff/v1/checker.pb.h"

int main() {
  using opdiff::Tensor;
  const Tensor x = Tensor::FromFloats(opdiff::DType::kFloat32, {2, 3}, {1, 2, 3, -1, 0, 80});
  const opdiff::Oracle oracle({.opsets = {{opdiff::kOnnxDomain, 13}},
                               .inputs = {{"x", x}},
                               .nodes = {{.op = "Softmax", .inputs = {"x"}, .outputs = {"y"}}},
                               .outputs = {{"y"}}});

  Tensor y = opdiff::kernels::Softmax(x, /*logarithm=*/false);
  const opdiff::Judgement right = oracle.Judge({.outputs = {y}});
  y.SetFloat(1, y.Float(1) * 1.01);
  const opdiff::Judgement wrong = oracle.Judge({.outputs = {y}});

  opdiff::v1::Judgement message;
  message.set_detail(wrong.detail);
  std::cout << message.DebugString();
  return right.verdict == opdiff::Verdict::kPass && wrong.verdict == opdiff::Verdict::kMismatch ? 0
                                                                                                : 1;
}
