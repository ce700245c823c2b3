// Judges several backends on one case: each against the oracle, and against each other.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "backends/backend.h"
#include "checker/oracle.h"

namespace opdiff {

struct Opinion {
  BackendInfo backend;
  Outcome outcome;
  Judgement judgement;
};

enum class Judges : uint8_t {
  kBoth,
  // The estimate only for a case that is too large for bounds. For generated cases, which are very
  // many.
  kBounds,
};

// Fills in each judgement.
//
// - A case with an operator that opdiff does not specify is judged as checker/unspecified.h says.
// - If every independent backend agrees against the reference, it is the reference that is
//   flagged, in an opinion added for it if need be.
// - Each backend is held to its own precision profile. One that has a profile has no vote.
// - On an invalid case, a backend passes by refusing it.
void JudgeAll(const Oracle& oracle, std::vector<Opinion>& opinions, Judges judges = Judges::kBoth);

// Whether JudgeAll found the reference to be wrong. The last opinion then says so.
bool FlagsReference(absl::Span<const Opinion> opinions);

// Runs the cases on each backend as one batch, and judges them. One list for each case.
std::vector<std::vector<Opinion>> Consult(absl::Span<const Oracle> oracles,
                                          absl::Span<Backend* const> backends,
                                          const RunOptions& options = {},
                                          Judges judges = Judges::kBoth);

}  // namespace opdiff
