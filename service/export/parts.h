// What the parts of an export share.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "backends/names.h"
#include "core/case.h"
#include "corpus/writers.h"
#include "opdiff/v1/finding.pb.h"
#include "ops/bounded.h"
#include "service/findings/one_line.h"
#include "service/findings/versions.h"
#include "wire/onnx_export.h"

namespace opdiff {

// The data from which a finding's bug report and script are written.
struct Exhibit {
  // Where the legal outputs come from.
  enum class Basis : uint8_t { kNone, kSpecification, kOtherOutputs };

  v1::Finding finding;
  // Its session is the part that `model` can be run in.
  Case smallest;
  onnx::ModelProto model;
  // One for each output, unless there is no basis.
  std::vector<Bounded> expected;
  Basis basis = Basis::kNone;
  // The rule that the case breaks, if it is invalid.
  std::string broken_rule;
  // What a reader should know about the model.
  std::vector<std::string> remarks;
  VersionSummary versions;
  // The shell command that starts the backend, if the person who exports has given one.
  std::string backend_command;

  bool on_onnx_runtime() const {
    return finding.backend_family() == "ort" && backend_command.empty();
  }
  bool unoptimized() const { return WithoutBuild(finding.backend()) == "ort:noopt"; }
};

struct Script {
  std::string text;
  // Whether it reads the files beside it, because the case is too large to spell out.
  bool needs_files = false;
  // The tensor files that the script reads besides the ONNX test folder, by path.
  std::map<std::string, Tensor> tensors;
};

absl::StatusOr<Script> WriteScript(const Exhibit& exhibit);

std::string WriteReport(const Exhibit& exhibit, const Script& script);

}  // namespace opdiff
