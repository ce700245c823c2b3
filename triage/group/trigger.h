// What a failure needs, and whether another case has that. kinship.h compares two triggers.
#pragma once

#include <vector>

#include "checker/oracle.h"
#include "opdiff/v1/finding.pb.h"
#include "triage/explain/traits.h"

namespace opdiff {

// The operators and conditions of a shrunk case. Type and opset are left out: ExplainConditions
// adds them after trying the alternatives.
v1::Trigger TriggerOf(const Oracle& shrunk);

// Whether an ErrorSignature, or a trigger's message, is specific enough to identify the cause in
// any graph.
bool SignatureTellsCause(v1::Verdict verdict, std::string_view signature);
bool MessageTellsCause(v1::Verdict verdict, const v1::Trigger& trigger);

// Whether two signatures may be of one cause. A crash does not always leave a stack.
bool SignaturesAgree(v1::Verdict verdict, std::string_view a, std::string_view b);

// Matches one valid case against triggers. It computes each node's traits on first use.
class TriggerMatcher {
 public:
  explicit TriggerMatcher(const Oracle& oracle);

  // Whether the case has the trigger's nodes, with their edges and all their conditions.
  bool Fits(const v1::Trigger& trigger);

  // Whether the case's failure counts as one of the trigger's, which has that verdict, without
  // being shrunk. `isolated` says that each of its nodes has been tried alone.
  bool IsExplainedBy(const v1::Trigger& trigger, v1::Verdict verdict, std::string_view signature,
                     bool isolated);

  // By its place in WithNestedNodes. Empty for a plain node in a case with control flow, where it
  // may run many times or never.
  const Traits& TraitsAt(size_t node);

 private:
  // Finds places for the trigger's nodes after those that have `places`.
  bool Embeds(const v1::Trigger& trigger, std::vector<int>& places, int64_t& steps);

  const Oracle& oracle_;
  bool nested_;
  std::vector<const Node*> nodes_;
  std::vector<Traits> traits_;
};

}  // namespace opdiff
