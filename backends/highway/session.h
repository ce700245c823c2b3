// A model that the kernels run on one feed after another.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/buffer_pool.h"
#include "core/case.h"
#include "core/status.h"
#include "kernels/parallel.h"
#include "kernels/prepared.h"
#include "kernels/target.h"

namespace opdiff {

struct HighwaySettings {
  const kernels::Target* target = &kernels::Targets().front();
  kernels::Schedule schedule;
};

// Not thread-safe.
class HighwaySession {
 public:
  // For a model that is run once, and so gains nothing from packed copies of its weights.
  explicit HighwaySession(const HighwaySettings& settings) : settings_(settings) {}

  // The first run packs the constant weights of `model`, and later ones reuse them. They also
  // reuse memory, if its session says so.
  HighwaySession(const HighwaySettings& settings, const Case& model);

  // `feed` is the model with any inputs.
  absl::StatusOr<std::vector<Tensor>> Run(const Case& feed);

 private:
  HighwaySettings settings_;
  std::optional<kernels::Constants> constants_;
  std::shared_ptr<BufferPool> pool_;
};

}  // namespace opdiff
