#include "testing/planted/site.h"

#include <algorithm>

#include "backends/highway/kernel.h"
#include "ops/broadcast.h"
#include "ops/validate.h"

namespace opdiff::planted {

std::optional<std::vector<Tensor>> Compute(const Call& call, const Misreading& misreading) {
  Node node = call.node();
  for (const auto& [name, value] : misreading.attributes) node.attributes[name] = value;
  std::vector<const Tensor*> inputs;
  for (int i = 0; i < call.input_count(); ++i) {
    inputs.push_back(call.HasInput(i) ? &call.Input(i) : nullptr);
  }
  for (const auto& [index, value] : misreading.inputs) {
    inputs.resize(std::max(inputs.size(), index + 1));
    node.inputs.resize(inputs.size());
    inputs[index] = &value;
    node.inputs[index] = "misread";
  }
  const Operator& op = **OperatorOf(node);
  const absl::StatusOr<Call> misread =
      BindCall(op, node, misreading.opset.value_or(call.opset()), inputs);
  if (!misread.ok()) return std::nullopt;
  const absl::StatusOr<TensorTypes> types = InferOutputs(op, *misread);
  if (!types.ok()) return std::nullopt;
  std::vector<Tensor> outputs(types->begin(), types->end());
  if (!RunKernel(*misread, absl::MakeSpan(outputs)).ok()) return std::nullopt;
  return outputs;
}

int64_t Site::Source(size_t input, int64_t i) const {
  return BroadcastSource(x(input).dims(), y.dims(), i);
}

bool Site::AlongRows() const {
  const bool single = call.schema().FindAttribute("axis") != nullptr;
  const Dims axes = single ? Dims{call.Int("axis")} : call.Ints("axes");
  return axes == Dims{-1} || axes == Dims{x().rank() - 1};
}

void Site::Rerun(const Misreading& misreading) {
  const std::optional<std::vector<Tensor>> wrong = Compute(call, misreading);
  for (size_t i = 0; wrong && i < outputs.size(); ++i) {
    if ((*wrong)[i] != right[i]) outputs[i] = (*wrong)[i];
  }
}

void Site::RerunFrom(int64_t axis, int64_t first, const Misreading& misreading) {
  const std::optional<std::vector<Tensor>> wrong = Compute(call, misreading);
  if (!wrong || wrong->front().type() != y.type()) return;
  ForPositions(y, axis, first, INT64_MAX,
               [&](int64_t i, int64_t, int64_t) { y.CopyElement(i, wrong->front(), i); });
}

void Site::Replace(absl::FunctionRef<bool(double)> affected,
                   absl::FunctionRef<double(double, double)> wrong) {
  for (int64_t i = 0; i < y.size(); ++i) {
    if (affected(x().Float(i))) y.SetFloat(i, wrong(x().Float(i), y.Float(i)));
  }
}

int64_t RowLength(const Tensor& x) { return x.rank() == 0 ? 1 : x.dims().back(); }

int64_t PlaneSize(const Tensor& x) { return ElementCount(absl::MakeSpan(x.dims()).subspan(2)); }

int64_t Length(const Tensor& x, int64_t axis) { return x.dim(axis < 0 ? axis + x.rank() : axis); }

void ForPositions(const Tensor& x, int64_t axis, int64_t first, int64_t end,
                  absl::FunctionRef<void(int64_t, int64_t, int64_t)> visit) {
  if (axis < 0) axis += x.rank();
  const int64_t length = x.dim(axis);
  const int64_t step = ElementCount(absl::MakeSpan(x.dims()).subspan(axis + 1));
  for (int64_t start = 0; start < x.size(); start += length * step) {
    for (int64_t position = first; position < std::min(end, length); ++position) {
      for (int64_t k = 0; k < step; ++k) visit(start + position * step + k, position, step);
    }
  }
}

Tensor Zeroed(Tensor x, int64_t axis, int64_t first, int64_t end) {
  ForPositions(x, axis, first, end, [&](int64_t i, int64_t, int64_t) { x.SetFloat(i, 0); });
  return x;
}

Tensor ZeroedElements(const Tensor& x, int64_t first, int64_t end) {
  return Zeroed(x.Reshaped({x.size()}), 0, first, end).Reshaped(x.dims());
}

Tensor Wrapped(const Tensor& x, int64_t axis, int64_t period) {
  Tensor read = x;
  ForPositions(x, axis, period, INT64_MAX, [&](int64_t i, int64_t position, int64_t step) {
    read.CopyElement(i, x, i - position / period * period * step);
  });
  return read;
}

bool HasTail(int64_t length, int lanes, int left) {
  return length > lanes && length % lanes == left;
}

double HalfSum(int64_t count, absl::FunctionRef<double(int64_t)> term) {
  double sum = 0;
  for (int64_t k = 0; k < count; ++k) sum = FormatOf(DType::kFloat16).Round(sum + term(k));
  return sum;
}

Tensor Through(DType detour, Tensor x) {
  Tensor held(detour, {});
  for (int64_t i = 0; i < x.size(); ++i) {
    held.SetFloat(0, x.Float(i));
    x.SetFloat(i, held.Float(0));
  }
  return x;
}

Tensor Scaled(Tensor x, double factor) {
  for (int64_t i = 0; i < x.size(); ++i) x.SetFloat(i, x.Float(i) * factor);
  return x;
}

}  // namespace opdiff::planted
