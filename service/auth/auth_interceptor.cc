#include "service/auth/auth_interceptor.h"

#include <map>
#include <string_view>
#include <utility>

#include "grpc/credentials.h"
#include "grpc/grpc_security.h"
#include "grpcpp/server_context.h"
#include "wire/client.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

namespace hooks = grpc::experimental;
using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;

thread_local Caller current_caller;

// Empty unless the header is there exactly once.
std::string_view Header(const Metadata& metadata, const char* name) {
  if (metadata.count(name) != 1) return "";
  const grpc::string_ref value = metadata.find(name)->second;
  return {value.data(), value.size()};
}

std::string TokenOf(const Metadata& metadata) {
  return BearerToken(Header(metadata, "authorization"));
}

// gRPC's C++ interface takes a processor of headers only with TLS, though its core runs one on any
// port.
class GuardedCredentials final : public grpc::ServerCredentials {
 public:
  struct Port {
    std::shared_ptr<Access> access;
    bool own_user = false;
  };

  GuardedCredentials(grpc_server_credentials* plain, const Port& port) : ServerCredentials(plain) {
    grpc_server_credentials_set_auth_metadata_processor(
        plain, {.process = Process,
                .destroy = [](void* state) { delete static_cast<Port*>(state); },
                .state = new Port(port)});
  }

 private:
  static void Process(void* state, grpc_auth_context*, const grpc_metadata* headers, size_t count,
                      grpc_process_auth_metadata_done_cb done, void* call) {
    Metadata metadata;
    for (const grpc_metadata& header : absl::MakeSpan(headers, count)) {
      metadata.emplace(grpc::StringRefFromSlice(&header.key),
                       grpc::StringRefFromSlice(&header.value));
    }
    const Port& port = *static_cast<Port*>(state);
    const grpc::Status status =
        ToGrpc(port.access->Admit(TokenOf(metadata), Header(metadata, ":path"), port.own_user));
    done(call, nullptr, 0, nullptr, 0, static_cast<grpc_status_code>(status.error_code()),
         status.error_message().c_str());
  }
};

class TrackedCall final : public hooks::Interceptor {
 public:
  TrackedCall(Access& access, hooks::ServerRpcInfo& call) : access_(access), call_(call) {}
  ~TrackedCall() override { Leave(); }

  void Intercept(hooks::InterceptorBatchMethods* batch) override {
    using Point = hooks::InterceptionHookPoints;
    if (batch->QueryInterceptionHookPoint(Point::POST_RECV_INITIAL_METADATA)) {
      token_ = TokenOf(*batch->GetRecvInitialMetadata());
      current_caller = token_.empty() ? Caller() : access_.Enter(token_);
      entered_ = !current_caller.team.empty();
      // A synchronous server runs the handler in here, and may delete this object.
      batch->Proceed();
      current_caller = {};
      return;
    }
    if (batch->QueryInterceptionHookPoint(Point::PRE_SEND_STATUS)) {
      // Before the client hears of the end, so that its next call finds room.
      Leave();
    } else if (batch->QueryInterceptionHookPoint(Point::PRE_SEND_MESSAGE) && entered_ &&
               absl::IsUnauthenticated(access_.Identify(token_).status())) {
      call_.server_context()->TryCancel();
    }
    batch->Proceed();
  }

 private:
  void Leave() {
    if (std::exchange(entered_, false)) access_.Leave(token_);
  }

  Access& access_;
  hooks::ServerRpcInfo& call_;
  std::string token_;
  bool entered_ = false;
};

class Tracker final : public hooks::ServerInterceptorFactoryInterface {
 public:
  explicit Tracker(std::shared_ptr<Access> access) : access_(std::move(access)) {}

  hooks::Interceptor* CreateServerInterceptor(hooks::ServerRpcInfo* call) override {
    const Role needed = RequiredRole(call->method()).value_or(Role::kAnyone);
    return needed == Role::kAnyone ? nullptr : new TrackedCall(*access_, *call);
  }

 private:
  const std::shared_ptr<Access> access_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> GuardedPort(const std::shared_ptr<Access>& access,
                                                     const std::optional<TlsIdentity>& tls,
                                                     bool own_user) {
  const GuardedCredentials::Port port{access, own_user};
  if (!tls)
    return std::make_shared<GuardedCredentials>(grpc_insecure_server_credentials_create(), port);
  grpc_ssl_pem_key_cert_pair pair = {tls->key.c_str(), tls->certificates.c_str()};
  return std::make_shared<GuardedCredentials>(
      grpc_ssl_server_credentials_create(nullptr, &pair, 1, /*force_client_auth=*/0, nullptr),
      port);
}

std::unique_ptr<hooks::ServerInterceptorFactoryInterface> CallTracker(
    const std::shared_ptr<Access>& access) {
  return std::make_unique<Tracker>(access);
}

ScopedCaller::ScopedCaller(const Caller& caller) { current_caller = caller; }

ScopedCaller::~ScopedCaller() { current_caller = {}; }

const std::string& CallingTeam() { return current_caller.team; }

bool CallerIsRestricted() {
  return !current_caller.team.empty() && current_caller.role < Role::kAdmin;
}

}  // namespace opdiff
