#include "backends/highway/kernel.h"
#include "kernels/convert.h"
#include "kernels/fill.h"

namespace opdiff {
namespace {

absl::Status FillFrom(const Call& call, absl::Span<Tensor> outputs) {
  Tensor& y = outputs[0] = call.Input(0);
  const Tensor value =
      kernels::Narrow(Tensor::FromFloats(DType::kFloat32, {}, {call.Float("val")}), y.dtype());
  kernels::Fill(value.bytes(),
                y.MutableElements<std::byte>().subspan(call.Int("idx") * SizeOf(y.dtype())));
  return absl::OkStatus();
}

const RegisterKernel kFillFrom(kTfliteDomain, "FillFrom", FillFrom);

}  // namespace
}  // namespace opdiff
