#include "dashboards/guard.h"

#include "wire/address.h"

namespace opdiff::dashboard {

absl::Status CheckHost(const Binding& binding, std::string_view host) {
  const std::string name = SplitAuthority(host).first;
  if (!binding.loopback || name == binding.host || IsLoopback(name)) {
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
