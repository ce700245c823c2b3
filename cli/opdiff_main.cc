// The opdiff command: its flags and help. cli/commands.h does the work.
#include <functional>
#include <iostream>

#include "CLI/CLI.hpp"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "cli/commands.h"
#include "cli/device.h"
#include "cli/tokens.h"
#include "core/version.h"

namespace opdiff::cli {
namespace {

constexpr char kBackendsHelp[] =
    "reference, recorded, highway, highway:<target>, ort, ort:noopt, torch, ort@BUILD=lib:PATH, "
    "NAME=grpc[s]://HOST:PORT or NAME=exec:COMMAND";

constexpr char kIdHelp[] = "An id, or the beginning of one";

// A list is given with commas, or by repeating its flag.
void AddList(CLI::App& app, const std::string& name, std::vector<std::string>& list,
             const std::string& help) {
  app.add_option(name, list, help)->delimiter(',')->allow_extra_args(false)->type_name("A,B");
}

void AddArrays(CLI::App& app, const std::string& name, std::vector<std::string>& list,
               const std::string& help) {
  app.add_option(name, list, help + "; repeat it for others")
      ->type_name("NAME=FILE.npy")
      ->allow_extra_args(false);
}

template <typename Duration>
void AddDuration(CLI::App& app, const std::string& name, Duration& target,
                 const std::string& help) {
  app.add_option_function<std::string>(
         name,
         [name, &target](const std::string& text) {
           absl::Duration duration;
           const bool parsed =
               absl::ParseDuration(text, &duration) || absl::ParseDuration(text + "s", &duration);
           if (!parsed || duration <= absl::ZeroDuration()) {
             throw CLI::ValidationError(name,
                                        "'" + text + "' is not a time such as 30s, 10m or 2h");
           }
           target = duration;
         },
         help)
      ->type_name("TIME");
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", std::string("opdiff ") + kVersion);
    app_.require_subcommand(1);
    DefineCheck();
    DefineRun();
    DefineConvert();
    DefineFuzz();
    DefineGenerate();
    DefineSubmit();
    DefineFindings();
    AddBackends(Add(app_, "ops", "List the operators, and the backends that run each",
                    "opdiff ops --backends highway,ort",
                    [this] { return ListOperators(common_); }));
    AddBackends(Add(app_, "backends", "List the backends, or test their use of the protocol",
                    "opdiff backends\n  opdiff backends --backends 'npu=exec:python npu.py'",
                    [this] { return ListBackends(common_); }),
                "list all, and test none");
    DefineServe();
    DefineTokens();
  }

  int Main(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (argc == 1) std::cerr << app_.help();
      return app_.exit(error) == 0 ? 0 : kExitUsage;
    }
    const absl::StatusOr<int> status = action_();
    if (!status.ok()) std::cerr << "opdiff: " << status.status().message() << "\n";
    return status.value_or(kExitUsage);
  }

 private:
  using Action = std::function<absl::StatusOr<int>()>;

  CLI::App& Add(CLI::App& parent, const std::string& name, const std::string& summary,
                const std::string& examples, const Action& action) {
    CLI::App& app = *parent.add_subcommand(name, summary);
    app.get_formatter()->enable_footer_formatting(false);
    app.footer("Examples:\n  " + examples);
    app.callback([this, action] { action_ = action; });
    CLI::Option* state =
        app.add_option("--state", common_.state, "The folder of the database [.opdiff]");
    state->type_name("DIR");
    app.add_option("--server", common_.server, "A running `opdiff serve`, in place of --state")
        ->type_name("ADDRESS")
        ->excludes(state);
    app.add_option("--ca", common_.ca, "Speak TLS to --server, trusting these PEM certificates")
        ->type_name("FILE")
        ->needs("--server");
    app.add_option("--token-file", common_.token_file, "The token for --server [$OPDIFF_TOKEN]")
        ->type_name("FILE")
        ->needs("--server");
    app.add_flag("--json", common_.json, "Print JSON Lines");
    return app;
  }

  void AddBackends(CLI::App& app, const std::string& usual = "highway,ort") {
    AddList(app, "--backends", common_.backends, std::string(kBackendsHelp) + " [" + usual + "]");
    AddDuration(app, "--timeout", common_.timeout,
                "How long a backend may take on one case [10s; 2s in fuzz]");
  }

  void DefineCheck() {
    CLI::App& app =
        Add(app_, "check", "Run test files on backends and judge the outputs",
            "opdiff check corpus/seeds\n  opdiff check model.onnx --backends ort,ort:noopt",
            [this] { return Check(common_, check_); });
    app.add_option("PATH", check_.paths, "Files, folders or ONNX test folders")->required();
    AddBackends(app);
    app.add_option("--seed", check_.seed, "For input data that a file leaves out [0]");
    app.add_flag("--invalid", check_.invalid, "Run invalid cases too; a backend must refuse them");
  }

  void DefineRun() {
    CLI::App& app =
        Add(app_, "run", "Run the cases of a file and print their outputs",
            "opdiff run model.onnx --backend ort --input x=x.npy --out results", [this] {
              common_.backends = {run_backend_};
              return Run(common_, run_);
            });
    app.add_option("FILE", run_.path, "A file or an ONNX test folder")->required();
    app.add_option("--backend", run_backend_, std::string(kBackendsHelp) + " [highway]");
    AddArrays(app, "--input", run_.inputs, "Data for an input");
    app.add_option("--seed", run_.seed, "For input data that is not given [0]");
    app.add_flag("--print-request", run_.print_request,
                 "Print the Checker.Check request as JSON, in place of sending it");
    app.add_option("--out", run_.out, "Also write each output to this folder, as NAME.npy")
        ->type_name("DIR")
        ->excludes("--print-request");
  }

  void DefineConvert() {
    CLI::App& app = Add(app_, "convert", "Write cases or findings as tests in another format",
                        "opdiff convert tosa-tests --to onnx --out onnx-tests\n"
                        "  opdiff convert 3fa9 --to ort-web --out js/web/test/data/ops",
                        [this] { return Convert(common_, convert_); });
    app.add_option("SOURCE", convert_.sources, "Files, folders, or ids of findings")->required();
    app.add_option("--to", convert_.to,
                   "opdiff JSON, an ONNX test folder, or an ONNX Runtime Web test of one node")
        ->check(CLI::IsMember({"json", "onnx", "ort-web"}))
        ->required();
    app.add_option("--out", convert_.out, "The folder that gets a file or folder for each case")
        ->type_name("DIR")
        ->required();
    app.add_option("--case", convert_.only, "Only a file's cases whose name holds this text");
    AddArrays(app, "--input", convert_.inputs, "Data for an input");
    app.add_option("--seed", convert_.seed, "For input data that is not given [0]");
    AddBackends(app);
  }

  void DefineFuzz() {
    CLI::App& app = Add(app_, "fuzz", "Generate cases, compare backends and keep the findings",
                        "opdiff fuzz --time 10m --fail-on new\n"
                        "  opdiff fuzz --backends ort --ops pool,Conv --seed 1\n"
                        "  opdiff fuzz --sanitize",
                        [this] { return Fuzz(common_, fuzz_); });
    AddBackends(app);
    AddList(app, "--ops", fuzz_.ops, "Operators or families, as `opdiff ops` lists them [all]");
    app.add_option("--corpus", fuzz_.corpus, "Seed files or folders, in place of opdiff's own")
        ->type_name("PATH");
    app.add_option("--max-nodes", fuzz_.max_nodes, "The size of generated graphs [5]")
        ->check(CLI::Range(1, 1000));
    AddDuration(app, "--time", fuzz_.time, "When to stop [30s, unless --cases is given]");
    app.add_option("--cases", fuzz_.cases, "Stop after this many cases")
        ->check(CLI::PositiveNumber);
    app.add_option("--seed", fuzz_.seed, "Gives the same cases on an empty state [random]");
    app.add_option("--jobs", fuzz_.jobs, "Fuzzers to run at once [1]")->check(CLI::Range(1, 1024));
    app.add_option("--fail-on", fuzz_.fail_on, "Exit 1 on a new or regressed finding, or on any")
        ->check(CLI::IsMember({"new", "any"}));
    app.add_flag("--invalid", fuzz_.invalid,
                 "Break one rule in each case; a backend must refuse it");
    app.add_flag(
        "--sanitize", fuzz_.sanitize,
        "Run the kernels under ASan and UBSan; the default backends are every SIMD target");
  }

  void DefineGenerate() {
    CLI::App& app = Add(app_, "generate", "Write cases for a device to run, without the answers",
                        "opdiff generate --out round0 --count 1000\n"
                        "  opdiff generate --out round0 --device-ops Conv,pool --dtypes float16",
                        [this] { return Generate(common_, generate_); });
    app.add_option("--out", generate_.out, "A new folder, which gets an ONNX test folder per case")
        ->type_name("DIR")
        ->required();
    app.add_option("--count", generate_.count, "How many cases [100]")
        ->check(CLI::Range(1, 1'000'000));
    AddList(app, "--ops", generate_.ops, "Operators or families, as `opdiff ops` lists them [all]");
    app.add_option("--max-nodes", generate_.max_nodes, "The size of generated graphs [5]")
        ->check(CLI::Range(1, 64));
    app.add_option("--seed", generate_.seed, "Gives the same cases [random]");
    AddList(app, "--device-ops", generate_.device_ops, "All that the device implements [all]");
    AddList(app, "--dtypes", generate_.dtypes, "The types that any tensor may have [all]");
    app.add_option("--oldest-opset", generate_.oldest_opset, "That the device reads [any]");
    app.add_option("--newest-opset", generate_.newest_opset, "That the device reads [any]");
    app.add_option("--newest-ir-version", generate_.newest_ir_version,
                   "That the device reads [any]");
  }

  void DefineSubmit() {
    CLI::App& app =
        Add(app_, "submit", "Say whether a reported divergence is rounding, known or new",
            "opdiff submit reported-test-folder\n"
            "  opdiff submit model.onnx --input x=x.npy --output y=seen.npy\n"
            "  opdiff submit round0 --device npu --device-version 1.0 --follow-ups round1",
            [this] {
              return IsForDevice(submit_, device_) ? SubmitForDevice(common_, submit_, device_)
                                                   : Submit(common_, submit_);
            });
    app.add_option("PATH", submit_.paths, "Files, folders or ONNX test folders")->required();
    AddBackends(app);
    AddArrays(app, "--input", submit_.inputs, "Data for an input");
    AddArrays(app, "--output", submit_.outputs, "What someone saw for an output or another value");
    CLI::Option* device = app.add_option("--device", device_.name,
                                         "Who computed the outputs in a folder of `generate`");
    CLI::Option* version =
        app.add_option("--device-version", device_.version, "That findings are filed under");
    device->type_name("NAME")->needs(version);
    version->needs(device);
    app.add_option("--accumulator", device_.accumulator, "The type that it may sum in")
        ->check(CLI::IsMember({"float16", "bfloat16", "float32"}))
        ->needs(device);
    app.add_option("--matmul", device_.matmul, "What it may round operands of products to")
        ->check(CLI::IsMember({"tf32", "bfloat16", "float16"}))
        ->needs(device);
    app.add_option("--extra-ulps", device_.extra_ulps, "Its further error in each float result [0]")
        ->needs(device);
    app.add_option("--follow-ups", device_.follow_ups, "A new folder for the cases to run next")
        ->type_name("DIR");
  }

  void DefineList(CLI::App& findings) {
    CLI::App& app = Add(findings, "list", "List findings",
                        "opdiff findings list --status new --sort last_seen --limit 10\n"
                        "  opdiff findings list --backend ort --search 'pool ceil_mode' --json",
                        [this] { return ListFindings(common_, list_); });
    app.add_option("--search", list_.search, "Words that the id, title or operators all hold");
    app.add_option("--backend", list_.backend, "A backend, or a family such as ort");
    app.add_option("--verdict", list_.verdict,
                   "mismatch, crash, timeout, rejected, accepted_invalid or disputed");
    app.add_option("--status", list_.status,
                   "new, confirmed, known, duplicate, not_a_bug, fixed or regressed");
    app.add_option("--op", list_.op, "An operator of the smallest case");
    app.add_option("--sort", list_.sort,
                   "hits, last_seen, first_seen, title, backend, verdict or status [hits]");
    app.add_flag("--reverse", list_.reverse, "Reverse the order; disputed findings stay last");
    app.add_option("--limit", list_.limit, "List at most this many [all]");
    app.add_option("--offset", list_.offset, "Skip this many [0]");
  }

  void DefineUpdates(CLI::App& findings) {
    const Action update = [this] { return UpdateFinding(common_, update_); };
    CLI::App& set = Add(findings, "set", "Change the status of a finding",
                        "opdiff findings set 3fa9 known --link https://example.com/issues/7\n"
                        "  opdiff findings set 71c0 duplicate --of 3fa9 --note 'same fusion'",
                        update);
    set.add_option("ID", update_.id, kIdHelp)->required();
    set.add_option("STATUS", update_.status, "new, confirmed, known, duplicate, not_a_bug or fixed")
        ->required();
    set.add_option("--link", update_.link, "The upstream report, which `known` needs")
        ->type_name("URL");
    set.add_option("--of", update_.duplicate_of, "The other finding, which `duplicate` needs")
        ->type_name("ID");
    set.add_option("--note", update_.note, "For the finding's history");
    CLI::App& note = Add(findings, "note", "Add a note to the history of a finding",
                         "opdiff findings note 3fa9 'also wrong on the nightly build'", update);
    note.add_option("ID", update_.id, kIdHelp)->required();
    note.add_option("TEXT", update_.note, "The note")->required();
  }

  void DefineFindings() {
    CLI::App& findings = *app_.add_subcommand("findings", "Work through what fuzzing has found");
    findings.require_subcommand(1);
    DefineList(findings);
    CLI::App& show = Add(findings, "show", "Explain a finding, with its smallest case and history",
                         "opdiff findings show ID\n"
                         "  opdiff findings show ID --case >case.json && opdiff check case.json",
                         [this] { return ShowFinding(common_, show_); });
    show.add_option("ID", show_.id, kIdHelp)->required();
    show.add_flag("--case", show_.print_case, "Print only the case, as a file for `opdiff check`");
    DefineUpdates(findings);
    CLI::App& recheck = Add(
        findings, "recheck", "Replay findings on today's backends; those that pass become fixed",
        "opdiff findings recheck\n"
        "  opdiff findings recheck 3fa9 71c0 --backends ort,npu=grpc://localhost:9000",
        [this] { return Recheck(common_, recheck_ids_); });
    recheck.add_option("ID", recheck_ids_, "Ids, or their beginnings [all findings]");
    AddBackends(recheck, "each finding's own");
    Add(findings, "matrix", "Show how each backend has done on each operator",
        "opdiff findings matrix", [this] { return ShowMatrix(common_); });
    DefineExport(findings);
  }

  void DefineExport(CLI::App& findings) {
    CLI::App& app =
        Add(findings, "export", "Write a bug report with a script that shows the failure",
            "opdiff findings export ID --out bug && python bug/repro.py",
            [this] { return ExportFinding(common_, export_); });
    app.add_option("ID", export_.id)->required();
    app.add_option("--out", export_.out, "The folder to write")->type_name("DIR")->required();
    AddBackends(app);
  }

  void DefineServe() {
    CLI::App& app = Add(app_, "serve", "Host the dashboard and the gRPC services",
                        "opdiff serve --backends highway,ort,npu=grpc://localhost:9000",
                        [this] { return Serve(common_, serve_); });
    app.add_option("--listen", serve_.listen,
                   "The gRPC address; port 0 picks one [" + serve_.listen + "]")
        ->type_name("HOST:PORT");
    app.add_option("--http", serve_.http,
                   "The dashboard's address; port 0 picks one [" + serve_.http + "]")
        ->type_name("HOST:PORT");
    CLI::Option* certificate =
        app.add_option("--tls-cert", serve_.tls_cert, "A PEM certificate chain, for both addresses")
            ->type_name("FILE");
    CLI::Option* key =
        app.add_option("--tls-key", serve_.tls_key, "Its private key")->type_name("FILE");
    certificate->needs(key);
    key->needs(certificate);
    app.add_flag("--insecure", serve_.insecure, "Listen beyond loopback without TLS or tokens");
    app.add_option("--calls-per-token", serve_.calls_per_token, "Concurrent calls of a token [64]")
        ->check(CLI::PositiveNumber);
    AddBackends(app);
  }

  void DefineTokens() {
    CLI::App& tokens = *app_.add_subcommand("tokens", "Say who may use a server");
    tokens.require_subcommand(1);
    CLI::App& create =
        Add(tokens, "create", "Print a new token; the state's server then demands one",
            "opdiff tokens create --team npu --role submit >npu.token",
            [this] { return CreateToken(common_, token_); });
    create.add_option("--team", token_.team, "Whose it is, for findings' histories")->required();
    create
        .add_option("--role", token_.role,
                    "Look; also run and file cases; also triage and manage tokens")
        ->check(CLI::IsMember({"read", "submit", "admin"}))
        ->required();
    Add(tokens, "list", "List tokens, without their secrets", "opdiff tokens list",
        [this] { return ListTokens(common_); });
    Add(tokens, "revoke", "Refuse a token from now on", "opdiff tokens revoke 5c1e07a9b3d2",
        [this] { return RevokeToken(common_, token_); })
        .add_option("ID", token_.id, "As `opdiff tokens list` gives it")
        ->required();
  }

  CLI::App app_{"Fuzzing and differential testing for tensor operators", "opdiff"};
  Action action_;
  CommonFlags common_;
  CheckFlags check_;
  RunFlags run_;
  std::string run_backend_ = "highway";
  ConvertFlags convert_;
  FuzzFlags fuzz_;
  GenerateFlags generate_;
  SubmitFlags submit_;
  DeviceFlags device_;
  ListFlags list_;
  ShowFlags show_;
  UpdateFlags update_;
  std::vector<std::string> recheck_ids_;
  ServeFlags serve_;
  TokenFlags token_;
  ExportFlags export_;
};

}  // namespace
}  // namespace opdiff::cli

int main(int argc, char** argv) {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kWarning);
  try {
    return opdiff::cli::CommandLine().Main(argc, argv);
  } catch (const std::filesystem::filesystem_error& error) {
    std::cerr << "opdiff: " << error.what() << "\n";
    return opdiff::cli::kExitUsage;
  } catch (const std::bad_alloc&) {
    std::cerr << "opdiff: out of memory\n";
    return opdiff::cli::kExitUsage;
  }
}
