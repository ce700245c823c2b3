// The cases of a file, as requests to Check and Submit carry them.
#pragma once

#include "corpus/load.h"
#include "opdiff/v1/checker.pb.h"

namespace opdiff {

// Gives each case of a model its symbols, and returns how the file's cases are to be run.
inline v1::SessionUse PrepareSessions(LoadedFile& file) {
  if (file.states_session) return v1::SESSION_USE_EXACT;
  for (LoadedCase& loaded : file.cases) {
    if (loaded.value.ok()) loaded.value->session.symbols = file.symbols;
  }
  return v1::SESSION_USE_SHIPPED;
}

}  // namespace opdiff
