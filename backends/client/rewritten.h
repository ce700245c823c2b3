// Runs what a rewriter has made of a model. The reference does that, so no runtime shares the
// blame.
#pragma once

#include "backends/backend.h"
#include "opdiff/v1/backend.pb.h"

namespace opdiff {

// How the detail of an invalid result begins.
inline constexpr std::string_view kInvalidRewrite = "the rewritten model is invalid: ";

// The outcome of `rewritten`, a serialized model, on each feed of `sent`. It is rejected if it is
// invalid or has lost an output, and unsupported if it has what opdiff does not specify.
Outcome RunRewritten(const v1::ModelCase& sent, const std::string& rewritten);

}  // namespace opdiff
