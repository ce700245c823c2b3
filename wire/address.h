// Network addresses as people write them. No name is ever looked up.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace opdiff {

// The host, in lower case and without brackets, and the port: "[::1]:80" gives "::1" and "80".
std::pair<std::string, std::string> SplitAuthority(std::string_view authority);

// Whether the host is "localhost" or a numeric loopback address.
bool IsLoopback(const std::string& host);

// Whether a gRPC address is "unix:PATH", or "HOST:PORT" on loopback.
bool IsLocal(std::string_view address);

}  // namespace opdiff
