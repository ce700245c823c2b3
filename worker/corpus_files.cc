#include "worker/corpus_files.h"

#include "absl/strings/escaping.h"
#include "corpus/file.h"
#include "fuzzers/harness/slice_files.h"

namespace opdiff {
namespace {

constexpr size_t kUploadBytes = 2 << 20;

}  // namespace

CorpusFiles::CorpusFiles(const std::filesystem::path& folder)
    : stored_(folder / scratch::kStoredInputs), new_(folder / scratch::kNewInputs) {}

absl::Status CorpusFiles::Download(RetryingClient& client, int64_t campaign) {
  v1::GetCorpusRequest request;
  request.set_campaign_id(campaign);
  // Messages that follow one another read as one with all their entries.
  std::string pages;
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const auto page, client.Call(&v1::Campaigns::Stub::GetCorpus, request));
    if (page.entries().empty()) return WriteFile(stored_, pages);
    pages += page.SerializeAsString();
    empty_ = false;
    request.set_after(page.entries().rbegin()->id());
  }
}

void CorpusFiles::Gather(v1::RenewLeaseRequest& request) {
  for (const std::string& line : new_.NewLines()) {
    if (std::string input; absl::Base64Unescape(line, &input)) undelivered_.push_back(input);
  }
  request.clear_inputs();
  for (size_t i = 0, bytes = 0; i < undelivered_.size() && bytes < kUploadBytes; ++i) {
    request.add_inputs(undelivered_[i]);
    bytes += undelivered_[i].size();
  }
}

void CorpusFiles::Delivered(const v1::RenewLeaseRequest& request) {
  undelivered_.erase(undelivered_.begin(), undelivered_.begin() + request.inputs_size());
}

}  // namespace opdiff
