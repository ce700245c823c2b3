// The subcommands. Each returns its exit status, or an error, which is printed and gives status 2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "core/status.h"
#include "worker/common_flags.h"

namespace opdiff::cli {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

// Flags that supply data which a test file leaves out.
struct DataFlags {
  // NAME=FILE.npy
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // NAME=N
  std::vector<std::string> dims;
  uint64_t seed = 0;
};

// The precision profile of whatever computed the outputs that the user supplies.
struct PrecisionFlags {
  std::string accumulator;
  std::string matmul;
  double extra_ulps = 0;
};

struct CheckFlags {
  std::vector<std::string> paths;
  DataFlags data;
  PrecisionFlags precision;
  bool invalid = false;
  bool nodes = false;
};
absl::StatusOr<int> Check(const CommonFlags& common, const CheckFlags& flags);

struct RunFlags {
  std::string path;
  DataFlags data;
  bool print_request = false;
  std::string out;
};
absl::StatusOr<int> Run(const CommonFlags& common, const RunFlags& flags);

struct ConvertFlags {
  // Paths, or ids of findings.
  std::vector<std::string> sources;
  // "json", "onnx" or "ort-web".
  std::string to;
  std::string out;
  // Part of the name of the cases to convert.
  std::string only;
  DataFlags data;
};
absl::StatusOr<int> Convert(const CommonFlags& common, const ConvertFlags& flags);

struct SubmitFlags {
  std::vector<std::string> paths;
  DataFlags data;
  PrecisionFlags precision;
};
absl::StatusOr<int> Submit(const CommonFlags& common, const SubmitFlags& flags);

// Which findings a command lists or changes.
struct FilterFlags {
  std::string search;
  std::string backend;
  std::string verdict;
  std::string status;
  std::string op;
  std::string severity;
  std::string kind;
  std::string group;
  std::string version;
  std::string change;
};

struct ListFlags {
  FilterFlags filter;
  bool ungrouped = false;
  std::string sort;
  bool reverse = false;
  int limit = 0;
  int offset = 0;
};
absl::StatusOr<int> ListFindings(const CommonFlags& common, const ListFlags& flags);

struct UpdateFlags {
  std::string id;
  // What follows `id`: further ids, and then the status. With a filter, `id` is the status.
  std::vector<std::string> rest;
  FilterFlags filter;
  std::string severity;
  std::string note;
  std::string link;
  bool remove_link = false;
  std::string duplicate_of;
};
absl::StatusOr<int> UpdateFinding(const CommonFlags& common, const UpdateFlags& flags);

absl::StatusOr<int> Recheck(const CommonFlags& common, const std::vector<std::string>& ids);

struct BisectFlags {
  std::string id;
  // The oldest and the newest release to try.
  std::string from;
  std::string to;
  std::string cache;
};
absl::StatusOr<int> Bisect(const CommonFlags& common, const BisectFlags& flags);

absl::StatusOr<int> ShowMatrix(const CommonFlags& common);

struct ShowFlags {
  std::string id;
  bool print_case = false;
};
absl::StatusOr<int> ShowFinding(const CommonFlags& common, const ShowFlags& flags);

struct ExportFlags {
  std::string id;
  std::string out;
};
absl::StatusOr<int> ExportFinding(const CommonFlags& common, const ExportFlags& flags);

absl::StatusOr<int> ListOperators(const CommonFlags& common);

absl::StatusOr<int> ListBackends(const CommonFlags& common);

struct ServeFlags {
  std::string listen = "127.0.0.1:7411";
  std::string http = "127.0.0.1:7412";
  std::string tls_cert;
  std::string tls_key;
  bool insecure = false;
  std::optional<int> calls_per_token;
  std::string webhook;
};
absl::StatusOr<int> Serve(const CommonFlags& common, const ServeFlags& flags);

}  // namespace opdiff::cli
