// Tells a backend that fails at random, whatever the case, from a case that is flaky.
#pragma once

#include <functional>
#include <optional>

#include "opdiff/v1/finding.pb.h"
#include "triage/shrink/probe.h"

namespace opdiff {

// Runs trivial cases of operators that `suspect` lacks, often enough to see them fail if they did
// at the suspect's `rate`. If they do, returns that as a failure with Trigger.any_case.
std::optional<v1::Failure> FailsOnAnyCase(Backend& backend, const Case& suspect, Verdict verdict,
                                          Probe::Rate rate, const Watcher& watcher,
                                          const std::function<bool()>& cancelled);

}  // namespace opdiff
