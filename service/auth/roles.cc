#include "service/auth/roles.h"

#include "absl/strings/escaping.h"

namespace opdiff {
namespace {

struct Rule {
  std::string_view method;
  Role role;
};

// The server refuses a call until it has a row here.
constexpr Rule kRules[] = {
    {"/grpc.health.v1.Health/Check", Role::kAnyone},
    {"/grpc.health.v1.Health/Watch", Role::kAnyone},
    {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", Role::kRead},
    {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", Role::kRead},

    {"/opdiff.v1.Backend/Describe", Role::kRead},
    {"/opdiff.v1.Backend/Run", Role::kSubmit},

    {"/opdiff.v1.Checker/ListOperators", Role::kRead},
    {"/opdiff.v1.Checker/ListBackends", Role::kRead},
    {"/opdiff.v1.Checker/Check", Role::kSubmit},
    {"/opdiff.v1.Checker/Judge", Role::kSubmit},
    {"/opdiff.v1.Checker/Generate", Role::kSubmit},
    {"/opdiff.v1.Checker/SubmitResults", Role::kSubmit},

    {"/opdiff.v1.Campaigns/GetCampaign", Role::kRead},
    {"/opdiff.v1.Campaigns/ListTriggers", Role::kRead},
    {"/opdiff.v1.Campaigns/ListCampaigns", Role::kRead},
    {"/opdiff.v1.Campaigns/GetCorpus", Role::kRead},
    {"/opdiff.v1.Campaigns/CreateCampaign", Role::kSubmit},
    {"/opdiff.v1.Campaigns/Lease", Role::kSubmit},
    {"/opdiff.v1.Campaigns/RenewLease", Role::kSubmit},
    {"/opdiff.v1.Campaigns/Report", Role::kSubmit},
    {"/opdiff.v1.Campaigns/UpdateCampaign", Role::kSubmit},

    {"/opdiff.v1.Triage/ListFindings", Role::kRead},
    {"/opdiff.v1.Triage/GetFinding", Role::kRead},
    {"/opdiff.v1.Triage/GetMatrix", Role::kRead},
    {"/opdiff.v1.Triage/ExportFinding", Role::kRead},
    {"/opdiff.v1.Triage/DumpFindings", Role::kRead},
    {"/opdiff.v1.Triage/CountFindings", Role::kRead},
    {"/opdiff.v1.Triage/Submit", Role::kSubmit},
    {"/opdiff.v1.Triage/UpdateFinding", Role::kAdmin},
    {"/opdiff.v1.Triage/UpdateFindings", Role::kAdmin},
    {"/opdiff.v1.Triage/RecordVersions", Role::kAdmin},
    {"/opdiff.v1.Triage/Recheck", Role::kAdmin},

    {"/opdiff.v1.Storage/Backup", Role::kAdmin},

    {"/opdiff.v1.Tokens/CreateToken", Role::kAdmin},
    {"/opdiff.v1.Tokens/ListTokens", Role::kAdmin},
    {"/opdiff.v1.Tokens/RevokeToken", Role::kAdmin},
};

}  // namespace

std::string_view RoleName(Role role) {
  constexpr std::string_view kNames[] = {"anyone", "read", "submit", "admin"};
  return kNames[static_cast<int>(role)];
}

absl::StatusOr<Role> ParseRole(std::string_view name) {
  for (const Role role : {Role::kRead, Role::kSubmit, Role::kAdmin}) {
    if (name == RoleName(role)) return role;
  }
  return Invalid("found the role '", name.substr(0, 40), "'; expected read, submit or admin");
}

absl::StatusOr<Role> RequiredRole(std::string_view method) {
  for (const Rule& rule : kRules) {
    if (rule.method == method) return rule.role;
  }
  return Unsupported("the server gives no role the call '", absl::CHexEscape(method.substr(0, 200)),
                     "'");
}

absl::Status Permit(const Caller& caller, std::string_view method) {
  ABSL_ASSIGN_OR_RETURN(const Role needed, RequiredRole(method));
  // Otherwise any visitor of an open server could take it over, or keep a token for later.
  if (caller.team.empty() && method.starts_with("/opdiff.v1.Tokens/")) {
    return absl::UnauthenticatedError(
        "the server has no token yet; make the first on its machine, with `opdiff tokens create "
        "--state DIR`");
  }
  if (caller.role >= needed) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat(method.substr(method.rfind('/') + 1), " needs the role ", RoleName(needed),
                   "; this token of team ", caller.team, " has the role ", RoleName(caller.role)));
}

}  // namespace opdiff
