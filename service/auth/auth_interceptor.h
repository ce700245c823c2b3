// Puts every call of a gRPC server through `Access`, so that no handler has to.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "grpcpp/security/server_credentials.h"
#include "grpcpp/support/server_interceptor.h"
#include "service/auth/access.h"
#include "service/auth/tls.h"

namespace opdiff {

// Credentials for a port that checks each call's headers before its request is read. The server's
// in-process channel bypasses this check. Set `own_user` for a port that gets only the connections
// of the Unix user that the server runs as.
std::shared_ptr<grpc::ServerCredentials> GuardedPort(const std::shared_ptr<Access>& access,
                                                     const std::optional<TlsIdentity>& tls,
                                                     bool own_user = false);

// Counts each token's calls, ends the streams of a revoked one, and sets `CallingTeam`.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> CallTracker(
    const std::shared_ptr<Access>& access);

// Makes this thread's work that of a caller who has come by another way than gRPC, while it lives.
class ScopedCaller {
 public:
  explicit ScopedCaller(const Caller& caller);
  ScopedCaller(const ScopedCaller&) = delete;
  ScopedCaller& operator=(const ScopedCaller&) = delete;
  ~ScopedCaller();
};

// The team whose call this thread is handling, if the call has a token.
const std::string& CallingTeam();

// Whether that call has a token of a lesser role than admin.
bool CallerIsRestricted();

}  // namespace opdiff
