// One running harness of a campaign, which is started again when a backend inside it dies.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/status.h"
#include "opdiff/v1/finding.pb.h"

namespace opdiff::cli {

class HarnessProcess {
 public:
  // `command` lacks --scratch and --seed. `seed_list` is empty, or names the seed inputs.
  HarnessProcess(std::vector<std::string> command, std::filesystem::path folder,
                 std::string seed_list, uint64_t seed);
  ~HarnessProcess();
  HarnessProcess(const HarnessProcess&) = delete;
  HarnessProcess& operator=(const HarnessProcess&) = delete;

  absl::Status Start();
  bool running() const { return pid_ > 0; }

  // Asks it to report and exit.
  void Stop();

  // Does not wait. Gives the failure if the harness has died in a backend, and an error if it
  // could not work at all.
  absl::StatusOr<std::optional<v1::Failure>> Poll();

 private:
  absl::StatusOr<v1::Failure> Autopsy(int wait_status) const;

  const std::vector<std::string> command_;
  const std::filesystem::path folder_;
  std::string seed_list_;
  uint64_t seed_;
  pid_t pid_ = 0;
  bool stopping_ = false;
};

}  // namespace opdiff::cli
