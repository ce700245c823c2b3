#include <iostream>

#include "cli/connection.h"
#include "cli/stop_signal.h"
#include "dashboards/dashboard.h"
#include "opdiff/v1/checker.grpc.pb.h"
#include "opdiff/v1/triage.grpc.pb.h"

namespace opdiff::cli {

absl::StatusOr<int> Serve(const CommonFlags& common, const ServeFlags& flags) {
  if (!common.server.empty()) return Invalid("serve takes --listen, not --server");
  const StopSignal stop;
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server,
                        Server::Start(ServerOptionsFor(common, flags.listen)));
  // A state folder or a backend that does not work is better known now than at the first call.
  ABSL_RETURN_IF_ERROR(
      Rpc(server->Channel(), &v1::Triage::Stub::ListFindings, v1::ListFindingsRequest()).status());
  ABSL_RETURN_IF_ERROR(
      Rpc(server->Channel(), &v1::Checker::Stub::Check, v1::CheckRequest()).status());
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<dashboard::Dashboard> pages,
                        At("--http", dashboard::Dashboard::Start(flags.http, server->Channel())));

  const std::string host = flags.listen.substr(0, flags.listen.rfind(':'));
  std::cerr << "opdiff: gRPC on "
            << (host == "unix" ? flags.listen : absl::StrCat(host, ":", server->port()))
            << "\nopdiff: dashboard on " << pages->url() << std::endl;
  while (!stop.received()) absl::SleepFor(absl::Milliseconds(100));
  return 0;
}

}  // namespace opdiff::cli
