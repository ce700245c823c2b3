// The gRPC service `Backend`, over backends of this process.
#pragma once

#include <string>
#include <vector>

#include "backends/backend.h"
#include "core/status.h"
#include "opdiff/v1/backend.grpc.pb.h"

namespace opdiff {

class BackendService : public v1::Backend::Service {
 public:
  // A request selects a backend by its name; the first is the default. They outlive the service.
  explicit BackendService(std::vector<Backend*> backends) : backends_(std::move(backends)) {}

  grpc::Status Describe(grpc::ServerContext* context, const v1::DescribeRequest* request,
                        v1::DescribeResponse* response) override;
  grpc::Status Run(grpc::ServerContext* context, const v1::RunRequest* request,
                   v1::RunResponse* response) override;

 protected:
  // Fails with NOT_FOUND.
  absl::StatusOr<Backend*> Select(const std::string& name) const;

  // With its session.
  static absl::StatusOr<Case> ReadCase(const v1::ModelCase& message);

 private:
  std::vector<Backend*> backends_;
};

}  // namespace opdiff
