#include "wire/address.h"

#include <arpa/inet.h>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace opdiff {

std::pair<std::string, std::string> SplitAuthority(std::string_view authority) {
  const size_t colon = authority.ends_with(']') ? std::string_view::npos : authority.rfind(':');
  const std::string_view host =
      absl::StripSuffix(absl::StripPrefix(authority.substr(0, colon), "["), "]");
  return {absl::AsciiStrToLower(host),
          std::string(colon == std::string_view::npos ? "" : authority.substr(colon + 1))};
}

bool IsLoopback(const std::string& host) {
  in_addr v4;
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "::1" || host == "localhost";
}

bool IsLocal(std::string_view address) {
  return address.starts_with("unix:") || IsLoopback(SplitAuthority(address).first);
}

}  // namespace opdiff
