// `opdiff --version`.
#include "core/version.h"

#include "absl/strings/str_cat.h"
#include "backends/registry.h"
#include "cli/flags/command_line.h"

namespace opdiff::cli {
namespace {

// The runtimes are asked, since another build of one may lie in the place of ours.
std::string Versions() {
  std::string text = absl::StrCat("opdiff ", kVersion);
  for (const char* name : {"highway", "ort", "torch"}) {
    const absl::StatusOr<std::unique_ptr<Backend>> backend = MakeBackend(name);
    absl::StrAppend(&text, "\n", name, " ",
                    backend.ok() ? (*backend)->info().version
                                 : absl::StrCat("unavailable: ", backend.status().message()));
  }
  return text;
}

}  // namespace

void DefineVersionFlag(CommandLine& line) {
  line.app().set_version_flag("--version", Versions,
                              "Print the versions of opdiff and its backends");
}

}  // namespace opdiff::cli
