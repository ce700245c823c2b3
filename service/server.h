// The opdiff server: the services of proto/, with health checks and reflection.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "grpcpp/channel.h"
#include "grpcpp/passive_listener.h"
#include "grpcpp/server.h"
#include "opdiff/v1/triage.pb.h"
#include "service/auth/access.h"
#include "service/auth/local_listener.h"
#include "service/auth/tls.h"
#include "service/rpc/services.h"

namespace opdiff {

struct ServerOptions {
  std::filesystem::path state;
  // "HOST:PORT" or "unix:PATH". Empty for a server that only this process calls.
  std::string listen;
  // Specs of the default backends.
  std::vector<std::string> backends;
  BackendOptions backend_options;
  std::function<absl::Time()> clock = absl::Now;
  AccessOptions access;
  ServerLimits limits;
  std::optional<TlsIdentity> tls;
};

class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  ~Server();

  // An in-process channel, which may make any call. If `access` has admitted `token`, the calls are
  // attributed to that token.
  std::shared_ptr<grpc::Channel> Channel(const std::string& token = "") const;

  // Checker.Check and Triage.Submit on cases of this process, in place of the request's own. A
  // model's weights are then not copied, and may be larger than a message can be.
  absl::StatusOr<v1::CheckResponse> Check(const v1::CheckRequest& request,
                                          absl::Span<const Case> cases);
  absl::StatusOr<v1::SubmitResponse> Submit(const v1::SubmitRequest& request,
                                            absl::Span<const Case> cases);

  State& state() { return state_; }
  Access& access() const { return *access_; }

  // Where it listens, as ServerOptions::listen but with the port that it got.
  std::string address() const;

  // The TCP port, which the system picks when `listen` ends in ":0".
  int port() const { return port_; }

 private:
  explicit Server(const ServerOptions& options);
  // Starts `listener_`. Returns false if it cannot listen on the address.
  bool ListenLocally(const std::string& address);

  const std::string listen_;
  State state_;
  BackendPool pool_;
  RequestLimiter limiter_;
  std::shared_ptr<Access> access_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
  // When access depends on the Unix user, `listener_` hands each connection to one of these two.
  std::unique_ptr<grpc::experimental::PassiveListener> own_user_;
  std::unique_ptr<grpc::experimental::PassiveListener> other_users_;
  std::unique_ptr<LocalListener> listener_;
  int port_ = 0;
};

}  // namespace opdiff
