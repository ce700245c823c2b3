// The triage dashboard: the pages of web/, and the calls of api.h that they make.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "core/status.h"

namespace grpc {
class Channel;
}
namespace httplib {
class Server;
}

namespace opdiff::dashboard {

class Dashboard {
 public:
  // Serves on "HOST:PORT" until it is destroyed. `triage` leads to the Triage service.
  static absl::StatusOr<std::unique_ptr<Dashboard>> Start(
      const std::string& address, const std::shared_ptr<grpc::Channel>& triage);
  ~Dashboard();

  // With the port that the system picked, if the address ended in ":0".
  const std::string& url() const { return url_; }

 private:
  Dashboard();

  std::unique_ptr<httplib::Server> http_;
  std::thread listener_;
  std::string url_;
};

}  // namespace opdiff::dashboard
