// The flags of `opdiff findings`.
#include "cli/commands/jobs.h"
#include "cli/flags/command_line.h"

namespace opdiff::cli {
namespace {

constexpr char kIdHelp[] = "An id, or the beginning of one";

// `severity` is the name of that flag, which `set` needs for the new severity.
void AddFilters(CLI::App& app, FilterFlags& flags, const std::string& severity) {
  app.add_option("--search", flags.search,
                 "Words of the id, title, operators, verdict or conditions");
  app.add_option("--backend", flags.backend, "A backend or build that it fails on, or a family");
  app.add_option("--verdict", flags.verdict, "How the backend fails")
      ->type_name("{mismatch,crash,timeout,rejected,accepted_invalid,disputed}");
  app.add_option("--status", flags.status, "Where triage stands")
      ->type_name("{open,new,confirmed,known,duplicate,not_a_bug,fixed,regressed}");
  app.add_option("--op", flags.op, "An operator of the smallest case, or a part of its name");
  app.add_option(severity, flags.severity, "The severity that it has")
      ->type_name("{critical,high,medium,low}");
  app.add_option("--kind", flags.kind, "Defects, declared limits or disputed findings")
      ->type_name("{defect,limit,disputed}");
  app.add_option("--group", flags.group, "All that share a cause with this finding")
      ->type_name("ID");
  app.add_option("--version", flags.version, "A version of a backend that it fails on");
  app.add_option("--change", flags.change, "What happened to it between releases")
      ->type_name("{regression,fix}");
}

void DefineList(CommandLine& line, CLI::App& findings) {
  auto& flags = line.Keep<ListFlags>();
  CLI::App& app = line.Add(findings, "list", "List findings, the most severe first",
                           "opdiff findings list --status new --sort last_seen --limit 10\n"
                           "  opdiff findings list --backend ort --search 'pool ceil_mode' --json\n"
                           "  opdiff findings list --backend ort@new --change regression",
                           [&] { return ListFindings(line.common(), flags); });
  AddFilters(app, flags.filter, "--severity");
  app.add_flag("--ungrouped", flags.ungrouped, "A row for each finding, not one for each group");
  app.add_option("--sort", flags.sort, "The order [severity]")
      ->type_name("{severity,hits,last_seen,first_seen,title,backend,verdict,status}");
  app.add_flag("--reverse", flags.reverse,
               "Reverse the order; declared limits and disputed findings stay last");
  app.add_option("--limit", flags.limit, "List at most this many [all]");
  app.add_option("--offset", flags.offset, "Skip this many [0]");
}

void DefineBisect(CommandLine& line, CLI::App& findings) {
  auto& flags = line.Keep<BisectFlags>();
  CLI::App& app =
      line.Add(findings, "bisect", "Find the first and last bad release of ONNX Runtime, from PyPI",
               "opdiff findings bisect 3fa9\n"
               "  opdiff findings bisect 3fa9 --from 1.22.0 --json",
               [&] { return Bisect(line.common(), flags); });
  app.add_option("ID", flags.id, kIdHelp)->required();
  app.add_option("--from", flags.from, "The oldest release to try [1.19.0]")->type_name("VERSION");
  app.add_option("--to", flags.to, "The newest release to try [the newest]")->type_name("VERSION");
  app.add_option("--cache", flags.cache, "Where releases are kept [~/.cache/opdiff/onnxruntime]")
      ->type_name("DIR");
  AddDuration(app, "--timeout", line.common().timeout, "How long one run may take [10s]");
}

void DefineUpdates(CommandLine& line, CLI::App& findings) {
  auto& flags = line.Keep<UpdateFlags>();
  const CommandLine::Action update = [&] { return UpdateFinding(line.common(), flags); };
  CLI::App& set =
      line.Add(findings, "set", "Change the status or severity of findings",
               "opdiff findings set 3fa9 known --link https://example.com/issues/7\n"
               "  opdiff findings set 71c0 08be duplicate --of 3fa9 --note 'same fusion'\n"
               "  opdiff findings set --group 3fa9 confirmed\n"
               "  opdiff findings set --op LRN --status new --severity low",
               update);
  set.usage("Usage: opdiff findings set [OPTIONS] [ID...] [STATUS]");
  set.add_option("ID", flags.id, "Ids, or their beginnings; or else give the filters of `list`");
  set.add_option("STATUS", flags.rest, "Their new status")
      ->type_name("{new,confirmed,known,duplicate,not_a_bug,fixed}");
  set.add_option("--severity", flags.severity, "Their new severity; `auto` is the computed one")
      ->type_name("{critical,high,medium,low,auto}");
  set.add_option("--link", flags.link, "The upstream report, which `known` needs")
      ->type_name("URL");
  set.add_flag("--remove-link", flags.remove_link, "Forget the upstream report");
  set.add_option("--of", flags.duplicate_of, "The other finding, which `duplicate` needs")
      ->type_name("ID");
  set.add_option("--note", flags.note, "For the finding's history");
  AddFilters(set, flags.filter, "--with-severity");
  CLI::App& note = line.Add(findings, "note", "Add a note to the history of a finding",
                            "opdiff findings note 3fa9 'also wrong on the nightly build'", update);
  note.add_option("ID", flags.id, kIdHelp)->required();
  note.add_option("TEXT", flags.note, "The note")->required();
}

void DefineExport(CommandLine& line, CLI::App& findings) {
  auto& flags = line.Keep<ExportFlags>();
  CLI::App& app =
      line.Add(findings, "export", "Write a bug report with a script that shows the failure",
               "opdiff findings export ID --out bug && python bug/repro.py",
               [&] { return ExportFinding(line.common(), flags); });
  app.add_option("ID", flags.id)->required();
  app.add_option("--out", flags.out, "The folder to write")->type_name("DIR")->required();
  line.AddBackends(app);
}

void DefineBaseline(CommandLine& line, CLI::App& findings) {
  auto& path = line.Keep<std::string>();
  line.Add(findings, "baseline",
           "Add the open findings to a file of accepted ones, and drop the fixed",
           "opdiff findings baseline opdiff-baseline.json",
           [&] { return UpdateBaseline(line.common(), path); })
      .add_option("FILE", path, "For `opdiff fuzz --baseline`")
      ->required();
}

}  // namespace

void DefineFindingCommands(CommandLine& line) {
  auto& flags = line.Keep<ShowFlags>();
  auto& ids = line.Keep<std::vector<std::string>>();
  CLI::App& findings =
      *line.app().add_subcommand("findings", "Work through what fuzzing has found");
  findings.require_subcommand(1);
  DefineList(line, findings);
  CLI::App& show =
      line.Add(findings, "show", "Explain a finding, with its smallest case and history",
               "opdiff findings show ID\n"
               "  opdiff findings show ID --case >case.json && opdiff check case.json",
               [&] { return ShowFinding(line.common(), flags); });
  show.add_option("ID", flags.id, kIdHelp)->required();
  show.add_flag("--case", flags.print_case, "Print only the case, as a file for `opdiff check`");
  DefineUpdates(line, findings);
  CLI::App& recheck = line.Add(
      findings, "recheck", "Replay findings on today's backends; those that pass become fixed",
      "opdiff findings recheck\n"
      "  opdiff findings recheck 3fa9 71c0 --backends ort,npu=grpc://localhost:9000",
      [&] { return Recheck(line.common(), ids); });
  recheck.add_option("ID", ids, "Ids, or their beginnings [all findings]");
  line.AddBackends(recheck, "each finding's own");
  line.Add(findings, "matrix", "Show how each backend has done on each operator",
           "opdiff findings matrix", [&] { return ShowMatrix(line.common()); });
  DefineBisect(line, findings);
  DefineExport(line, findings);
  DefineBaseline(line, findings);
}

}  // namespace opdiff::cli
