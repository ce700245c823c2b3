// The judgement of one backend on one case.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace opdiff {

// Numbered as opdiff.v1.Verdict.
enum class Verdict : uint8_t {
  kPass = 1,
  kMismatch,
  kDisputed,  // Right under another defensible reading of the specification.
  kCrash,
  kTimeout,
  kRejected,         // An error on a valid case that it claims to support.
  kAcceptedInvalid,  // Outputs for a case that it should have refused.
  kUnsupported,
  kUnjudged,    // Nothing to compare with.
  kInvalid,     // Of the case itself.
  kUnreadable,  // Of a file.
};

// "pass", "accepted_invalid"
std::string_view Name(Verdict verdict);
std::optional<Verdict> ParseVerdict(std::string_view name);

// Whether the backend is at fault.
bool IsFailure(Verdict verdict);

// What is wrong with the outputs of a mismatch.
enum class Symptom : uint8_t { kNone, kValues, kShape, kType, kCount };

struct Judgement {
  Verdict verdict = Verdict::kPass;
  std::string detail;
  Symptom symptom = Symptom::kNone;
  // Of a disputed verdict: what the specification leaves open.
  std::string question;
  // Of wrong values: whether all are floats within 2% of the truth, as from a loss of precision.
  bool slight = false;
};

}  // namespace opdiff
