#include "backends/highway/session.h"

#include "backends/highway/kernel.h"
#include "ops/evaluate.h"

namespace opdiff {

HighwaySession::HighwaySession(const HighwaySettings& settings, const Case& model)
    : settings_(settings),
      pool_(model.session.reuse_memory ? std::make_shared<BufferPool>() : nullptr) {
  kernels::Constants& constants = constants_.emplace();
  for (const NamedTensor& constant : model.constants) constants.Add(constant.tensor);
  for (const Node& node : model.nodes) {
    for (const auto& [name, value] : node.attributes) {
      if (const auto* tensor = std::get_if<Tensor>(&value)) constants.Add(*tensor);
    }
  }
}

absl::StatusOr<std::vector<Tensor>> HighwaySession::Run(const Case& feed) {
  const kernels::ScopedTarget target(*settings_.target);
  const kernels::ScopedSchedule schedule(settings_.schedule);
  const kernels::ScopedConstants constants(constants_ ? &*constants_ : nullptr);
  const ScopedBufferPool pool(pool_.get());
  return Interpret(feed, RunKernel, /*zeros=*/false);
}

}  // namespace opdiff
