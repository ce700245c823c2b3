// Failures that a run had no time to shrink. They wait in the stored corpus, with a note that names
// their backend, until a run with that backend has tried them again.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "opdiff/v1/case.pb.h"

namespace opdiff {

inline constexpr std::string_view kUnshrunkNote = "unshrunk on ";

inline void NoteUnshrunk(v1::Case& c, std::string_view backend) {
  c.add_notes(absl::StrCat(kUnshrunkNote, backend));
}

// Removes that note, if the case has it, and returns the backend.
inline std::optional<std::string> TakeUnshrunkNote(v1::Case& c) {
  if (c.notes().empty() || !c.notes().rbegin()->starts_with(kUnshrunkNote)) return std::nullopt;
  std::string backend = c.notes().rbegin()->substr(kUnshrunkNote.size());
  c.mutable_notes()->RemoveLast();
  return backend;
}

}  // namespace opdiff
