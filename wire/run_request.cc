#include "wire/run_request.h"

#include "wire/messages.h"

namespace opdiff {

RunOptions OptionsOf(const v1::RunRequest& request) {
  RunOptions options{
      .disabled_passes = {request.disabled_passes().begin(), request.disabled_passes().end()}};
  if (v1::Optimization_IsValid(request.optimization())) {
    options.optimization = static_cast<Optimization>(request.optimization());
  }
  return options;
}

absl::StatusOr<std::vector<NamedTensor>> InputsOf(const v1::ModelCase& message) {
  std::vector<NamedTensor> inputs;
  for (const v1::Tensor& input : message.inputs()) {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, At(input.name(), FromProto(input)));
    inputs.push_back({input.name(), std::move(tensor)});
  }
  return inputs;
}

}  // namespace opdiff
