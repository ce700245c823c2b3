// The gRPC service `Backend`, over backends of this process.
#pragma once

#include <string>
#include <vector>

#include "backends/backend.h"
#include "core/status.h"
#include "opdiff/v1/backend.grpc.pb.h"

namespace opdiff {

// How a backend that takes a Case describes itself: it reads every opset, operator and type.
v1::DescribeResponse DescribeInProcess(const BackendInfo& info);

class BackendService : public v1::Backend::Service {
 public:
  // A request selects a backend by its name; the first is the default. They outlive the service.
  explicit BackendService(std::vector<Backend*> backends) : backends_(std::move(backends)) {}

  grpc::Status Describe(grpc::ServerContext* context, const v1::DescribeRequest* request,
                        v1::DescribeResponse* response) override;
  grpc::Status Run(grpc::ServerContext* context, const v1::RunRequest* request,
                   v1::RunResponse* response) override;

  // The case, with the part of its session that these abilities honour. Earlier feeds are refused
  // and never dropped, since the caller expects a result for each.
  static absl::StatusOr<Case> ReadCase(const v1::ModelCase& message,
                                       const SessionAbilities& abilities = {});

 protected:
  // Fails with NOT_FOUND.
  absl::StatusOr<Backend*> Select(const std::string& name) const;

 private:
  std::vector<Backend*> backends_;
};

}  // namespace opdiff
