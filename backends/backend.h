// Anything that runs cases.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "core/case.h"
#include "core/precision.h"

namespace opdiff {

// What a backend did with one case. The checker turns it into a verdict.
struct Outcome {
  enum class Kind : uint8_t {
    kOutputs,      // It ran the case.
    kUnsupported,  // It lacks an operator, a type or a feature, and says so.
    kRejected,     // It returned any other error.
    kCrash,        // Its process died on this case.
    kTimeout,      // It did not answer on this case.
    kUnavailable,  // It could not be asked, through no fault of the case.
  };

  Kind kind = Kind::kOutputs;
  // One for each of Case::outputs, unless the backend is at fault.
  std::vector<Tensor> outputs;
  // The backend's message, for any kind other than kOutputs.
  std::string detail;
  // Unsupported only because it is too large for a backend of this process.
  bool past_limit = false;
  // What the backend says that the case reached in it, such as edges of its code.
  std::vector<uint64_t> features;
  // What it did with each of the session's earlier feeds, if it has said.
  std::vector<Outcome> earlier;
  // What a rewriter made of the case. The outputs are the reference's on it.
  std::shared_ptr<const Case> rewritten;
};

struct BackendInfo {
  // As the user selects it: "ort:noopt".
  std::string name;
  // Backends of one family share code, so they are not independent opinions: "ort".
  std::string family;
  std::string version;
  // Runs in this process: a call is cheap, and a crash is our own.
  bool in_process = false;
  // The optimiser passes that RunOptions can disable.
  std::vector<std::string> passes;
  Precision precision;
  SessionAbilities sessions;
  // Whether it honours the fills of RunOptions.
  bool fills_memory = false;
  // The newest standard opset that it reads; 0 for no limit. A newer case runs at this one.
  int newest_opset = 0;
};

// How far a runtime may rewrite a graph before it runs it.
enum class Optimization : uint8_t { kDefault, kNone, kBasic, kExtended, kAll };

// Lets triage find what a failure needs. A backend ignores what it cannot vary.
struct RunOptions {
  Optimization optimization = Optimization::kDefault;
  std::vector<std::string> disabled_passes;
  // The factor by which the usual timeout is multiplied. A small one makes a hang cheap to shrink.
  double patience = 1;
  // Once this returns true, the remaining cases are given up as unavailable.
  std::function<bool()> cancelled;
  // Asks for Outcome::features, which may slow a backend.
  bool want_features = false;
  // The byte in each new buffer, and the byte on both sides of each tensor. Empty for the usual.
  std::optional<uint8_t> fresh_fill;
  std::optional<uint8_t> border_fill;
};

// All methods are thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const BackendInfo& info() const = 0;

  // One outcome for each case. A case that crashes or hangs does not change the others' outcomes.
  // Cases may be invalid, or use operators that opdiff does not specify.
  virtual std::vector<Outcome> Run(absl::Span<const Case> cases, const RunOptions& options) = 0;
};

}  // namespace opdiff
