// The server's own gRPC services. The arguments outlive them.
#pragma once

#include <memory>

#include "grpcpp/impl/service_type.h"
#include "service/backend_pool.h"
#include "service/state.h"

namespace opdiff {

std::unique_ptr<grpc::Service> MakeCheckerService(State& state, BackendPool& pool);
std::unique_ptr<grpc::Service> MakeTriageService(State& state, BackendPool& pool);
std::unique_ptr<grpc::Service> MakeCampaignsService(State& state);

}  // namespace opdiff
