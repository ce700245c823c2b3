#include "backends/worker.h"

#include <cstdlib>
#include <iostream>

#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"

namespace opdiff {

int ServeWorker(grpc::Service& service) {
  const char* address = std::getenv(kListenVariable);
  if (address == nullptr) {
    std::cerr << "This is a backend that opdiff starts. To serve it yourself, set "
              << kListenVariable << " to an address such as localhost:50051.\n";
    return 2;
  }
  const std::unique_ptr<grpc::Server> server =
      grpc::ServerBuilder()
          .AddListeningPort(address, grpc::InsecureServerCredentials())
          .SetMaxReceiveMessageSize(kMaxMessageBytes)
          .RegisterService(&service)
          .BuildAndStart();
  if (server == nullptr) {
    std::cerr << "cannot listen at " << address << "\n";
    return 1;
  }
  server->Wait();
  return 0;
}

}  // namespace opdiff
