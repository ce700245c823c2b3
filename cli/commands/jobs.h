// The commands for fuzzing, campaigns, workers, baselines and backups.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/commands/commands.h"

namespace opdiff::cli {

// What to generate, and for how long.
struct CampaignFlags {
  std::string name;
  std::vector<std::string> ops;
  std::vector<std::string> corpus;
  int max_nodes = 5;
  std::optional<absl::Duration> time;
  int64_t cases = 0;
  std::optional<uint64_t> seed;
  bool invalid = false;
  std::optional<double> large_share;
  std::optional<absl::Duration> slice;
};

struct FuzzFlags {
  CampaignFlags campaign;
  int jobs = 1;
  bool sanitize = false;
  std::string fail_on;
  bool fail_on_limits = false;
  std::string baseline;
  // The spec of the build before a change, or the name of one of --backends.
  std::string against;
  std::string junit;
  std::string summary;
};
absl::StatusOr<int> Fuzz(const CommonFlags& common, const FuzzFlags& flags);

absl::StatusOr<int> UpdateBaseline(const CommonFlags& common, const std::string& path);

absl::StatusOr<int> CreateCampaign(const CommonFlags& common, const CampaignFlags& flags);
absl::StatusOr<int> ListCampaigns(const CommonFlags& common, int finished);
absl::StatusOr<int> ShowCampaign(const CommonFlags& common, int64_t id);
absl::StatusOr<int> SetCampaignState(const CommonFlags& common, int64_t id,
                                     const std::string& state);

struct WorkFlags {
  std::string name;
  int64_t campaign = 0;
  int jobs = 1;
  bool sanitize = false;
  std::optional<absl::Duration> time;
  bool exit_when_idle = false;
};
absl::StatusOr<int> Work(const CommonFlags& common, const WorkFlags& flags);

absl::StatusOr<int> Backup(const CommonFlags& common, const std::string& out);

}  // namespace opdiff::cli
