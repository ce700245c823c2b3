// The fills that a run asks for, and what becomes of a run that writes to a border.
#pragma once

#include <string>
#include <utility>

#include "backends/backend.h"
#include "core/filled_memory.h"

namespace opdiff {

inline Fills FillsOf(const RunOptions& options) {
  return {options.fresh_fill.value_or(Fills().fresh), options.border_fill.value_or(Fills().border)};
}

// A stray write is a crash, as it is under a sanitizer, whatever the outputs are.
inline Outcome UnlessStrayWrite(Outcome outcome, const ScopedFilledTensors& tensors) {
  std::string write = tensors.StrayWrite();
  if (write.empty()) return outcome;
  return {.kind = Outcome::Kind::kCrash, .detail = std::move(write)};
}

}  // namespace opdiff
