// `opdiff backends`: lists the backends, or tests their use of the protocol.
#include <algorithm>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "backends/client/conformance.h"
#include "cli/commands/commands.h"
#include "cli/output/output.h"
#include "cli/output/types.h"
#include "opdiff/v1/checker.grpc.pb.h"
#include "ops/operator.h"
#include "service/findings/one_line.h"
#include "service/rpc/backend_listing.h"
#include "wire/precision.h"
#include "worker/server_connection.h"

namespace opdiff::cli {
namespace {

using Entry = v1::ListBackendsResponse::Entry;
using Grade = ProtocolResult::Grade;

constexpr const char* kGrades[] = {"pass", "warn", "fail", "skip"};

std::vector<std::string> TypeNames(const v1::DescribeResponse& description) {
  std::vector<std::string> names;
  for (const int number : description.dtypes()) {
    if (const std::optional<DType> dtype = DTypeFromOnnx(number)) names.emplace_back(Name(*dtype));
  }
  return names;
}

std::string PrecisionOf(const v1::DescribeResponse& description) {
  const absl::StatusOr<Precision> precision = FromProto(description.precision());
  return precision.ok() ? ToString(*precision) : std::string(precision.status().message());
}

std::string OpsetsOf(const v1::DescribeResponse& description) {
  const int oldest = description.oldest_opset();
  const int newest = description.newest_opset();
  if (newest == 0) return oldest == 0 ? "any" : absl::StrCat("from ", oldest);
  return oldest == 0 ? absl::StrCat("to ", newest) : absl::StrCat(oldest, " to ", newest);
}

// The abilities that it declares, by their names in the protocol.
std::vector<std::string> SessionsOf(const v1::DescribeResponse& description) {
  const v1::DescribeResponse::Sessions& sessions = description.sessions();
  std::vector<std::string> names;
  if (sessions.symbolic_dims()) names.emplace_back("symbolic_dims");
  if (sessions.feeds()) names.emplace_back("feeds");
  if (sessions.threads()) names.emplace_back("threads");
  if (sessions.reuse_memory()) names.emplace_back("reuse_memory");
  return names;
}

std::string SessionsCell(const v1::DescribeResponse& description) {
  const std::vector<std::string> names = SessionsOf(description);
  if (names.size() == v1::DescribeResponse::Sessions::descriptor()->field_count()) return "all";
  return names.empty() ? "none" : absl::StrJoin(names, ",");
}

Json ToJson(const Entry& entry, const Json& tests) {
  if (!entry.error().empty()) return {{"backend", entry.name()}, {"error", entry.error()}};
  const v1::DescribeResponse& description = entry.description();
  std::vector<std::string> operators;
  Json constant_inputs = Json::object();
  for (const v1::DescribeResponse::Operator& op : description.operators()) {
    operators.push_back(QualifiedName(op.domain(), op.name()));
    for (const int position : op.constant_inputs()) {
      constant_inputs[operators.back()].push_back(position);
    }
  }
  return {{"backend", entry.name()},
          {"error", nullptr},
          {"runtime", description.name()},
          {"version", description.version()},
          {"operators", operators},
          {"only_listed_operators", description.only_listed_operators()},
          {"dtypes", TypeNames(description)},
          {"oldest_opset", description.oldest_opset()},
          {"newest_opset", description.newest_opset()},
          {"precision", PrecisionOf(description)},
          {"sessions", SessionsOf(description)},
          {"constant_inputs", constant_inputs},
          {"tests", tests}};
}

DTypeSet TypesOf(const v1::DescribeResponse& description) {
  DTypeSet types = description.dtypes().empty() ? kOrdinaryTypes : DTypeSet{};
  for (const int number : description.dtypes()) {
    if (const std::optional<DType> dtype = DTypeFromOnnx(number)) types = types | DTypeSet{*dtype};
  }
  return types;
}

void PrintEntries(const std::vector<Entry>& entries) {
  std::vector<std::vector<std::string>> rows = {
      {"BACKEND", "VERSION", "OPERATORS", "OPSETS", "TYPES", "PRECISION", "SESSIONS"}};
  for (const Entry& entry : entries) {
    if (!entry.error().empty()) continue;
    const v1::DescribeResponse& description = entry.description();
    rows.push_back(
        {Printable(entry.name()), Printable(description.version()),
         description.only_listed_operators() ? absl::StrCat(description.operators_size()) : "any",
         OpsetsOf(description), TypesCell(TypesOf(description)), PrecisionOf(description),
         SessionsCell(description)});
  }
  if (rows.size() > 1) PrintTable(rows);
  for (const Entry& entry : entries) {
    if (entry.error().empty()) continue;
    std::cout << Printable(entry.name()) << " is unavailable: " << Printable(entry.error()) << "\n";
  }
}

void Print(const ProtocolResult& result) {
  std::cout << "  " << kGrades[static_cast<int>(result.grade)] << "  " << result.test
            << (result.detail.empty() ? "" : ": ") << Printable(result.detail) << "\n";
  if (!result.advice.empty()) std::cout << "        " << WithoutEscapes(result.advice) << "\n";
  std::cout.flush();
}

std::string_view StartAdvice(std::string_view spec) {
  if (absl::StrContains(spec, "=exec:")) {
    return "The command must serve opdiff.v1.Backend, without TLS, at the address in "
           "$OPDIFF_LISTEN, and keep running. Try it by hand with OPDIFF_LISTEN=localhost:50051.\n";
  }
  if (absl::StrContains(spec, "=grpc")) {
    return "Check that a server of opdiff.v1.Backend listens there. Write grpcs:// if it uses TLS, "
           "and grpc:// if not.\n";
  }
  return "";
}

// Lists one backend of this machine and tests it. Returns whether it is fit to be fuzzed.
absl::StatusOr<bool> Examine(const std::string& spec, const CommonFlags& common) {
  const absl::StatusOr<std::unique_ptr<Backend>> backend =
      MakeBackend(spec, ServerOptionsFor(common, "").backend_options);
  if (absl::IsInvalidArgument(backend.status())) return backend.status();
  Entry entry;
  entry.set_name(ToUtf8(BackendName(spec)));
  if (backend.ok()) {
    *entry.mutable_description() = DescriptionOf(**backend);
  } else {
    entry.set_error(ToUtf8(backend.status().message()));
  }
  if (!common.json) PrintEntries({entry});
  if (!common.json && !backend.ok()) std::cout << WithoutEscapes(StartAdvice(spec));

  bool fit = backend.ok();
  Json tests = Json::array();
  if (auto* external = backend.ok() ? dynamic_cast<ExternalBackend*>(backend->get()) : nullptr) {
    if (!common.json) std::cout << "\n";
    TestProtocol(*external, [&](const ProtocolResult& result) {
      fit = fit && result.grade != Grade::kFail;
      tests.push_back({{"test", result.test},
                       {"result", kGrades[static_cast<int>(result.grade)]},
                       {"detail", result.detail},
                       {"advice", result.advice}});
      if (!common.json) Print(result);
    });
  }
  if (common.json) PrintJson(ToJson(entry, tests));
  return fit;
}

absl::StatusOr<int> List(const CommonFlags& common) {
  ABSL_ASSIGN_OR_RETURN(const ServerConnection connection, ServerConnection::Open(common));
  google::protobuf::RepeatedPtrField<std::string> names;
  ABSL_RETURN_IF_ERROR(connection.NameBackends(names));
  ABSL_ASSIGN_OR_RETURN(const auto list, connection.Call(&v1::Checker::Stub::ListBackends,
                                                         v1::ListBackendsRequest()));
  std::vector<Entry> entries;
  if (names.empty()) entries.assign(list.backends().begin(), list.backends().end());
  bool usable = true;
  for (const std::string& name : names) {
    const auto entry = std::ranges::find(list.backends(), name, &Entry::name);
    if (entry == list.backends().end()) return Invalid("the server has no backend '", name, "'");
    usable = usable && entry->error().empty();
    entries.push_back(*entry);
  }
  if (common.json) {
    for (const Entry& entry : entries) PrintJson(ToJson(entry, Json::array()));
  } else {
    PrintEntries(entries);
  }
  return usable ? 0 : kExitFailure;
}

}  // namespace

absl::StatusOr<int> ListBackends(const CommonFlags& common) {
  if (common.backends.empty() || !common.server.empty()) return List(common);
  bool fit = true;
  for (const std::string& spec : common.backends) {
    if (!common.json && &spec != &common.backends.front()) std::cout << "\n";
    ABSL_ASSIGN_OR_RETURN(const bool passed, Examine(spec, common));
    fit = fit && passed;
  }
  return fit ? 0 : kExitFailure;
}

}  // namespace opdiff::cli
