#include "dashboards/dashboard.h"

#include <netdb.h>
#include <sys/socket.h>

#include <cerrno>

#include "absl/strings/numbers.h"
#include "dashboards/api.h"
#include "dashboards/assets.h"
#include "dashboards/guard.h"
#include "httplib.h"

namespace opdiff::dashboard {
namespace {

using Handling = httplib::Server::HandlerResponse;

// Trusted Types with no policy make every way of turning a string into markup throw.
constexpr char kContentSecurityPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

int HttpStatus(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kUnimplemented:
      return httplib::BadRequest_400;
    case absl::StatusCode::kPermissionDenied:
      return httplib::Forbidden_403;
    case absl::StatusCode::kNotFound:
      return httplib::NotFound_404;
    case absl::StatusCode::kResourceExhausted:
      return httplib::PayloadTooLarge_413;
    default:
      return httplib::InternalServerError_500;
  }
}

void Respond(absl::StatusOr<Content> content, httplib::Response& response) {
  if (!content.ok()) {
    response.status = HttpStatus(content.status().code());
    content = Content{"text/plain; charset=utf-8", std::string(content.status().message())};
  }
  response.set_content(std::move(content->body), content->type);
}

// What can be told before the body is read.
absl::Status Screen(const httplib::Request& request, const Binding& binding) {
  const std::string host = request.get_header_value("Host");
  ABSL_RETURN_IF_ERROR(CheckHost(binding, host));
  if (request.method == "GET" || request.method == "HEAD") return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(CheckSameOrigin(host, request.get_header_value("Origin"),
                                       request.get_header_value("Sec-Fetch-Site")));
  const size_t bytes = request.get_header_value_u64("Content-Length");
  if (bytes <= kMaxUploadBytes) return absl::OkStatus();
  return TooLarge("a request of ", bytes, " bytes; expected at most ", kMaxUploadBytes);
}

void Route(httplib::Server& http, const Binding& binding,
           const std::shared_ptr<grpc::Channel>& triage) {
  http.set_default_headers({{"Content-Security-Policy", kContentSecurityPolicy},
                            {"Cross-Origin-Resource-Policy", "same-origin"},
                            {"Referrer-Policy", "same-origin"},
                            {"X-Content-Type-Options", "nosniff"},
                            {"Cache-Control", "no-cache"}});
  http.set_payload_max_length(kMaxUploadBytes);
  http.set_pre_routing_handler([binding](const auto& request, auto& response) {
    const absl::Status status = Screen(request, binding);
    if (status.ok() && request.method == "POST") return Handling::Unhandled;
    Respond(status.ok() ? FindAsset(request.path) : status, response);
    return Handling::Handled;
  });
  http.Post("/api/:method", [triage](const httplib::Request& request, httplib::Response& response) {
    Respond(Call(triage, request.path_params.at("method"), request.body), response);
  });
}

// The numeric address that a socket is bound to.
std::string LocalAddress(int socket) {
  sockaddr_storage storage = {};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  char text[NI_MAXHOST] = "";
  getsockname(socket, address, &size);
  getnameinfo(address, size, text, sizeof text, nullptr, 0, NI_NUMERICHOST);
  return text;
}

}  // namespace

Dashboard::Dashboard() : http_(std::make_unique<httplib::Server>()) {}

Dashboard::~Dashboard() {
  http_->stop();
  if (listener_.joinable()) listener_.join();
}

absl::StatusOr<std::unique_ptr<Dashboard>> Dashboard::Start(
    const std::string& address, const std::shared_ptr<grpc::Channel>& triage) {
  const auto [host, port_text] = SplitAuthority(address);
  int port = 0;
  if (host.empty() || !absl::SimpleAtoi(port_text, &port) || port < 0 || port > 65535) {
    return Invalid("found '", address, "'; expected HOST:PORT, such as 127.0.0.1:7412");
  }
  std::unique_ptr<Dashboard> dashboard(new Dashboard);
  httplib::Server& http = *dashboard->http_;
  const auto socket = std::make_shared<int>(-1);
  // The library's default is SO_REUSEPORT, with which two servers would silently share a port.
  http.set_socket_options([socket](int opened) {
    *socket = opened;
    const int on = 1;
    setsockopt(opened, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  http.set_tcp_nodelay(true);
  if (port == 0) {
    port = http.bind_to_any_port(host);
  } else if (!http.bind_to_port(host, port)) {
    port = -1;
  }
  if (*socket < 0) return Invalid("the host '", host, "' is unknown");
  if (port < 0) {
    const int error = errno;
    return absl::ErrnoToStatus(error, absl::StrCat("cannot listen on ", address));
  }
  Route(http, {host, IsLoopback(LocalAddress(*socket))}, triage);
  dashboard->url_ = absl::StrCat("http://", address.substr(0, address.rfind(':')), ":", port);
  dashboard->listener_ = std::thread([&http] { http.listen_after_bind(); });
  http.wait_until_ready();
  return dashboard;
}

}  // namespace opdiff::dashboard
