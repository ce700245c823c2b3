// `opdiff serve`: hosts the gRPC services and the dashboard.
#include <unistd.h>

#include <iostream>

#include "absl/strings/str_join.h"
#include "cli/commands/commands.h"
#include "dashboards/dashboard.h"
#include "dashboards/webhook.h"
#include "opdiff/v1/campaigns.grpc.pb.h"
#include "opdiff/v1/checker.grpc.pb.h"
#include "opdiff/v1/triage.grpc.pb.h"
#include "service/auth/owner_token.h"
#include "service/auth/tokens.h"
#include "wire/address.h"
#include "worker/server_connection.h"
#include "worker/stop_signal.h"

namespace opdiff::cli {
namespace {

// The flags whose addresses other machines may reach, if any.
std::string Exposed(const ServeFlags& flags) {
  std::vector<std::string> exposed;
  if (!IsLocal(flags.listen)) exposed.push_back("--listen " + flags.listen);
  const auto [host, port] = SplitAuthority(flags.http);
  // The dashboard refuses an address without a port for that reason.
  if (!IsLoopback(host) && !port.empty()) exposed.push_back("--http " + flags.http);
  return absl::StrJoin(exposed, " and ");
}

// What a server lacks to be safe beyond loopback, if anything.
absl::StatusOr<std::string> Lacking(const ServerOptions& options) {
  std::vector<std::string> lacking;
  if (!options.tls) lacking.emplace_back("TLS (--tls-cert and --tls-key)");
  ABSL_RETURN_IF_ERROR(State(options.state).Read([&](Database& db) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const bool issued, HasIssuedTokens(db));
    if (!issued) lacking.emplace_back("tokens (`opdiff tokens create`)");
    return absl::OkStatus();
  }));
  return absl::StrJoin(lacking, " and ");
}

// How the owner gets in from another account. A log may be read by others, so it gets no secret.
std::string OwnerHint(const Server& server, const ServerOptions& options, const std::string& url) {
  const std::string& token = options.access.owner_token;
  if (token.empty() || !server.access().Identify(token).ok()) return "";
  if (isatty(STDERR_FILENO) != 0) {
    return absl::StrCat("opdiff: from another account, open ", url, "/#token=", token, "\n");
  }
  return absl::StrCat("opdiff: another account needs the token in ",
                      (options.state / kOwnerTokenFile).string(), "\n");
}

absl::StatusOr<int> PrintSummary(const Server& server) {
  v1::ListFindingsRequest one;
  one.set_limit(1);
  ABSL_ASSIGN_OR_RETURN(const auto findings,
                        Rpc(server.Channel(), &v1::Triage::Stub::ListFindings, one));
  ABSL_ASSIGN_OR_RETURN(const auto open, Rpc(server.Channel(), &v1::Campaigns::Stub::ListCampaigns,
                                             v1::ListCampaignsRequest()));
  std::cerr << "opdiff: stopping with " << findings.total() << " findings stored and "
            << open.campaigns_size() << " campaigns unfinished\n";
  return 0;
}

}  // namespace

absl::StatusOr<int> Serve(const CommonFlags& common, const ServeFlags& flags) {
  if (!common.server.empty()) return Invalid("serve takes --listen, not --server");
  ServerOptions options = ServerOptionsFor(common, flags.listen);
  options.limits = ServerLimits::Shared();
  if (flags.calls_per_token) options.access.calls_per_token = *flags.calls_per_token;
  if (!flags.tls_cert.empty() || !flags.tls_key.empty()) {
    ABSL_ASSIGN_OR_RETURN(options.tls, ReadTlsIdentity(flags.tls_cert, flags.tls_key));
  }
  std::string warning;
  if (const std::string exposed = Exposed(flags); !exposed.empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::string lacking, Lacking(options));
    if (lacking.empty()) {
      options.access.demand = AccessOptions::Demand::kAlways;
    } else if (flags.insecure) {
      warning = absl::StrCat("opdiff: warning: listening beyond loopback without ", lacking, "\n");
    } else {
      return Invalid(exposed, ": listening beyond loopback needs ", lacking,
                     ", or else --insecure");
    }
  } else {
    options.access.demand = AccessOptions::Demand::kOfOtherUsers;
    options.access.owner_token = OwnerToken(options.state);
  }

  const StopSignal stop;
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(options));
  // A state folder or a backend that does not work is better known now than at the first call.
  ABSL_RETURN_IF_ERROR(
      Rpc(server->Channel(), &v1::Triage::Stub::ListFindings, v1::ListFindingsRequest()).status());
  ABSL_RETURN_IF_ERROR(
      Rpc(server->Channel(), &v1::Checker::Stub::Check, v1::CheckRequest()).status());
  std::unique_ptr<dashboard::Webhook> webhook;
  if (!flags.webhook.empty()) {
    ABSL_ASSIGN_OR_RETURN(
        webhook, At("--webhook", dashboard::Webhook::Start(flags.webhook, server->state())));
  }
  ABSL_ASSIGN_OR_RETURN(
      const std::unique_ptr<dashboard::Dashboard> pages,
      At("--http", dashboard::Dashboard::Start(flags.http, *server, options.tls)));

  std::cerr << "opdiff: gRPC on " << server->address() << "\nopdiff: dashboard on " << pages->url()
            << "\n"
            << OwnerHint(*server, options, pages->url()) << warning << std::flush;
  while (!stop.received()) absl::SleepFor(absl::Milliseconds(100));
  return PrintSummary(*server);
}

}  // namespace opdiff::cli
