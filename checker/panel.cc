#include "checker/panel.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "backends/local.h"
#include "backends/names.h"
#include "checker/compare.h"
#include "checker/loose.h"

namespace opdiff {
namespace {

bool Ran(const Opinion& opinion) { return opinion.outcome.kind == Outcome::Kind::kOutputs; }

// A backend with a precision profile is held to other bounds than the rest, and has no vote.
bool Votes(const Opinion& opinion) {
  return Ran(opinion) && opinion.backend.precision == Precision{};
}

// Without a specification there is no error bound. This compares `actual` with `model` loosely, at
// half the digits of the least precise output type and at least `tolerance`.
Judgement CompareLoosely(const Case& c, const std::vector<Tensor>& model,
                         const std::vector<Tensor>& actual, Tolerance tolerance = {},
                         const Precision& precision = {}) {
  if (model.size() != c.outputs.size()) return {Verdict::kMismatch, "wrong number of outputs"};
  const std::vector<Bounded> expected(model.begin(), model.end());
  return Compare(c, expected, actual, LooseTolerance(model, tolerance, precision));
}

// The families that ran the case, or those among them that agree with `model`.
std::set<std::string> Families(const Case& c, const std::vector<Opinion>& opinions,
                               const Opinion* model = nullptr) {
  std::set<std::string> families;
  for (const Opinion& opinion : opinions) {
    if (!Votes(opinion) || opinion.backend.name == kReferenceBackend) continue;
    if (model == nullptr ||
        CompareLoosely(c, model->outcome.outputs, opinion.outcome.outputs).verdict ==
            Verdict::kPass) {
      families.insert(opinion.backend.family);
    }
  }
  return families;
}

// What a case without a specification is held to.
struct Standard {
  std::vector<Tensor> outputs;
  std::string source;
};

std::optional<Standard> FindStandard(const Case& c, const std::vector<Opinion>& opinions) {
  if (const Outcome recorded = MakeRecordedBackend()->Run({&c, 1}, {})[0];
      recorded.kind == Outcome::Kind::kOutputs) {
    return Standard{recorded.outputs, "against the recorded outputs"};
  }
  const size_t voters = Families(c, opinions).size();
  for (const Opinion& opinion : opinions) {
    if (!Votes(opinion)) continue;
    const std::set<std::string> agreeing = Families(c, opinions, &opinion);
    if (agreeing.size() < 2 || 2 * agreeing.size() <= voters) continue;
    return Standard{opinion.outcome.outputs,
                    absl::StrCat("by majority vote of ", absl::StrJoin(agreeing, ", "))};
  }
  return std::nullopt;
}

void JudgeUnspecified(const Oracle& oracle, std::vector<Opinion>& opinions) {
  const Case& c = oracle.subject();
  const std::optional<Standard> standard = FindStandard(c, opinions);
  const std::string_view reason = oracle.status().message();
  for (Opinion& opinion : opinions) {
    Judgement& judgement = opinion.judgement = JudgeFailure(opinion.outcome);
    if (!Ran(opinion)) {
      // Nothing says that the case is valid, unless it has been run.
      if (!standard && judgement.verdict == Verdict::kRejected)
        judgement.verdict = Verdict::kUnjudged;
    } else if (!standard || opinion.backend.name == kRecordedBackend) {
      judgement.detail = absl::StrCat(reason, standard ? "" : ", and there is no majority");
    } else {
      judgement = CompareLoosely(c, standard->outputs, opinion.outcome.outputs,
                                 c.recorded_tolerance, opinion.backend.precision);
      absl::StrAppend(&judgement.detail, judgement.detail.empty() ? "" : "; ", "judged ",
                      standard->source, " (", reason, ")");
    }
  }
}

// Two runtimes may share a bug, so it takes three of them, or one and our own kernels.
void BlameReference(const Oracle& oracle, std::vector<Opinion>& opinions) {
  const Opinion* model = nullptr;
  for (const Opinion& opinion : opinions) {
    if (!Votes(opinion) || opinion.backend.name == kReferenceBackend) continue;
    if (opinion.judgement.verdict != Verdict::kMismatch) return;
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
        oracle.Judge(opinion.outcome).verdict == Verdict::kPass) {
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

void JudgeAll(const Oracle& oracle, std::vector<Opinion>& opinions) {
  if (absl::IsUnimplemented(oracle.status())) return JudgeUnspecified(oracle, opinions);
  for (Opinion& opinion : opinions) {
    const bool recorded = opinion.backend.name == kRecordedBackend;
    const Precision& precision = opinion.backend.precision;
    opinion.judgement =
        absl::IsInvalidArgument(oracle.status())
            ? oracle.JudgeRefusal(opinion.outcome, precision)
            : oracle.JudgeUnder(precision, opinion.outcome,
                                recorded ? oracle.subject().recorded_tolerance : Tolerance{});
  }
  BlameReference(oracle, opinions);
}

bool FlagsReference(absl::Span<const Opinion> opinions) {
  return !opinions.empty() && opinions.back().backend.name == kReferenceBackend &&
         IsFailure(opinions.back().judgement.verdict);
}

std::vector<std::vector<Opinion>> Consult(absl::Span<const Oracle> oracles,
                                          absl::Span<Backend* const> backends,
                                          const RunOptions& options) {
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
  for (size_t i = 0; i < cases.size(); ++i) JudgeAll(oracles[i], opinions[i]);
  return opinions;
}

}  // namespace opdiff
