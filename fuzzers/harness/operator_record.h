// What one backend has done with each operator so far. A campaign uses it to send fewer of the
// cases that would be `unsupported`, or that would cost a restart.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "checker/oracle.h"

namespace opdiff {

class OperatorRecord {
 public:
  // Both need an oracle that has bounds.
  void Learn(const Oracle& oracle, Outcome::Kind kind);

  // The chance with which to send the case. It is never 0, since a backend may lack an operator for
  // most attributes and not for all. With `spare_restarts` it is also low for operators that have
  // often ended the backend's process.
  double Chance(const Oracle& oracle, bool spare_restarts) const;

 private:
  struct Counts {
    int64_t ran = 0;
    int64_t bad = 0;
  };

  // By operator, version and types; `bad` counts `unsupported`.
  absl::flat_hash_map<size_t, Counts> support_;
  // By operator; `bad` counts crashes and hangs.
  absl::flat_hash_map<std::string, Counts> deaths_;
};

}  // namespace opdiff
