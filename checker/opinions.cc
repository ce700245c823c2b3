#include "checker/opinions.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "backends/local.h"
#include "backends/names.h"
#include "checker/judges.h"
#include "checker/loose.h"
#include "checker/unspecified.h"

namespace opdiff {
namespace {

bool Ran(const Opinion& opinion) { return opinion.outcome.kind == Outcome::Kind::kOutputs; }

// A backend with a precision profile is held to other bounds than the rest, and has no vote.
bool Votes(const Opinion& opinion) {
  return Ran(opinion) && opinion.backend.precision == Precision{};
}

// The families that ran the case, or those among them that agree with `model`.
std::set<std::string> Families(const Case& c, const std::vector<Opinion>& opinions,
                               const Opinion* model = nullptr) {
  std::set<std::string> families;
  for (const Opinion& opinion : opinions) {
    if (!Votes(opinion) || opinion.backend.name == kReferenceBackend) continue;
    if (model == nullptr || Agree(c, model->outcome.outputs, opinion.outcome.outputs)) {
      families.insert(opinion.backend.family);
    }
  }
  return families;
}

// Two runtimes may share a bug, so it takes three of them, or one and our own kernels.
void BlameReference(const Oracle& oracle, std::vector<Opinion>& opinions) {
  const Opinion* model = nullptr;
  for (const Opinion& opinion : opinions) {
    if (!Votes(opinion) || opinion.backend.name == kReferenceBackend) continue;
    if (opinion.judgement.verdict != Verdict::kMismatch) return;
    // Backends that each lose a few digits agree loosely, and that says nothing of the reference.
    if (opinion.judgement.basis == Basis::kEstimate && opinion.judgement.slight) return;
    model = &opinion;
  }
  if (model == nullptr) return;
  const std::set<std::string> families = Families(oracle.subject(), opinions);
  if (families.size() < (families.contains(kHighwayBackend) ? 2 : 3) ||
      Families(oracle.subject(), opinions, model) != families) {
    return;
  }
  // Whatever it has declared, a backend that meets the strict bounds bears the reference out.
  for (const Opinion& opinion : opinions) {
    if (Ran(opinion) && !Votes(opinion) &&
        oracle.JudgeByBounds({}, opinion.outcome).verdict == Verdict::kPass) {
      return;
    }
  }
  const std::string agreed =
      absl::StrCat(absl::StrJoin(families, ", "), " agree against opdiff's reference: ");
  Judgement blamed = model->judgement;
  blamed.detail.insert(0, agreed);
  for (Opinion& opinion : opinions) {
    if (opinion.judgement.verdict != Verdict::kMismatch) continue;
    opinion.judgement.verdict = Verdict::kDisputed;
    opinion.judgement.detail.insert(0, agreed);
  }
  std::erase_if(opinions, [](const Opinion& one) { return one.backend.name == kReferenceBackend; });
  const std::unique_ptr<Backend> reference = MakeReferenceBackend();
  opinions.push_back({reference->info(), reference->Run({&oracle.subject(), 1}, {})[0], blamed});
}

}  // namespace

void JudgeAll(const Oracle& oracle, std::vector<Opinion>& opinions, Judges judges) {
  if (absl::IsUnimplemented(oracle.status())) {
    std::vector<Showing> showings;
    for (Opinion& opinion : opinions) showings.push_back({&oracle.plain(), &opinion});
    if (!showings.empty()) JudgeUnspecified(oracle.status().message(), showings);
    return;
  }
  std::map<Precision, std::vector<Pending>> by_profile;
  for (Opinion& opinion : opinions) {
    const Precision& precision = opinion.backend.precision;
    if (absl::IsInvalidArgument(oracle.status())) {
      opinion.judgement = oracle.JudgeRefusal(opinion.outcome, precision);
      continue;
    }
    const bool recorded = opinion.backend.name == kRecordedBackend;
    const Tolerance tolerance = recorded ? oracle.subject().recorded_tolerance : Tolerance{};
    opinion.judgement = oracle.JudgeByBounds(precision, opinion.outcome, tolerance);
    if (judges == Judges::kBoth || absl::IsResourceExhausted(oracle.status())) {
      by_profile[precision].push_back({&opinion.outcome, tolerance, &opinion.judgement});
    }
  }
  for (const auto& [precision, pending] : by_profile) ApplyEstimate(oracle, precision, pending);
  BlameReference(oracle, opinions);
}

bool FlagsReference(absl::Span<const Opinion> opinions) {
  return !opinions.empty() && opinions.back().backend.name == kReferenceBackend &&
         IsFailure(opinions.back().judgement.verdict);
}

std::vector<std::vector<Opinion>> Consult(absl::Span<const Oracle> oracles,
                                          absl::Span<Backend* const> backends,
                                          const RunOptions& options, Judges judges) {
  std::vector<Case> cases;
  for (const Oracle& oracle : oracles) cases.push_back(oracle.subject());
  std::vector<std::vector<Opinion>> opinions(cases.size());
  if (cases.empty()) return opinions;
  for (Backend* backend : backends) {
    std::vector<Outcome> outcomes = backend->Run(cases, options);
    for (size_t i = 0; i < cases.size(); ++i) {
      opinions[i].push_back({backend->info(), std::move(outcomes[i])});
    }
  }
  for (size_t i = 0; i < cases.size(); ++i) JudgeAll(oracles[i], opinions[i], judges);
  return opinions;
}

}  // namespace opdiff
