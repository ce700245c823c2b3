#include "kernels/normalize.h"

#include "backends/highway/axes.h"
#include "backends/highway/kernel.h"
#include "kernels/cast.h"
#include "kernels/convert.h"
#include "kernels/reduce.h"
#include "kernels/rows.h"

namespace opdiff {
namespace {

using kernels::Reduction;

absl::Status Softmax(const Call& call, absl::Span<Tensor> outputs) {
  const Tensor& x = call.Input(0);
  const std::vector<bool> along = MarkAxis(call, /*onward=*/call.opset() <= 12);
  const Tensor rows =
      kernels::Softmax(kernels::ToRows(kernels::Widen(x), along), call.node().op == "LogSoftmax");
  outputs[0] = kernels::Narrow(kernels::FromRows(rows, x.dims(), along), x.dtype());
  return absl::OkStatus();
}

// The inputs as float64 if one of them or `stash_type` is, and else as float32.
std::vector<Tensor> WorkingInputs(const Call& call) {
  bool wide = DTypeFromOnnx(call.Int("stash_type")) == DType::kFloat64;
  std::vector<Tensor> inputs;
  for (size_t i = 0; call.HasInput(i); ++i) {
    inputs.push_back(call.Input(i));
    wide |= call.Input(i).dtype() == DType::kFloat64;
  }
  for (Tensor& x : inputs) x = kernels::Cast(x, wide ? DType::kFloat64 : DType::kFloat32);
  return inputs;
}

// `values` in a shape that broadcasts over the marked axes of `x`.
Tensor Across(const Tensor& values, const Tensor& x, const std::vector<bool>& along) {
  Dims dims = x.dims();
  for (int axis = 0; axis < x.rank(); ++axis) dims[axis] = along[axis] ? 1 : dims[axis];
  return values.Reshaped(dims);
}

Tensor Statistic(Reduction reduction, const Tensor& x, const std::vector<bool>& along) {
  return Across(kernels::Reduce(reduction, kernels::ToRows(x, along)), x, along);
}

Tensor Inverse(const Call& call, const Tensor& variance) {
  return kernels::InverseDeviation(variance, static_cast<float>(call.Float("epsilon")));
}

void Deliver(const std::vector<Tensor>& results, absl::Span<Tensor> outputs) {
  for (size_t i = 0; i < outputs.size() && i < results.size(); ++i) {
    outputs[i] = kernels::Cast(results[i], outputs[i].dtype()).Reshaped(outputs[i].dims());
  }
}

Tensor Blend(Tensor running, const Tensor& current, double momentum) {
  for (int64_t i = 0; i < running.size(); ++i) {
    running.SetFloat(i, running.Float(i) * momentum + current.Float(i) * (1 - momentum));
  }
  return running;
}

absl::Status BatchNormalization(const Call& call, absl::Span<Tensor> outputs) {
  std::vector<Tensor> in = WorkingInputs(call);
  const Tensor& x = in[0];
  std::vector<bool> along(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    along[axis] = axis == 0 || (axis > 1 && call.Int("spatial", 1) == 1);
  }
  for (size_t i = 1; i < in.size(); ++i) in[i] = Across(in[i], x, along);
  bool training = call.Int("training_mode") == 1;
  for (size_t i = 1; i < outputs.size(); ++i) training |= !call.node().outputs[i].empty();
  const Tensor mean = training ? Statistic(Reduction::kMean, x, along) : in[3];
  const Tensor variance = training ? Statistic(Reduction::kVariance, x, along) : in[4];
  std::vector<Tensor> results = {
      kernels::Normalize(x, mean, Inverse(call, variance), in[1], in[2])};
  if (training) {
    const double momentum = call.Float("momentum");
    results.insert(results.end(), {Blend(in[3], mean, momentum), Blend(in[4], variance, momentum),
                                   mean, variance});
  }
  Deliver(results, outputs);
  return absl::OkStatus();
}

// The result, then the mean and the inverse deviation.
std::vector<Tensor> Standardize(const Call& call, const Tensor& x, const std::vector<bool>& along,
                                const Tensor& scale, const Tensor& bias) {
  const Tensor mean = Statistic(Reduction::kMean, x, along);
  const Tensor inverse = Inverse(call, Statistic(Reduction::kVariance, x, along));
  return {kernels::Normalize(x, mean, inverse, scale, bias), mean, inverse};
}

absl::Status InstanceNormalization(const Call& call, absl::Span<Tensor> outputs) {
  const std::vector<Tensor> in = WorkingInputs(call);
  std::vector<bool> along(in[0].rank(), true);
  along[1] = false;
  const Tensor scale = Across(in[1], in[0], along);
  const Tensor bias = Across(in[2], in[0], along);
  along[0] = false;
  Deliver(Standardize(call, in[0], along, scale, bias), outputs);
  return absl::OkStatus();
}

absl::Status LayerNormalization(const Call& call, absl::Span<Tensor> outputs) {
  const std::vector<Tensor> in = WorkingInputs(call);
  const Tensor bias = in.size() > 2 ? in[2] : Tensor(in[0].dtype(), {});
  Deliver(Standardize(call, in[0], MarkAxis(call, /*onward=*/true), in[1], bias), outputs);
  return absl::OkStatus();
}

absl::Status RmsNormalization(const Call& call, absl::Span<Tensor> outputs) {
  const std::vector<Tensor> in = WorkingInputs(call);
  const Tensor zero(in[0].dtype(), {});
  const Tensor squares = Statistic(Reduction::kMeanSquare, in[0], MarkAxis(call, /*onward=*/true));
  Deliver({kernels::Normalize(in[0], zero, Inverse(call, squares), in[1], zero)}, outputs);
  return absl::OkStatus();
}

const RegisterKernel kKernels[] = {
    {kOnnxDomain, "Softmax", Softmax},
    {kOnnxDomain, "LogSoftmax", Softmax},
    {kOnnxDomain, "BatchNormalization", BatchNormalization},
    {kOnnxDomain, "InstanceNormalization", InstanceNormalization},
    {kOnnxDomain, "LayerNormalization", LayerNormalization},
    {kOnnxDomain, "RMSNormalization", RmsNormalization},
};

}  // namespace
}  // namespace opdiff
