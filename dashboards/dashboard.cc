#include "dashboards/dashboard.h"

#include <netdb.h>
#include <sys/socket.h>

#include <cerrno>
#include <semaphore>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "dashboards/api.h"
#include "dashboards/assets.h"
#include "dashboards/guard.h"
#include "dashboards/metrics.h"
#include "dashboards/sessions.h"
#include "dashboards/upload.h"
#include "service/auth/auth_interceptor.h"
#include "service/auth/local_peer.h"
#include "wire/address.h"
#include "wire/client.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#include "httplib.h"

namespace opdiff::dashboard {
namespace {

using Handling = httplib::Server::HandlerResponse;

// Trusted Types with no policy make every way of turning a string into markup throw.
constexpr char kContentSecurityPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

constexpr char kSubmitPath[] = "/api/Submit";
// Each holds a thread and its files until it has had its turn.
constexpr int kUploadsAtOnce = 4;
// An upload's form adds a header to each file.
constexpr size_t kMaxFormBytes = kMaxUploadBytes + kMaxRequestBytes;

int HttpStatus(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kUnimplemented:
      return httplib::BadRequest_400;
    case absl::StatusCode::kUnauthenticated:
      return httplib::Unauthorized_401;
    case absl::StatusCode::kPermissionDenied:
      return httplib::Forbidden_403;
    case absl::StatusCode::kNotFound:
      return httplib::NotFound_404;
    case absl::StatusCode::kAborted:
      return httplib::Conflict_409;
    case absl::StatusCode::kUnavailable:
      return httplib::ServiceUnavailable_503;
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
  if (response.status == httplib::Unauthorized_401)
    response.set_header("WWW-Authenticate", "Bearer");
  response.set_content(std::move(content->body), content->type);
}

// What can be told before the body is read.
absl::Status FastBoundsCheck(const httplib::Request& request, const Binding& binding) {
  const std::string host = request.get_header_value("Host");
  ABSL_RETURN_IF_ERROR(CheckHost(binding, host));
  if (request.method == "GET" || request.method == "HEAD") return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(CheckSameOrigin(host, request.get_header_value("Origin"),
                                       request.get_header_value("Sec-Fetch-Site")));
  const size_t bytes = request.get_header_value_u64("Content-Length");
  const size_t most = request.path == kSubmitPath ? kMaxFormBytes : kMaxRequestBytes;
  if (bytes <= most) return absl::OkStatus();
  return TooLarge("a request of ", bytes, " bytes; expected at most ", most);
}

// Reads a body into memory. Its length may not have been declared.
absl::StatusOr<std::string> ReadBody(const httplib::Request& request,
                                     const httplib::ContentReader& read) {
  if (request.is_multipart_form_data()) return Invalid("found a form; expected JSON");
  std::string body;
  if (read([&](const char* bytes, size_t count) {
        return body.append(bytes, count).size() <= kMaxRequestBytes;
      })) {
    return body;
  }
  return TooLarge("the request is cut off, or has more than ", kMaxRequestBytes, " bytes");
}

absl::Status ReadFiles(const httplib::Request& request, const httplib::ContentReader& read,
                       Upload& upload) {
  absl::Status status;
  const auto begin = [&](const httplib::FormData& part) {
    return (status = upload.Begin(part.filename)).ok();
  };
  const auto append = [&](const char* bytes, size_t count) {
    return (status = upload.Append({bytes, count})).ok();
  };
  if (!request.is_multipart_form_data()) ABSL_RETURN_IF_ERROR(upload.Begin("upload"));
  const bool whole = request.is_multipart_form_data() ? read(begin, append) : read(append);
  return whole || !status.ok() ? status : Invalid("the upload is cut off");
}

// Answers requests, each as far as its token allows.
class Site {
 public:
  Site(Server& server, Binding binding, int port, bool tls)
      : server_(server),
        binding_(std::move(binding)),
        cookie_(absl::StrCat(tls ? "__Host-" : "", "opdiff-", port)),
        cookie_attributes_(
            absl::StrCat("; Path=/; HttpOnly; SameSite=Strict", tls ? "; Secure" : "")) {}

  // Answers all but the admitted RPCs, which alone have their bodies read.
  Handling Receive(const httplib::Request& request, httplib::Response& response) {
    std::string_view method = request.path;
    if (const absl::Status screened = FastBoundsCheck(request, binding_); !screened.ok()) {
      Respond(screened, response);
    } else if (request.path == "/metrics") {
      // Every role may read.
      const absl::Status caller = Identify(request).status();
      Respond(caller.ok() ? Metrics(server_.Channel()) : caller, response);
    } else if (request.method != "POST" || !absl::ConsumePrefix(&method, "/api/")) {
      // The files hold no findings, and their script draws the sign-in page.
      if (IsPage(request.path) && absl::IsUnauthenticated(Identify(request).status())) {
        response.status = httplib::Unauthorized_401;
      }
      Respond(FindAsset(request.path), response);
    } else if (!RequiredRole(RpcName(method)).ok()) {
      Respond(OwnMethod(method, request, response), response);
    } else {
      const absl::Status admitted =
          server_.access().Admit(TokenOf(request), RpcName(method), FromOwnUser(request));
      if (admitted.ok()) return Handling::Unhandled;
      Respond(admitted, response);
      if (absl::IsResourceExhausted(admitted)) response.status = httplib::TooManyRequests_429;
    }
    return Handling::Handled;
  }

  absl::StatusOr<Content> Forward(const httplib::Request& request,
                                  const httplib::ContentReader& read) {
    if (request.path == kSubmitPath) return Submit(request, read);
    ABSL_ASSIGN_OR_RETURN(const std::string body, ReadBody(request, read));
    ABSL_ASSIGN_OR_RETURN(const Caller caller, StillPermitted(request));
    return Call(server_.Channel(caller.team.empty() ? "" : TokenOf(request)),
                request.path_params.at("method"), body);
  }

 private:
  // The token may have been revoked while the body arrived.
  absl::StatusOr<Caller> StillPermitted(const httplib::Request& request) {
    ABSL_ASSIGN_OR_RETURN(const Caller caller, Identify(request));
    ABSL_RETURN_IF_ERROR(Permit(caller, RpcName(request.path_params.at("method"))));
    return caller;
  }

  absl::StatusOr<Content> Submit(const httplib::Request& request,
                                 const httplib::ContentReader& read) {
    if (!uploads_.try_acquire()) {
      return absl::UnavailableError("the server is busy with other uploads; try again later");
    }
    const absl::Cleanup leave = [this] { uploads_.release(); };
    ABSL_ASSIGN_OR_RETURN(PrivateFolder folder, PrivateFolder::MakeForLargeFiles());
    Upload upload(std::move(folder));
    ABSL_RETURN_IF_ERROR(ReadFiles(request, read, upload));
    ABSL_ASSIGN_OR_RETURN(const Caller caller, StillPermitted(request));
    const ScopedCaller as(caller);
    absl::Time asked = absl::Now();
    bool gone = false;
    return upload.Submit(server_, [&] {
      if (!gone && absl::Now() - asked > absl::Milliseconds(100)) {
        gone = request.is_connection_closed();
        asked = absl::Now();
      }
      return gone;
    });
  }

  std::string SessionOf(const httplib::Request& request) const {
    return std::string(FindCookie(request.get_header_value("Cookie"), cookie_));
  }

  std::string TokenOf(const httplib::Request& request) {
    const std::string token = BearerToken(request.get_header_value("Authorization"));
    return token.empty() ? sessions_.TokenOf(SessionOf(request)) : token;
  }

  bool FromOwnUser(const httplib::Request& request) const {
    return server_.access().tells_users_apart() &&
           PeerIsOwnUser({request.local_addr, request.local_port},
                         {request.remote_addr, request.remote_port});
  }

  absl::StatusOr<Caller> Identify(const httplib::Request& request) {
    return server_.access().Identify(TokenOf(request), FromOwnUser(request));
  }

  void SetCookie(std::string_view value, absl::Duration age, httplib::Response& response) const {
    response.set_header("Set-Cookie", absl::StrCat(cookie_, "=", value, cookie_attributes_,
                                                   "; Max-Age=", absl::ToInt64Seconds(age)));
  }

  absl::StatusOr<Content> OwnMethod(std::string_view method, const httplib::Request& request,
                                    httplib::Response& response) {
    if (method == "SignOut") {
      sessions_.Close(SessionOf(request));
      SetCookie("", absl::ZeroDuration(), response);
      return Content{"application/json", "{}"};
    }
    ABSL_ASSIGN_OR_RETURN(const Caller caller, Identify(request));
    if (method == "GetLimits") return LimitsContent();
    if (method == "GetSession") return SessionContent(caller, server_.address());
    if (method != "SignIn") {
      return absl::NotFoundError(absl::StrCat("there is no method '", method, "'"));
    }
    // A cookie cannot renew itself: that takes the token.
    const std::string token = BearerToken(request.get_header_value("Authorization"));
    if ((!caller.team.empty() && !token.empty()) || server_.access().IsOwnerToken(token)) {
      SetCookie(sessions_.Open(token), kSessionLifetime, response);
    }
    return SessionContent(caller, server_.address());
  }

  Server& server_;
  const Binding binding_;
  // Named after the port, since a browser shares cookies among a host's ports.
  const std::string cookie_;
  const std::string cookie_attributes_;
  Sessions sessions_;
  std::counting_semaphore<> uploads_{kUploadsAtOnce};
};

void Route(httplib::Server& http, const std::shared_ptr<Site>& site) {
  http.set_default_headers({{"Content-Security-Policy", kContentSecurityPolicy},
                            {"Cross-Origin-Resource-Policy", "same-origin"},
                            {"Referrer-Policy", "same-origin"},
                            {"X-Content-Type-Options", "nosniff"},
                            {"Cache-Control", "no-cache"}});
  http.set_payload_max_length(kMaxFormBytes);
  http.set_pre_routing_handler(
      [site](const auto& request, auto& response) { return site->Receive(request, response); });
  http.Post("/api/:method", [site](const httplib::Request& request, httplib::Response& response,
                                   const httplib::ContentReader& read) {
    Respond(site->Forward(request, read), response);
  });
}

std::unique_ptr<httplib::Server> MakeHttpServer(const std::optional<TlsIdentity>& tls) {
  if (!tls) return std::make_unique<httplib::Server>();
  return std::make_unique<httplib::SSLServer>(httplib::SSLServer::PemMemory{
      tls->certificates.data(), tls->certificates.size(), tls->key.data(), tls->key.size()});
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

Dashboard::Dashboard(const std::optional<TlsIdentity>& tls) : http_(MakeHttpServer(tls)) {}

Dashboard::~Dashboard() {
  http_->stop();
  if (listener_.joinable()) listener_.join();
}

absl::StatusOr<std::unique_ptr<Dashboard>> Dashboard::Start(const std::string& address,
                                                            Server& server,
                                                            const std::optional<TlsIdentity>& tls) {
  const auto [host, port_text] = SplitAuthority(address);
  int port = 0;
  if (host.empty() || !absl::SimpleAtoi(port_text, &port) || port < 0 || port > 65535) {
    return Invalid("found '", address, "'; expected HOST:PORT, such as 127.0.0.1:7412");
  }
  std::unique_ptr<Dashboard> dashboard(new Dashboard(tls));
  httplib::Server& http = *dashboard->http_;
  if (!http.is_valid()) return Invalid("OpenSSL refuses the certificate or its key as too weak");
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
  const Binding binding{host, IsLoopback(LocalAddress(*socket))};
  Route(http, std::make_shared<Site>(server, binding, port, tls.has_value()));
  dashboard->url_ =
      absl::StrCat(tls ? "https://" : "http://", address.substr(0, address.rfind(':')), ":", port);
  dashboard->listener_ = std::thread([&http] { http.listen_after_bind(); });
  http.wait_until_ready();
  return dashboard;
}

}  // namespace opdiff::dashboard
