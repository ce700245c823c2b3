// What /metrics tells Prometheus. docs/operations.md lists the series.
#pragma once

#include <memory>

#include "core/status.h"
#include "dashboards/content.h"
#include "grpcpp/channel.h"

namespace opdiff::dashboard {

absl::StatusOr<Content> Metrics(const std::shared_ptr<grpc::Channel>& channel);

}  // namespace opdiff::dashboard
