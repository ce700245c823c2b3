// How much a finding matters.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/status.h"
#include "opdiff/v1/finding.pb.h"

namespace opdiff {

// The database stores these numbers.
enum class Severity : uint8_t { kLow, kMedium, kHigh, kCritical };

std::string_view Name(Severity severity);
absl::StatusOr<Severity> ParseSeverity(std::string_view name);

struct Assessment {
  Severity severity = Severity::kLow;
  std::string reason;
  // Orders the findings of one severity, greatest first. It is the relative error, at most 1, plus
  // 2 for each raise that a critical finding could not take.
  double weight = 1;
};

// Reads the finding's verdict, detail, explanation and status, and its fields `declared_limit`,
// `met_by_model` and `regressed_in`.
Assessment Assess(const v1::Finding& finding);

// "an unwritten output". Empty for none.
std::string_view InWords(v1::MemoryFault fault);

}  // namespace opdiff
