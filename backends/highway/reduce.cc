#include "kernels/reduce.h"

#include "backends/highway/axes.h"
#include "backends/highway/kernel.h"
#include "kernels/rows.h"

namespace opdiff {
namespace {

using kernels::Reduction;

Kernel Reduce(Reduction reduction) {
  return [reduction](const Call& call, absl::Span<Tensor> outputs) {
    const Tensor& x = call.Input(0);
    const std::vector<int64_t> axes = call.Ints("axes");
    std::vector<bool> along(x.rank());
    for (const int64_t axis : axes) along[FromFront(axis, x)] = true;
    if (axes.empty() && call.Int("noop_with_empty_axes") != 1) along.flip();
    outputs[0] = kernels::Reduce(reduction, x, along).Reshaped(outputs[0].dims());
    return absl::OkStatus();
  };
}

Kernel Locate(Reduction extreme) {
  return [extreme](const Call& call, absl::Span<Tensor> outputs) {
    const Tensor rows = kernels::ToRows(call.Input(0), MarkAxis(call));
    outputs[0] = kernels::LocateExtremes(extreme, call.Int("select_last_index") == 1, rows)
                     .Reshaped(outputs[0].dims());
    return absl::OkStatus();
  };
}

absl::Status CumSum(const Call& call, absl::Span<Tensor> outputs) {
  const std::vector<bool> along = MarkAxis(call);
  const Tensor sums = kernels::RunningSums(kernels::ToRows(call.Input(0), along),
                                           call.Int("exclusive") == 1, call.Int("reverse") == 1);
  outputs[0] = kernels::FromRows(sums, outputs[0].dims(), along);
  return absl::OkStatus();
}

const RegisterKernel kKernels[] = {
    {kOnnxDomain, "ReduceSum", Reduce(Reduction::kSum)},
    {kOnnxDomain, "ReduceMean", Reduce(Reduction::kMean)},
    {kOnnxDomain, "ReduceProd", Reduce(Reduction::kProduct)},
    {kOnnxDomain, "ReduceMin", Reduce(Reduction::kMin)},
    {kOnnxDomain, "ReduceMax", Reduce(Reduction::kMax)},
    {kOnnxDomain, "ReduceL1", Reduce(Reduction::kL1)},
    {kOnnxDomain, "ReduceL2", Reduce(Reduction::kL2)},
    {kOnnxDomain, "ReduceSumSquare", Reduce(Reduction::kSumSquare)},
    {kOnnxDomain, "ReduceLogSum", Reduce(Reduction::kLogSum)},
    {kOnnxDomain, "ReduceLogSumExp", Reduce(Reduction::kLogSumExp)},
    {kOnnxDomain, "ArgMax", Locate(Reduction::kMax)},
    {kOnnxDomain, "ArgMin", Locate(Reduction::kMin)},
    {kOnnxDomain, "CumSum", CumSum},
};

}  // namespace
}  // namespace opdiff
