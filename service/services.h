// The server's own gRPC services. The arguments outlive them.
#pragma once

#include <memory>

#include "grpcpp/impl/service_type.h"
#include "service/backend_pool.h"
#include "service/state.h"
#include "service/workload.h"

namespace opdiff {

std::unique_ptr<grpc::Service> MakeKernelService(std::vector<Backend*> kernels, Workload& workload);
std::unique_ptr<grpc::Service> MakeCheckerService(State& state, BackendPool& pool,
                                                  Workload& workload);
std::unique_ptr<grpc::Service> MakeTriageService(State& state, BackendPool& pool,
                                                 Workload& workload);
std::unique_ptr<grpc::Service> MakeCampaignsService(State& state);
std::unique_ptr<grpc::Service> MakeStorageService(State& state);

}  // namespace opdiff
