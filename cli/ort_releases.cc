#include "cli/ort_releases.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "backends/client/private_folder.h"
#include "backends/client/spawn.h"
#include "corpus/file.h"
#include "re2/re2.h"
#include "service/findings/versions.h"

namespace opdiff::cli {
namespace {

namespace fs = std::filesystem;

// The library needs no Python, so a wheel for any will do. No one Python has all releases.
constexpr const char* kPythons[] = {"", "3.12", "3.14"};
constexpr size_t kQuotedBytes = 1000;

// Returns what pip printed. It takes only wheels, so no code of a package runs.
absl::StatusOr<std::string> Pip(const std::vector<std::string>& arguments,
                                const std::string& python) {
  // Python would otherwise import pip from the working folder first.
  std::vector<std::string> command = {"/usr/bin/env", "PYTHONSAFEPATH=1", "python3", "-m", "pip"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.insert(command.end(),
                 {"--only-binary=:all:", "--disable-pip-version-check", "--no-input"});
  if (!python.empty()) command.push_back("--python-version=" + python);
  ABSL_ASSIGN_OR_RETURN(const PrivateFolder folder, PrivateFolder::Make());
  const fs::path log = folder.path() / "log";
  ABSL_ASSIGN_OR_RETURN(const pid_t pid,
                        Spawn(command, {.input = std::nullopt, .output = log, .group = getpgrp()}));
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) return absl::ErrnoToStatus(errno, "waiting for pip");
  }
  ABSL_ASSIGN_OR_RETURN(const std::string printed, ReadFile(log));
  if (status == 0) return printed;
  const std::string_view text = absl::StripAsciiWhitespace(printed);
  return absl::UnavailableError(
      absl::StrCat("`python3 -m pip ", arguments[0],
                   "` failed: ", text.substr(text.size() - std::min(text.size(), kQuotedBytes))));
}

absl::StatusOr<fs::path> UsualCache() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value == nullptr ? "" : value);
  };
  if (const fs::path own = variable("OPDIFF_CACHE"); !own.empty()) return own / "onnxruntime";
  if (const fs::path all = variable("XDG_CACHE_HOME"); !all.empty())
    return all / "opdiff/onnxruntime";
  if (const fs::path home = variable("HOME"); !home.empty())
    return home / ".cache/opdiff/onnxruntime";
  return Invalid("$HOME is not set; give a folder with --cache");
}

// The shared libraries in a folder whose names start so. None if there is no such folder.
std::vector<fs::path> Libraries(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> found;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const fs::path& file = entry.path();
    if (file.filename().native().starts_with(prefix)) found.push_back(file);
  }
  return found;
}

}  // namespace

absl::StatusOr<OrtReleases> OrtReleases::List(fs::path cache) {
  if (cache.empty()) {
    ABSL_ASSIGN_OR_RETURN(cache, UsualCache());
  }
  OrtReleases releases(fs::absolute(cache));
  static const LazyRE2 kAvailable = {"Available versions: (.*)"};
  static const LazyRE2 kRelease = {R"(\d{1,6}(\.\d{1,6})+)"};
  absl::Status status;
  for (const char* python : kPythons) {
    const absl::StatusOr<std::string> printed = Pip({"index", "versions", "onnxruntime"}, python);
    status.Update(printed.status());
    std::string list;
    if (!printed.ok() || !RE2::PartialMatch(*printed, *kAvailable, &list)) continue;
    for (const std::string_view version : absl::StrSplit(list, ", ")) {
      if (RE2::FullMatch(version, *kRelease)) releases.pythons_.emplace(version, python);
    }
  }
  if (!releases.pythons_.empty()) return releases;
  ABSL_RETURN_IF_ERROR(status);
  return absl::NotFoundError("pip lists no release of onnxruntime");
}

std::vector<std::string> OrtReleases::Versions() const {
  std::vector<std::string> versions;
  versions.reserve(pythons_.size());
  for (const auto& [version, python] : pythons_) versions.push_back(version);
  std::ranges::sort(versions, Precedes);
  return versions;
}

// A release's folder appears whole or not at all, so other bisections may share the cache.
absl::Status OrtReleases::Install(const std::string& version) const {
  std::cerr << "Installing onnxruntime " << version << "\n";
  std::error_code error;
  fs::create_directories(cache_, error);
  std::string name = cache_ / "partial-XXXXXX";
  if (error || mkdtemp(name.data()) == nullptr) {
    return absl::ErrnoToStatus(error ? error.value() : errno, "cache " + cache_.string());
  }
  const fs::path partial = name;
  const absl::Cleanup remove = [&] { fs::remove_all(partial, error); };
  ABSL_RETURN_IF_ERROR(Pip({"install", "--no-deps", "--no-compile", "--no-user", "--target",
                            partial / "wheel", "onnxruntime==" + version},
                           pythons_.at(version))
                           .status());
  fs::create_directory(partial / "kept");
  for (const fs::path& file : Libraries(partial / "wheel/onnxruntime/capi", "libonnxruntime")) {
    fs::rename(file, partial / "kept" / file.filename());
  }
  fs::rename(partial / "kept", cache_ / version, error);
  if (!error || fs::is_directory(cache_ / version)) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), (cache_ / version).string());
}

absl::StatusOr<fs::path> OrtReleases::Library(const std::string& version) const {
  if (!fs::is_directory(cache_ / version)) ABSL_RETURN_IF_ERROR(Install(version));
  const std::vector<fs::path> found = Libraries(cache_ / version, "libonnxruntime.so");
  if (found.empty()) return absl::NotFoundError("its wheel holds no libonnxruntime.so");
  return found[0];
}

}  // namespace opdiff::cli
