#include "triage/explain/memory.h"

#include "checker/memory_fault.h"

namespace opdiff {

static_assert(static_cast<int>(MemoryFault::kOutOfBoundsWrite) == v1::MemoryFault_MAX);

void ExplainMemory(const Oracle& oracle, Backend& backend, const Watcher& watcher,
                   v1::Explanation& explanation) {
  if (!backend.info().fills_memory) return;
  for (const auto& opinion : explanation.opinions()) {
    const bool skipped =
        opinion.verdict() == v1::VERDICT_TIMEOUT || opinion.verdict() == v1::VERDICT_DISPUTED;
    if (skipped && opinion.backend() == backend.info().name) return;
  }
  // A fill that makes the case hang is not worth the whole timeout.
  const MemoryFault fault = FindMemoryFault(oracle, {.patience = 0.25}, [&](const RunOptions& how) {
    return Ask(backend, {&oracle, 1}, watcher, how)[0].outcome;
  });
  explanation.set_memory_fault(static_cast<v1::MemoryFault>(fault));
}

}  // namespace opdiff
