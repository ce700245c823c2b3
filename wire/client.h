// How a client reaches an opdiff server, and says who it is.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"
#include "grpcpp/channel.h"
#include "grpcpp/support/client_interceptor.h"

namespace opdiff {

inline constexpr char kTokenVariable[] = "OPDIFF_TOKEN";

// The token of an `authorization` header, or nothing if that is not "Bearer TOKEN".
std::string BearerToken(std::string_view authorization);

// Makes a channel send the token, unless that is empty, with each call.
std::vector<std::unique_ptr<grpc::experimental::ClientInterceptorFactoryInterface>> SendToken(
    const std::string& token);

// With TLS if `ca_file` is given, and with the token of $OPDIFF_TOKEN if that is set. Refuses to
// send a token beyond loopback without TLS.
absl::StatusOr<std::shared_ptr<grpc::Channel>> DialServer(const std::string& address,
                                                          const std::string& ca_file);

}  // namespace opdiff
