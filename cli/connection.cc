#include "cli/connection.h"

namespace opdiff::cli {

ServerOptions ServerOptionsFor(const CommonFlags& common, const std::string& listen) {
  ServerOptions options{common.state, listen, common.backends};
  if (common.timeout) options.backend_options.timeout = *common.timeout;
  return options;
}

absl::StatusOr<Connection> Connection::Open(const CommonFlags& common, const std::string& listen) {
  Connection connection;
  connection.specs_ = common.backends;
  if (common.server.empty()) {
    ABSL_ASSIGN_OR_RETURN(connection.hosted_, Server::Start(ServerOptionsFor(common, listen)));
    connection.channel_ = connection.hosted_->Channel();
    connection.address_ = listen;
  } else {
    connection.channel_ = Dial(common.server);
    connection.address_ = common.server;
    connection.place_ = "server " + common.server;
  }
  return connection;
}

absl::Status Connection::NameBackends(
    google::protobuf::RepeatedPtrField<std::string>& names) const {
  for (const std::string& spec : specs_) {
    if (!hosted_ && BackendName(spec) != spec) {
      return Invalid("a server takes '", spec,
                     "' only from `opdiff serve --backends`; then call it ", BackendName(spec));
    }
    names.Add(ToUtf8(BackendName(spec)));
  }
  return absl::OkStatus();
}

}  // namespace opdiff::cli
