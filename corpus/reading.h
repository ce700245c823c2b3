// What the readers of all dialects share: they hand drafts to a Reading, which gives each its
// input data and collects the cases of the file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/limits.h"
#include "corpus/load.h"
#include "wire/onnx_import.h"

namespace opdiff {

inline constexpr int64_t kMaxFileCases = 1 << 16;

// A case as a file gives it.
struct Draft {
  // Its inputs are those for which the file has data.
  Case value;
  // All of its inputs. May be left empty if each has data, and the data's type is the only one.
  std::vector<DeclaredInput> declared;
  // The types that the file claims for computed values.
  std::map<std::string, TensorType> claimed;
  // Whether to mend what old ONNX exporters got wrong.
  bool repair = false;
  // Dimensions that the file gives computed values and that it is not held to. Generated shape
  // operands aim for them.
  std::map<std::string, Dims> suggested;
  // Whether a runtime loads the model with the open dims of `declared`.
  bool loads_open_dims = false;
  bool states_session = false;
};

class Reading {
 public:
  explicit Reading(const LoadOptions& options, std::string path = "")
      : options_(options), path_(std::move(path)) {}

  const LoadOptions& options() const { return options_; }

  // Where the file lies. Empty for content that came without one, which may name no other file.
  const std::string& path() const { return path_; }

  // Adds a case, or the reason why there is none. `place` goes before the messages of a file that
  // has several cases.
  void Add(std::string name, absl::StatusOr<Draft> draft, std::string_view place = "");

  // Counts elements against the options' limit, before they are allocated.
  absl::Status Charge(int64_t elements);

  // Fails once the file has more than kMaxFileCases, and its reader should stop.
  absl::Status CheckCaseCount() const;

  std::optional<Signature>& signature() { return signature_; }

  std::vector<LoadedCase> TakeCases() { return std::move(cases_); }

  // As in LoadedFile.
  const decltype(Session::symbols)& symbols() const { return symbols_; }
  bool states_session() const { return states_session_; }

 private:
  absl::StatusOr<Case> Complete(Draft draft);

  const LoadOptions& options_;
  std::string path_;
  int64_t elements_ = 0;
  std::vector<LoadedCase> cases_;
  std::optional<Signature> signature_;
  decltype(Session::symbols) symbols_;
  bool states_session_ = false;
};

// The row of that name in a dialect's table. `what` names the table in the message: "TOSA type".
template <typename Row, size_t kCount>
absl::StatusOr<const Row*> FindRow(const Row (&rows)[kCount], std::string_view what,
                                   std::string_view name) {
  std::string names;
  for (const Row& row : rows) {
    if (row.name == name) return &row;
    absl::StrAppend(&names, names.empty() ? "" : ", ", row.name);
  }
  return Unsupported(what, " ", name.substr(0, 80), " is not supported; opdiff reads ", names);
}

// A row of a dialect's table of element types.
struct TypeName {
  std::string_view name;
  DType dtype;
};

}  // namespace opdiff
