#include "backends/highway/kernel.h"

#include <map>
#include <utility>

namespace opdiff {
namespace {

using Kernels = std::map<std::pair<std::string, std::string>, Kernel>;

Kernels& Registered() {
  static auto& kernels = *new Kernels;
  return kernels;
}

}  // namespace

RegisterKernel::RegisterKernel(std::string domain, std::string name, Kernel kernel) {
  Registered().emplace(std::pair(std::move(domain), std::move(name)), std::move(kernel));
}

absl::Status RunKernel(const Call& call, absl::Span<Tensor> outputs) {
  const auto kernel = Registered().find({call.node().domain, call.node().op});
  if (kernel == Registered().end()) return Unsupported("there is no Highway kernel");
  return kernel->second(call, outputs);
}

}  // namespace opdiff
