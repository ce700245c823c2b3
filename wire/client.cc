#include "wire/client.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "wire/address.h"
#include "wire/rpc.h"

namespace opdiff {
namespace {

namespace hooks = grpc::experimental;

constexpr std::string_view kBearer = "Bearer ";

// gRPC's own call credentials work only with TLS, which loopback may go without.
class Authorizer final : public hooks::Interceptor {
 public:
  explicit Authorizer(std::string header) : header_(std::move(header)) {}

  void Intercept(hooks::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(
            hooks::InterceptionHookPoints::PRE_SEND_INITIAL_METADATA)) {
      batch->GetSendInitialMetadata()->emplace("authorization", header_);
    }
    batch->Proceed();
  }

 private:
  const std::string header_;
};

class AuthorizerFactory final : public hooks::ClientInterceptorFactoryInterface {
 public:
  explicit AuthorizerFactory(const std::string& token) : header_(absl::StrCat(kBearer, token)) {}

  hooks::Interceptor* CreateClientInterceptor(hooks::ClientRpcInfo*) override {
    return new Authorizer(header_);
  }

 private:
  const std::string header_;
};

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Trusting(const std::string& ca_file) {
  std::ifstream file(ca_file);
  if (!file) return absl::ErrnoToStatus(errno, ca_file);
  const std::string pem = (std::ostringstream() << file.rdbuf()).str();
  // Given no certificate, gRPC would trust those of the system.
  if (!absl::StrContains(pem, "-----BEGIN CERTIFICATE-----")) {
    return Invalid(ca_file, ": found no certificate; expected one in PEM form");
  }
  return grpc::SslCredentials({.pem_root_certs = pem});
}

}  // namespace

std::string BearerToken(std::string_view authorization) {
  if (!absl::StartsWithIgnoreCase(authorization, kBearer)) return "";
  return std::string(absl::StripAsciiWhitespace(authorization.substr(kBearer.size())));
}

std::vector<std::unique_ptr<hooks::ClientInterceptorFactoryInterface>> SendToken(
    const std::string& token) {
  std::vector<std::unique_ptr<hooks::ClientInterceptorFactoryInterface>> factories;
  if (!token.empty()) factories.push_back(std::make_unique<AuthorizerFactory>(token));
  return factories;
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> DialServer(const std::string& address,
                                                          const std::string& ca_file) {
  const std::string token(
      absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv(kTokenVariable))));
  if (!std::ranges::all_of(token, absl::ascii_isgraph)) {
    return Invalid(
        "the token has a space, a line break or a character beyond ASCII; expected the "
        "one word that `opdiff tokens create` printed");
  }
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (!ca_file.empty()) {
    ABSL_ASSIGN_OR_RETURN(credentials, At("--ca", Trusting(ca_file)));
  } else if (!token.empty() && !IsLocal(address)) {
    return Invalid("a token is not sent in clear to ", address,
                   ", which is beyond loopback; give --ca for TLS");
  }
  grpc::ChannelArguments arguments = ClientArguments();
  // A worker finds a restarted server at once, and notices one whose machine has vanished. gRPC's
  // servers refuse pings that are less than five minutes apart.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 360'000);
  // Otherwise $http_proxy would carry the call, and its token, off this machine.
  if (IsLocal(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return hooks::CreateCustomChannelWithInterceptors(address, credentials, arguments,
                                                    SendToken(token));
}

}  // namespace opdiff
