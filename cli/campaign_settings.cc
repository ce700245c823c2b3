#include "cli/campaign_settings.h"

#include <iostream>
#include <random>

#include "absl/strings/str_join.h"
#include "ops/operator.h"
#include "service/rpc/backend_pool.h"
#include "wire/messages.h"

namespace opdiff::cli {

v1::CampaignSettings SettingsFor(const CampaignFlags& flags,
                                 const std::vector<std::string>& specs) {
  v1::CampaignSettings settings;
  settings.set_name(ToUtf8(flags.name));
  for (const std::string& spec : specs) settings.add_backends(ToUtf8(BackendName(spec)));
  for (const std::string& op : flags.ops) settings.add_ops(ToUtf8(op));
  settings.set_max_nodes(flags.max_nodes);
  settings.set_seed(flags.seed.value_or(std::random_device()()));
  settings.set_invalid(flags.invalid);
  if (flags.large_share) settings.set_large_share(*flags.large_share);
  if (flags.slice) settings.set_slice_seconds(WholeSeconds(*flags.slice));
  return settings;
}

void PrintSignatures(const v1::CampaignSettings& settings) {
  if (settings.signatures().empty()) return;
  const auto describe = [](std::string* out, const v1::Signature& signature) {
    absl::StrAppend(out, QualifiedName(signature.domain(), signature.op()), " (",
                    signature.combinations_size(), ")");
  };
  std::cerr << (settings.only_signatures() ? "Only these operators, in " : "These operators in ")
            << "the type combinations that their signatures list: "
            << absl::StrJoin(settings.signatures(), ", ", describe) << "\n";
}

}  // namespace opdiff::cli
