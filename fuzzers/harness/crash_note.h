// Leaves word of who is about to run which case, for the worker to read if that kills the harness.
#pragma once

#include <filesystem>
#include <string_view>

#include "core/case.h"

namespace opdiff {

class CrashNote {
 public:
  // Writes the files of fuzzers/harness/slice_files.h in `folder`.
  explicit CrashNote(const std::filesystem::path& folder);

  // `made` is null for no case, and for libFuzzer's own input, which it saves itself.
  void Write(std::string_view backend, const Case* made);

 private:
  // Mapped, since it changes several times for each case.
  char* backend_;
  int made_case_;
  bool has_case_ = false;
};

}  // namespace opdiff
