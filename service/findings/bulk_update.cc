#include "service/findings/bulk_update.h"

#include <set>

#include "absl/strings/ascii.h"
#include "service/findings/findings.h"
#include "service/findings/lifecycle.h"
#include "service/findings/listing.h"

namespace opdiff {

absl::StatusOr<std::vector<std::string>> IdsToUpdate(Database& db,
                                                     const v1::UpdateFindingsRequest& request) {
  std::vector<std::string> ids;
  if (request.ids().empty()) {
    ABSL_ASSIGN_OR_RETURN(ids, FilteredIds(db, request.filter()));
    if (ids.empty()) return absl::NotFoundError("no findings match");
    return ids;
  }
  if (request.filter().ByteSizeLong() > 0) {
    return Invalid("found both ids and a filter; expected one or the other");
  }
  std::set<std::string> seen;
  for (const std::string& prefix : request.ids()) {
    ABSL_ASSIGN_OR_RETURN(const std::string id, ResolveId(db, prefix));
    if (seen.insert(id).second) ids.push_back(id);
  }
  return ids;
}

absl::Status UpdateFindings(Database& db, const v1::UpdateFindingsRequest& request, int64_t now,
                            v1::UpdateFindingsResponse& response) {
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> ids, IdsToUpdate(db, request));
  v1::UpdateFindingRequest change = request.change();
  // A whole group can so become duplicates of one of its members.
  if (ids.size() > 1 && !absl::StripAsciiWhitespace(change.duplicate_of()).empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string original, ResolveId(db, change.duplicate_of()));
    std::erase(ids, original);
  }
  for (const std::string& id : ids) {
    change.set_id(id);
    v1::Finding& finding = *response.add_findings();
    const absl::Status status = UpdateFinding(db, change, now, finding);
    if (!status.ok()) return ids.size() > 1 ? At("nothing was changed: " + id, status) : status;
    finding.clear_explanation();
  }
  return absl::OkStatus();
}

}  // namespace opdiff
