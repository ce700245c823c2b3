// Tells the user which backends have missed some of a campaign.
#pragma once

#include <filesystem>
#include <ios>
#include <map>
#include <string>
#include <vector>

#include "cli/output.h"
#include "fuzzers/attendance.h"

namespace opdiff::cli {

class AttendanceLog {
 public:
  // The file that the harnesses append to.
  explicit AttendanceLog(std::filesystem::path path) : path_(std::move(path)) {}

  // Reads the new lines, and says on standard error when a backend is lost or back.
  void Follow();

  // A sentence for each backend that the findings do not wholly cover.
  std::vector<std::string> Caveats() const;

  // Whether a backend has given no answer at all, or is unavailable now.
  bool AnyAbsent() const;

  Json ToJson() const;

 private:
  const std::filesystem::path path_;
  std::streamoff offset_ = 0;
  std::map<std::string, Attendance> totals_;
  std::map<std::string, int> changes_;
};

}  // namespace opdiff::cli
