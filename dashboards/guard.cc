#include "dashboards/guard.h"

#include <arpa/inet.h>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace opdiff::dashboard {

std::pair<std::string, std::string> SplitAuthority(std::string_view authority) {
  const size_t colon = authority.ends_with(']') ? std::string_view::npos : authority.rfind(':');
  const std::string_view host =
      absl::StripSuffix(absl::StripPrefix(authority.substr(0, colon), "["), "]");
  return {absl::AsciiStrToLower(host),
          std::string(colon == std::string_view::npos ? "" : authority.substr(colon + 1))};
}

bool IsLoopback(const std::string& address) {
  in_addr v4;
  if (inet_pton(AF_INET, address.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  return address == "::1";
}

absl::Status CheckHost(const Binding& binding, std::string_view host) {
  const std::string name = SplitAuthority(host).first;
  if (!binding.loopback || name == binding.host || name == "localhost" || IsLoopback(name)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(
      absl::StrCat("a request for the host '", host,
                   "'; expected localhost or a loopback address, where the dashboard listens"));
}

absl::Status CheckSameOrigin(std::string_view host, std::string_view origin,
                             std::string_view fetch_site) {
  // The browser's own word comes first: it holds behind a proxy that rewrites Host.
  const bool same = fetch_site.empty()
                        ? origin.empty() || origin == absl::StrCat("http://", host) ||
                              origin == absl::StrCat("https://", host)
                        : fetch_site == "same-origin";
  if (same) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat("a request from another site ('", origin,
                                                  "'); expected one from the dashboard's pages"));
}

}  // namespace opdiff::dashboard
