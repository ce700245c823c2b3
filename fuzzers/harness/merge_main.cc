// A plain libFuzzer program with the harness's coverage and no backend, for `-merge=1`.
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>

#include "checker/oracle.h"
#include "fuzzers/harness/libfuzzer.h"

namespace opdiff {

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  // It runs beside a fuzzer, which comes first.
  setpriority(PRIO_PROCESS, 0, 10);
  return prctl(PR_SET_PDEATHSIG, SIGKILL);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::optional<v1::Case> message = ParseInput(input);
  if (!message) return 0;
  for (const uint32_t feature : message->backend_features()) CoverBackendFeature(feature);
  // Each part of a user's model is kept for its own sake.
  if (IsModelPart(message->name())) CoverBackendFeature(std::hash<std::string_view>()(input));
  if (const std::optional<Oracle> oracle = Evaluated(message)) CoverFeatures(*oracle);
  return 0;
}

}  // namespace opdiff
