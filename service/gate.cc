#include "service/gate.h"

#include <map>
#include <string_view>
#include <utility>

#include "grpc/credentials.h"
#include "grpcpp/security/auth_metadata_processor.h"
#include "grpcpp/server_context.h"
#include "wire/client.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

namespace hooks = grpc::experimental;
using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;

thread_local std::string calling_team;

// Empty unless the header is there exactly once.
std::string_view Header(const Metadata& metadata, const char* name) {
  if (metadata.count(name) != 1) return "";
  const grpc::string_ref value = metadata.find(name)->second;
  return {value.data(), value.size()};
}

std::string TokenOf(const Metadata& metadata) {
  return BearerToken(Header(metadata, "authorization"));
}

class Doorkeeper final : public grpc::AuthMetadataProcessor {
 public:
  explicit Doorkeeper(std::shared_ptr<Access> access) : access_(std::move(access)) {}

  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext*, OutputMetadata*,
                       OutputMetadata*) override {
    return ToGrpc(access_->Admit(TokenOf(metadata), Header(metadata, ":path")));
  }

 private:
  const std::shared_ptr<Access> access_;
};

// grpc::InsecureServerCredentials() takes no processor, though gRPC's core runs one on any port.
class PlainCredentials final : public grpc::ServerCredentials {
 public:
  PlainCredentials() : ServerCredentials(grpc_insecure_server_credentials_create()) {}
};

class TrackedCall final : public hooks::Interceptor {
 public:
  TrackedCall(Access& access, hooks::ServerRpcInfo& call) : access_(access), call_(call) {}
  ~TrackedCall() override { Leave(); }

  void Intercept(hooks::InterceptorBatchMethods* batch) override {
    using Point = hooks::InterceptionHookPoints;
    if (batch->QueryInterceptionHookPoint(Point::POST_RECV_INITIAL_METADATA)) {
      token_ = TokenOf(*batch->GetRecvInitialMetadata());
      calling_team = token_.empty() ? "" : access_.Enter(token_);
      entered_ = !calling_team.empty();
      // A synchronous server runs the handler in here, and may delete this object.
      batch->Proceed();
      calling_team.clear();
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
                                                     const std::optional<TlsIdentity>& tls) {
  std::shared_ptr<grpc::ServerCredentials> credentials;
  if (tls) {
    grpc::SslServerCredentialsOptions options;
    options.pem_key_cert_pairs.push_back({tls->key, tls->certificates});
    credentials = grpc::SslServerCredentials(options);
  } else {
    credentials = std::make_shared<PlainCredentials>();
  }
  credentials->SetAuthMetadataProcessor(std::make_shared<Doorkeeper>(access));
  return credentials;
}

std::unique_ptr<hooks::ServerInterceptorFactoryInterface> CallTracker(
    const std::shared_ptr<Access>& access) {
  return std::make_unique<Tracker>(access);
}

const std::string& CallingTeam() { return calling_team; }

}  // namespace opdiff
