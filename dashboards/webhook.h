// Announces new and regressed findings to an address of the operator's choice.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "absl/synchronization/notification.h"
#include "core/status.h"
#include "service/state.h"

namespace httplib {
class Client;
}

namespace opdiff::dashboard {

// Posts them in order, each until it is accepted. One whose answer is lost arrives twice.
class Webhook {
 public:
  // `state` outlives it.
  static absl::StatusOr<std::unique_ptr<Webhook>> Start(const std::string& url, State& state);
  ~Webhook();

 private:
  Webhook(const std::string& origin, std::string path, State& state);
  void Run();
  // Returns whether there was one.
  absl::StatusOr<bool> DeliverNext();

  const std::unique_ptr<httplib::Client> client_;
  const std::string path_;
  State& state_;
  absl::Notification stop_;
  std::thread thread_;
};

}  // namespace opdiff::dashboard
