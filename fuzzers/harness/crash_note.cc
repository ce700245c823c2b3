#include "fuzzers/harness/crash_note.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "absl/log/check.h"
#include "fuzzers/harness/slice_files.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

int Create(const std::filesystem::path& path) {
  return open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

}  // namespace

CrashNote::CrashNote(const std::filesystem::path& folder)
    : made_case_(Create(folder / scratch::kMadeCase)) {
  const int file = Create(folder / scratch::kCurrentBackend);
  // Written and not only sized, so that a full disk fails here and not in a later store.
  const char zeros[scratch::kCurrentBackendBytes] = {};
  PCHECK(write(file, zeros, sizeof(zeros)) == sizeof(zeros));
  backend_ = static_cast<char*>(mmap(nullptr, sizeof(zeros), PROT_WRITE, MAP_SHARED, file, 0));
  PCHECK(backend_ != MAP_FAILED);
  close(file);
}

void CrashNote::Write(std::string_view backend, const Case* made) {
  std::fill_n(backend_, scratch::kCurrentBackendBytes, 0);
  backend.copy(backend_, scratch::kCurrentBackendBytes - 1);
  // The case is read only while a backend is named.
  if (backend.empty() || (made == nullptr && !has_case_)) return;
  const std::string bytes = made != nullptr ? ToProto(*made).SerializeAsString() : "";
  // Shortening a file would wait for the disk.
  const std::string sized = absl::StrCat(bytes.size(), "\n", bytes);
  (void)!pwrite(made_case_, sized.data(), sized.size(), 0);
  has_case_ = made != nullptr;
}

}  // namespace opdiff
