// Triage of a lead, one step at a time. The usual triage runs on the answers that the device has
// given so far, and whatever else it asks for becomes a follow-up.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "backends/description.h"
#include "fuzzers/triage/reducer.h"
#include "service/leads.h"

namespace opdiff {

// The follow-ups of one step end once they have this many bytes.
inline constexpr size_t kStepBytes = 512 << 10;

// Judges a result by the device's precision. A malformed one is `rejected`.
Opinion JudgeResult(const BackendInfo& device, const Oracle& oracle, const v1::CaseResult& result);
absl::StatusOr<Suspect> JudgeTrial(const BackendInfo& device, const Trial& trial);

// It has follow-ups, a simpler case or a later stage.
struct Progress {
  Stage stage;
  std::vector<v1::Assignment> follow_ups;
  std::optional<Trial> simpler;
  // With Stage::kClosed: the shrunk and explained failure, unless the device did not repeat it.
  std::optional<v1::Failure> failure;
};

// `suspect` is the judged `evidence.simplest`. The result means nothing once `cancelled` holds.
absl::StatusOr<Progress> Pursue(const Description& device, const Lead& lead, const Suspect& suspect,
                                const Evidence& evidence, const std::function<bool()>& cancelled);

}  // namespace opdiff
