// Who is calling, and how many calls each token has under way.
#pragma once

#include <condition_variable>
#include <deque>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "service/roles.h"
#include "service/state.h"

namespace opdiff {

inline constexpr int kDefaultCallsPerToken = 64;

struct AccessOptions {
  enum class Demand {
    // For a socket that only the owner of the state folder can reach.
    kNever,
    // From the state's first token on, even if all are revoked later.
    kOnceIssued,
    kAlways,
  };
  Demand demand = Demand::kOnceIssued;
  int calls_per_token = kDefaultCallsPerToken;
};

// Thread-safe. It asks the database each time, so what another process revokes is refused at once.
class Access {
 public:
  Access(std::filesystem::path state, AccessOptions options)
      : state_(std::move(state)), options_(options) {}

  // While the server demands no token, everybody is an admin without a team.
  absl::StatusOr<Caller> Identify(std::string_view token);

  // Identifies the caller, checks the role, and keeps a place among the token's calls.
  absl::Status Admit(std::string_view token, std::string_view method);

  // Bracket the work of a call. Enter takes the place that Admit kept or, if that has lapsed, waits
  // for one. It gives the token's team, or nothing for a token that was never admitted.
  std::string Enter(std::string_view token);
  void Leave(std::string_view token);

 private:
  struct Usage {
    std::string team;
    // When each call was admitted whose request is still arriving.
    std::deque<absl::Time> arriving;
    int waiting = 0;
    int running = 0;
  };

  // Its own, so that a long listing of findings holds up no other call.
  State state_;
  const AccessOptions options_;
  std::mutex mutex_;
  std::condition_variable left_;
  // By the token's hash.
  std::map<std::string, Usage> usage_;
};

}  // namespace opdiff
