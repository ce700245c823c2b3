// Keeps other web sites from using the dashboard through a visitor's browser.
#pragma once

#include <string>
#include <string_view>

#include "core/status.h"

namespace opdiff::dashboard {

struct Binding {
  // As the server's operator gave it.
  std::string host;
  bool loopback = false;
};

// A site can point its own name at 127.0.0.1 (DNS rebinding), but its requests still carry that
// name. Any port is accepted, for the sake of tunnels.
absl::Status CheckHost(const Binding& binding, std::string_view host);

// Takes the headers Host, Origin and Sec-Fetch-Site. A request with neither of the last two does
// not come from a page, and passes.
absl::Status CheckSameOrigin(std::string_view host, std::string_view origin,
                             std::string_view fetch_site);

}  // namespace opdiff::dashboard
