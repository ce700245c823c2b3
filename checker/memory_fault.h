// Names a fault with memory, by running a case again with other bytes in and around its buffers.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "backends/backend.h"
#include "checker/oracle.h"

namespace opdiff {

// Numbered as opdiff.v1.MemoryFault.
enum class MemoryFault : uint8_t {
  kNone,
  kUnwrittenOutput,
  kUninitialisedRead,
  kOutOfBoundsRead,
  kOutOfBoundsWrite
};

// "an unwritten output"; empty for none.
std::string_view Name(MemoryFault fault);

// `run` runs the oracle's case on a backend that fills memory, with `options` and some fills. A
// read is named only if a wrong result follows a fill in every one of several runs.
MemoryFault FindMemoryFault(const Oracle& oracle, RunOptions options,
                            absl::FunctionRef<Outcome(const RunOptions&)> run);

}  // namespace opdiff
