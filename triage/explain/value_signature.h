// Some ways of going wrong point to code that operators share, such as a clamp or a comparison.
#pragma once

#include <string>

#include "triage/shrink/probe.h"

namespace opdiff {

// See opdiff.v1.Trigger.value_signature. It may run variants of the shrunk case.
std::string ValueSignature(const Oracle& shrunk, const Outcome& outcome, const Probe& probe);

}  // namespace opdiff
