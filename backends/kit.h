// The C++ kit: serves a function as a backend, for `NAME=exec:PROGRAM`. If the program has code
// that was compiled with SanitizerCoverage, its results carry the edges that they reached.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "backends/local.h"  // IWYU pragma: export
#include "core/dtype.h"
#include "core/precision.h"

namespace opdiff {

// What a backend says of itself. opdiff sends it only the cases that fit.
struct Declaration {
  // The runtime, and the version that findings are filed under.
  std::string name;
  std::string version;
  // The standard ONNX operators that it implements. Empty means any operator, of any domain.
  std::vector<std::string> operators;
  // The types that any tensor of a case may have. The narrow ones are sent only if they are here.
  DTypeSet dtypes = kOrdinaryTypes;
  Precision precision;
  // By operator, as "Reshape" or "tosa.TABLE", the positions of the inputs that must be constant.
  std::map<std::string, std::vector<int>> constant_inputs;

  // For ServeLoader only: whether a model may leave axes open, and may get several feeds.
  bool symbolic_dims = true;
  bool feeds = true;
  // Whether it honours these members of Case::session.
  bool threads = false;
  bool reuse_memory = false;

  // Whether the kit fills new memory and puts borders around each Tensor, so that triage can name a
  // fault with memory. Turn it off for a runtime that reserves far more memory than it touches.
  bool fills_memory = true;
};

// Serves at $OPDIFF_LISTEN until the process is killed, and may call `run` from several threads.
// Returns an exit status only if it cannot listen.
int ServeBackend(const Declaration& declaration, CaseRunner run);

// Runs a loaded model on one feed. A failure means what a CaseRunner's does, and later feeds still
// run. The outputs are copied before the next call.
using FeedRunner = std::function<absl::StatusOr<std::vector<Tensor>>(const Feed&)>;

// Loads a model. Its `inputs` are the first feed, and `session.symbols` names the axes on which
// later feeds may differ. It outlives the runner.
using ModelLoader = std::function<absl::StatusOr<FeedRunner>(const Case& model)>;

// As ServeBackend, for a runtime that loads a model once and runs it many times. A runner is called
// only on the thread that loaded it.
int ServeLoader(const Declaration& declaration, ModelLoader load);

}  // namespace opdiff
