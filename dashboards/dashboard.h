// The triage dashboard: the pages of web/, and the calls of api.h that they make.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "core/status.h"
#include "service/server.h"

namespace httplib {
class Server;
}

namespace opdiff::dashboard {

class Dashboard {
 public:
  // Serves on "HOST:PORT" until it is destroyed. `server` outlives it, and says who may do what.
  static absl::StatusOr<std::unique_ptr<Dashboard>> Start(const std::string& address,
                                                          Server& server,
                                                          const std::optional<TlsIdentity>& tls);
  ~Dashboard();

  // With the port that the system picked, if the address ended in ":0".
  const std::string& url() const { return url_; }

 private:
  explicit Dashboard(const std::optional<TlsIdentity>& tls);

  std::unique_ptr<httplib::Server> http_;
  std::thread listener_;
  std::string url_;
};

}  // namespace opdiff::dashboard
