// Turns files into cases. The content of a file decides its dialect. Messages name the place and
// the cause, and leave the path to the caller. Operators are validated later, by the checker.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/case.h"
#include "core/limits.h"
#include "ops/draw/signature.h"

namespace opdiff {

struct LoadedCase {
  std::string name;
  // An unimplemented error is the verdict `unsupported`, and any other is `invalid`.
  absl::StatusOr<Case> value;
  // The inputs whose data opdiff has drawn, since neither the file nor the options gave any.
  std::vector<std::string> drawn;
};

struct LoadedFile {
  std::string path;
  // "opdiff", "cann", "onnx-text", "onnx", "onnx-test", "tflite", "ort-web" or "tosa". Empty if the
  // dialect could not be told.
  std::string dialect;
  // A failure is the verdict `unreadable`, and there are no cases. Otherwise there is at least one.
  absl::Status status;
  std::vector<LoadedCase> cases;
  // For a signature of an operator that opdiff specifies: the combinations that gave cases.
  std::optional<Signature> signature;
  // Nothing suggests that the file was meant as a test. A folder run passes over it.
  bool foreign = false;
  // The dims that an ONNX model leaves open, as Session::symbols. They are no part of its cases,
  // whose session is only ever one that the file states.
  decltype(Session::symbols) symbols;
  bool states_session = false;
};

struct LoadOptions {
  // For the data that a file leaves out.
  uint64_t seed = 0;
  // These replace the file's inputs or the generated ones, by name, and may fix symbolic
  // dimensions. Recorded outputs are then dropped. An unknown name, or a wrong type or shape, is
  // an error of the case that lists its inputs.
  std::vector<NamedTensor> inputs;
  // A limit for the whole file on elements that are generated, or stored once and used many times.
  int64_t max_elements = kMaxCaseElements;
  // The lengths of symbolic dimensions. A name that a case lacks, or a length that contradicts an
  // input with data, is an error of the case that lists its symbols.
  std::map<std::string, int64_t> dims;
};

// Lists the tests at a path. A file or an ONNX test folder gives just its own path. Any other
// folder gives its files and ONNX test folders, recursively and sorted, except hidden files and
// those that are plainly not tests (documents, source code, sidecars). A missing path is returned,
// so that loading reports it. `passed_over` gets the documents and source code.
std::vector<std::string> ExpandPath(const std::string& path,
                                    std::vector<std::string>* passed_over = nullptr);

// Reads a file, or an ONNX test folder: `model.onnx`, and a case for each `test_data_set_N/`.
LoadedFile LoadPath(const std::string& path, const LoadOptions& options = {});

// Reads the content of a file. `path` only names it: nothing is opened.
LoadedFile LoadBytes(std::string_view path, std::string_view content,
                     const LoadOptions& options = {});

}  // namespace opdiff
