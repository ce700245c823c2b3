// One plain fault of each kind.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "backends/highway/kernel.h"
#include "fuzzers/planted/fault.h"

namespace opdiff::planted {
namespace {

// The lane after the last whole vector is not written.
absl::Status WrongTail(const Call& call, absl::Span<Tensor> outputs) {
  ABSL_RETURN_IF_ERROR(RunKernel(call, outputs));
  Tensor& y = outputs[0];
  if (y.size() > 16 && y.size() % 16 == 1) y.SetFloat(y.size() - 1, 0);
  return absl::OkStatus();
}

absl::Status SwappedPad(const Call& call, absl::Span<Tensor> outputs) {
  std::vector<int64_t> pads = call.Ints("pads");
  if (pads.size() != 4) return RunKernel(call, outputs);
  std::swap(pads[1], pads[3]);
  return RunWith(call, {{"pads", pads}}, outputs);
}

absl::Status PixelOffByOne(const Call& call, absl::Span<Tensor> outputs) {
  if (call.String("nearest_mode") != "floor") return RunKernel(call, outputs);
  return RunWith(call, {{"nearest_mode", "ceil"}}, outputs);
}

absl::Status CrashOnNegativeAxis(const Call& call, absl::Span<Tensor> outputs) {
  if (call.Int("axis") < 0 && call.Input(1).rank() == 2) std::abort();
  return RunKernel(call, outputs);
}

absl::Status HangOnThreeInputs(const Call& call, absl::Span<Tensor> outputs) {
  while (call.input_count() == 3 && call.Int("axis") < 0) pause();
  return RunKernel(call, outputs);
}

const RegisterFaults kFaults({
    {"mul-tail", "Mul", WrongTail},
    {"conv-swapped-pad", "Conv", SwappedPad},
    {"resize-pixel", "Resize", PixelOffByOne},
    {"gather-crash", "Gather", CrashOnNegativeAxis},
    {"concat-hang", "Concat", HangOnThreeInputs},
});

}  // namespace
}  // namespace opdiff::planted
