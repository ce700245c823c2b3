// The flags of the commands that fuzz.
#include "cli/commands/jobs.h"
#include "cli/flags/command_line.h"
#include "core/cores.h"

namespace opdiff::cli {
namespace {

void AddJobs(CLI::App& app, int& jobs, bool& sanitize) {
  app.add_option("--jobs", jobs, "Fuzzers to run at once, or `all` for one on each core [1]")
      ->check(CLI::Range(1, 1024))
      ->transform([](const std::string& text) {
        return text == "all" ? std::to_string(UsableCores()) : text;
      });
  app.add_flag("--sanitize", sanitize,
               "Run the kernels under ASan and UBSan; the default backends are every SIMD target");
}

void AddCampaign(CLI::App& app, CampaignFlags& flags, const std::string& usual_time) {
  AddList(app, "--ops", flags.ops, "Operators or families, as `opdiff ops` lists them [all]");
  app.add_option("--corpus", flags.corpus, "Seed files or folders, in place of opdiff's own")
      ->type_name("PATH");
  app.add_option("--max-nodes", flags.max_nodes, "The size of generated graphs [5]")
      ->check(CLI::Range(1, 1000));
  AddDuration(app, "--time", flags.time, "When to stop [" + usual_time + "]");
  app.add_option("--cases", flags.cases, "Stop after this many cases")->check(CLI::PositiveNumber);
  app.add_option("--seed", flags.seed, "Gives the same cases on an empty state [random]");
  app.add_flag("--invalid", flags.invalid, "Break one rule in each case; a backend must refuse it");
  app.add_option("--large-share", flags.large_share,
                 "Of the time, for cases of real size [0.25, or 0.5 with a model in --corpus]")
      ->check(CLI::Range(0.0, 0.9));
  app.add_option("--name", flags.name, "For the list of campaigns");
  AddDuration(app, "--slice", flags.slice,
              "How long a fuzzer runs before it takes up the others' corpus [10m]");
}

void DefineFuzz(CommandLine& line) {
  auto& flags = line.Keep<FuzzFlags>();
  CLI::App& app =
      line.Add(line.app(), "fuzz", "Generate cases, compare backends and keep the findings",
               "opdiff fuzz --time 10m --fail-on new --junit opdiff.xml\n"
               "  opdiff fuzz --backends ort@new=lib:libonnxruntime.so --against ort\n"
               "  opdiff fuzz --backends ort --ops pool,Conv --seed 1\n"
               "  opdiff fuzz --sanitize",
               [&] { return Fuzz(line.common(), flags); });
  line.AddBackends(app);
  AddCampaign(app, flags.campaign, "30s, unless --cases is given");
  AddJobs(app, flags.jobs, flags.sanitize);
  app.add_option("--fail-on", flags.fail_on,
                 "Exit 1 on a finding that nobody has acknowledged, or on any")
      ->check(CLI::IsMember({"new", "any"}));
  app.add_flag("--fail-on-limits", flags.fail_on_limits,
               "Count declared limits as other findings. Implies --fail-on new");
  app.add_option("--baseline", flags.baseline, "Accepted findings; any other is new")
      ->type_name("FILE");
  app.add_option("--against", flags.against,
                 "The build before a change. A finding fails the job only if that backend passes "
                 "its case. Implies --fail-on new")
      ->type_name("BACKEND");
  app.add_option("--junit", flags.junit, "Write a JUnit XML report")->type_name("FILE");
  app.add_option("--summary", flags.summary, "Write a Markdown summary")->type_name("FILE");
}

void DefineCampaigns(CommandLine& line) {
  CLI::App& campaigns = *line.app().add_subcommand("campaigns", "Steer what workers fuzz");
  campaigns.require_subcommand(1);
  auto& flags = line.Keep<CampaignFlags>();
  CLI::App& create =
      line.Add(campaigns, "create", "Start a campaign, for `opdiff work` to run",
               "opdiff campaigns create --server localhost:7411 --backends ort --time 8h",
               [&] { return CreateCampaign(line.common(), flags); });
  AddList(create, "--backends", line.common().backends,
          "Names; a worker fuzzes those that it has [all that it has]");
  AddCampaign(create, flags, "never; it counts from the first worker, less pauses");

  auto& finished = line.Keep<int>() = 20;
  line.Add(campaigns, "list", "List campaigns", "opdiff campaigns list",
           [&] { return ListCampaigns(line.common(), finished); })
      .add_option("--finished", finished, "How many finished ones to list [20]")
      ->check(CLI::NonNegativeNumber);

  auto& id = line.Keep<int64_t>();
  const auto add = [&](const std::string& name, const std::string& summary,
                       const CommandLine::Action& action) {
    line.Add(campaigns, name, summary, "opdiff campaigns " + name + " 3", action)
        .add_option("ID", id, "As `opdiff campaigns list` gives it")
        ->required();
  };
  add("show", "Show a campaign and its workers", [&] { return ShowCampaign(line.common(), id); });
  add("pause", "Free its workers for now",
      [&] { return SetCampaignState(line.common(), id, "paused"); });
  add("resume", "Let workers take it up again",
      [&] { return SetCampaignState(line.common(), id, "running"); });
  add("finish", "End it for good", [&] { return SetCampaignState(line.common(), id, "finished"); });
}

void DefineWork(CommandLine& line) {
  auto& flags = line.Keep<WorkFlags>();
  CLI::App& app =
      line.Add(line.app(), "work", "Fuzz this machine's backends for a server's campaigns",
               "opdiff work --server localhost:7411 --jobs all\n"
               "  opdiff work --server localhost:7411 --backends 'npu=exec:python npu.py'",
               [&] { return Work(line.common(), flags); });
  line.AddBackends(app);
  AddJobs(app, flags.jobs, flags.sanitize);
  app.add_option("--campaign", flags.campaign, "Only this one, until it finishes [any]")
      ->type_name("ID")
      ->check(CLI::PositiveNumber);
  app.add_flag("--exit-when-idle", flags.exit_when_idle, "End once every campaign has finished");
  AddDuration(app, "--time", flags.time, "When to stop [never]");
  app.add_option("--name", flags.name, "That no other worker has [HOST-PID]");
}

}  // namespace

void DefineJobCommands(CommandLine& line) {
  DefineFuzz(line);
  DefineCampaigns(line);
  DefineWork(line);
}

}  // namespace opdiff::cli
