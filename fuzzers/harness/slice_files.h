// The files through which a worker and one harness talk, in the folder of their slice.
#pragma once

#include <cstddef>

namespace opdiff::scratch {

// The paths of the seed inputs, separated by commas, as libFuzzer wants them.
inline constexpr char kSeedList[] = "seeds";

// The server's corpus, as a serialized opdiff.v1.GetCorpusResponse, and a line of base64 for each
// input that the harness adds to it. A harness that is started again gets neither the corpus nor
// the seeds, since one of them may be what kills it.
inline constexpr char kStoredInputs[] = "stored";
inline constexpr char kNewInputs[] = "new";

// The harness appends a line for each of its reports that the server has acknowledged, with the
// number of cases or the id of the finding; the number of large cases, and of failing ones that
// were left unshrunk; and the lines of time_ledger.h and backend_availability.h.
inline constexpr char kJournal[] = "journal";
inline constexpr char kCasesLine[] = "cases ";
inline constexpr char kFiledLine[] = "filed ";
inline constexpr char kLargeLine[] = "large ";
inline constexpr char kUnshrunkLine[] = "unshrunk ";
// With the ids of the stored inputs that add no coverage, once all have been read.
inline constexpr char kRedundantLine[] = "redundant ";
inline constexpr char kTimeLine[] = "time ";

// The name of the backend that is running in the harness, padded with NUL.
inline constexpr char kCurrentBackend[] = "backend";
inline constexpr size_t kCurrentBackendBytes = 64;

// The input on which the harness died: a serialized opdiff.v1.Case.
inline constexpr char kArtifact[] = "artifact";

// The running case, if the harness made it from an input: by shrinking, say. It follows a line with
// its size in bytes, which is 0 for none.
inline constexpr char kMadeCase[] = "made";

// The longest input.
inline constexpr size_t kMaxInputBytes = 1 << 18;

// Exit statuses of the harness.
inline constexpr int kSetupFailed = 64;
inline constexpr int kTimedOut = 70;

}  // namespace opdiff::scratch
