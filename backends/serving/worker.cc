#include "backends/serving/worker.h"

#include <cstdlib>
#include <iostream>
#include <string_view>

#include "backends/serving/crash_stack.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"
#include "wire/address.h"

namespace opdiff {

int ServeWorker(grpc::Service& service) {
  const char* address = std::getenv(kListenVariable);
  if (address == nullptr) {
    std::cerr << "This is a backend that opdiff starts. To serve it yourself, set "
              << kListenVariable << " to an address such as localhost:50051.\n";
    return 2;
  }
  const char* insecure = std::getenv("OPDIFF_LISTEN_INSECURE");
  if (!IsLocal(address) && (insecure == nullptr || std::string_view(insecure) != "1")) {
    std::cerr << address << " is beyond loopback, and this backend has no TLS or token. Put a "
              << "proxy with both in front of it, or else set OPDIFF_LISTEN_INSECURE=1.\n";
    return 2;
  }
  PrintStackOnCrash();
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
