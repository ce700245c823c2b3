#include "service/server.h"

#include <chrono>
#include <mutex>

#include "backends/highway/backend.h"
#include "backends/local.h"
#include "backends/names.h"
#include "grpc/health/v1/health.pb.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server_builder.h"
#include "service/auth/auth_interceptor.h"
#include "service/auth/local_peer.h"
#include "service/auth/tokens.h"
#include "service/rpc/check.h"
#include "service/rpc/submit.h"
#include "wire/client.h"
#include "wire/rpc.h"

namespace opdiff {

Server::Server(const ServerOptions& options)
    : listen_(options.listen),
      state_(options.state, options.clock),
      pool_(options.backends, options.backend_options),
      limiter_(options.limits),
      access_(std::make_shared<Access>(options.state, options.access)) {}

Server::~Server() {
  listener_.reset();
  if (server_) server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(2));
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  std::unique_ptr<Server> server(new Server(options));
  std::vector<std::string> hosted = HighwayTargetNames();
  hosted.insert(hosted.begin(), {kHighwayBackend, kReferenceBackend});
  ABSL_ASSIGN_OR_RETURN(std::vector<Backend*> kernels, server->pool_.Select(hosted));
  server->services_.push_back(MakeKernelService(std::move(kernels), server->limiter_));
  server->services_.push_back(MakeCheckerService(server->state_, server->pool_, server->limiter_));
  server->services_.push_back(MakeTriageService(server->state_, server->pool_, server->limiter_));
  server->services_.push_back(MakeCampaignsService(server->state_));
  server->services_.push_back(MakeStorageService(server->state_));
  server->services_.push_back(MakeTokensService(server->state_));

  static std::once_flag plugins;
  std::call_once(plugins, [] {
    google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });
  grpc::ServerBuilder builder;
  builder.SetMaxReceiveMessageSize(options.limits.request_bytes);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(options.limits.threads));
  // Otherwise a second server on the port would start, and take half the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  const bool by_user = server->access_->tells_users_apart();
  if (by_user) {
    builder.experimental().AddPassiveListener(
        GuardedPort(server->access_, options.tls, /*own_user=*/true), server->own_user_);
    builder.experimental().AddPassiveListener(GuardedPort(server->access_, options.tls),
                                              server->other_users_);
  } else if (!options.listen.empty()) {
    builder.AddListeningPort(options.listen, GuardedPort(server->access_, options.tls),
                             &server->port_);
  }
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> interceptors;
  interceptors.push_back(CallTracker(server->access_));
  builder.experimental().SetInterceptorCreators(std::move(interceptors));
  for (const auto& service : server->services_) builder.RegisterService(service.get());
  server->server_ = builder.BuildAndStart();
  if (!server->server_ || (by_user && !server->ListenLocally(options.listen))) {
    return absl::UnavailableError(absl::StrCat("cannot listen on ", options.listen,
                                               ": it is in use, or not a local HOST:PORT"));
  }
  return server;
}

bool Server::ListenLocally(const std::string& address) {
  listener_ = LocalListener::Start(address, [this](int socket) {
    (PeerIsOwnUser(socket) ? own_user_ : other_users_)->AcceptConnectedFd(socket).IgnoreError();
  });
  if (listener_) port_ = listener_->port();
  return listener_ != nullptr;
}

absl::StatusOr<v1::CheckResponse> Server::Check(const v1::CheckRequest& request,
                                                absl::Span<const Case> cases) {
  Tally tally(limiter_.limits());
  v1::CheckResponse response;
  ABSL_RETURN_IF_ERROR(opdiff::Check(pool_, request, CaseSource::Of(cases), tally, response));
  return response;
}

absl::StatusOr<v1::SubmitResponse> Server::Submit(const v1::SubmitRequest& request,
                                                  absl::Span<const Case> cases) {
  Tally tally(limiter_.limits());
  v1::SubmitResponse response;
  ABSL_RETURN_IF_ERROR(
      opdiff::Submit(state_, pool_, request, CaseSource::Of(cases), tally, response));
  return response;
}

std::string Server::address() const {
  const std::string host = listen_.substr(0, listen_.rfind(':'));
  return host == "unix" ? listen_ : absl::StrCat(host, ":", port_);
}

std::shared_ptr<grpc::Channel> Server::Channel(const std::string& token) const {
  return server_->experimental().InProcessChannelWithInterceptors(ClientArguments(),
                                                                  SendToken(token));
}

}  // namespace opdiff
