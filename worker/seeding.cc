#include "worker/seeding.h"

#include <iostream>
#include <map>

#include "absl/algorithm/container.h"
#include "backends/registry.h"
#include "corpus/file.h"
#include "corpus/load.h"
#include "fuzzers/generate/model_parts.h"
#include "fuzzers/generate/seeds.h"
#include "fuzzers/generate/settings.h"
#include "fuzzers/harness/slice_files.h"
#include "service/findings/one_line.h"
#include "wire/messages.h"

namespace opdiff {
namespace {

// A harness runs every seed before it looks at the clock or makes a case.
constexpr size_t kMaxSeeds = 1000;

// A smaller case loses nothing when it is adapted.
constexpr int64_t kLeastModelElements = 1 << 10;

// Counts by kind, each with its first example.
class Remarks {
 public:
  void Add(const std::string& kind, std::string example) {
    ++kinds_.try_emplace(kind, 0, std::move(example)).first->second.first;
  }

  void Print() const {
    for (const auto& [kind, entry] : kinds_) {
      std::cerr << OnOneLine(absl::StrCat(kind, ": ", entry.first, ", such as ", entry.second))
                << "\n";
    }
  }

 private:
  std::map<std::string, std::pair<int, std::string>> kinds_;
};

// An even sample of the seeds, however many there are.
class Reservoir {
 public:
  explicit Reservoir(Rng& rng) : rng_(rng) {}

  void Add(Case c) {
    for (Output& output : c.outputs) output.recorded.reset();
    std::string input = ToProto(c).SerializeAsString();
    if (input.size() > scratch::kMaxInputBytes) return;
    if (++count_ <= kMaxSeeds) return inputs_.push_back(std::move(input));
    if (const size_t place = rng_.Below(static_cast<int64_t>(count_)); place < kMaxSeeds) {
      inputs_[place] = std::move(input);
    }
  }

  absl::StatusOr<std::vector<std::string>> Write(const std::filesystem::path& prefix) const {
    if (count_ > kMaxSeeds) std::cerr << "Sampled " << kMaxSeeds << " of " << count_ << " seeds\n";
    std::vector<std::string> paths;
    for (const std::string& input : inputs_) {
      paths.push_back(absl::StrCat(prefix.string(), paths.size()));
      ABSL_RETURN_IF_ERROR(WriteFile(paths.back(), input));
    }
    return paths;
  }

 private:
  Rng& rng_;
  size_t count_ = 0;
  std::vector<std::string> inputs_;
};

// What the files hold. Cases wait in a small form, since any file may narrow the generator.
class Corpus {
 public:
  // `users` is false for opdiff's own seeds.
  Corpus(const Generator& generator, uint64_t seed, bool users)
      : generator_(generator), seed_(seed), users_(users) {}

  void Load(const std::string& path, bool named) {
    const LoadedFile file = LoadPath(path, {.seed = seed_});
    if (file.foreign && !named) return;
    if (!file.status.ok()) {
      return remarks_.Add("Unreadable files, not used",
                          absl::StrCat(path, ": ", file.status.message()));
    }
    (file.dialect == "cann" ? has_signatures_ : has_others_) = true;
    if (file.signature) Merge(*file.signature);
    for (const auto& [name, c, drawn] : file.cases) {
      const std::string place = absl::StrCat(path, name.empty() ? "" : ": ", name);
      if (c.ok()) {
        Take(*c, place, /*from_signature=*/file.signature.has_value());
      } else {
        remarks_.Add(absl::IsUnimplemented(c.status()) ? "Unsupported cases, not used"
                                                       : "Invalid cases, not used",
                     absl::StrCat(path, ": ", c.status().message()));
      }
    }
  }

  void AddSignaturesTo(v1::CampaignSettings& settings) const {
    for (const auto& [op, signature] : signatures_) *settings.add_signatures() = ToProto(signature);
    settings.set_only_signatures(has_signatures_ && !has_others_);
  }

  // `generator` has the signatures too.
  absl::StatusOr<std::vector<std::string>> Write(const Generator& generator,
                                                 const std::filesystem::path& folder) {
    Reservoir reservoir(rng_);
    for (Case& c : cases_) {
      if (generator.Covers(c)) {
        reservoir.Add(std::move(c));
        continue;
      }
      for (Case& seed : AdaptedSeeds(c, generator, rng_)) reservoir.Add(std::move(seed));
    }
    ABSL_ASSIGN_OR_RETURN(std::vector<std::string> paths, reservoir.Write(folder / "seed"));
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> parts, parts_.Write(folder / "part"));
    if (!parts.empty()) {
      std::cerr << parts.size() << " nodes and subgraphs will be run at their own shapes\n";
    }
    paths.insert(paths.end(), parts.begin(), parts.end());
    return paths;
  }

  const Remarks& remarks() const { return remarks_; }

 private:
  void Merge(const Signature& signature) {
    Signature& merged =
        signatures_.try_emplace(signature.op, Signature{signature.op}).first->second;
    for (const TypeCombination& types : signature.combinations) {
      if (!absl::c_linear_search(merged.combinations, types)) merged.combinations.push_back(types);
    }
  }

  void Take(const Case& c, const std::string& place, bool from_signature) {
    if (IsSeed(c, generator_)) {
      cases_.push_back(c);
      if (users_ && !from_signature) cases_.back().name = kUsersCaseName;
      return;
    }
    if (users_ && LeafElements(c) >= kLeastModelElements) TakeParts(c, place);
    std::vector<Case> seeds = AdaptedSeeds(c, generator_, rng_);
    if (seeds.empty()) {
      const bool selected =
          absl::c_any_of(c.nodes, [&](const Node& node) { return generator_.Selects(node); });
      remarks_.Add(selected ? "Cases that cannot be regenerated, not used"
                            : "Cases with no operator that is specified and selected, not used",
                   place);
    } else if (!from_signature) {
      remarks_.Add("Cases that are large, old, invalid or partly of other operators, adapted",
                   place);
    }
    absl::c_move(seeds, std::back_inserter(cases_));
  }

  void TakeParts(const Case& model, const std::string& place) {
    ModelParts cut = PartsOf(model, generator_, rng_);
    for (Case& part : cut.parts) parts_.Add(std::move(part));
    if (cut.nodes_left_out == 0) return;
    remarks_.Add("Cases with nodes that cannot be run at their own shapes",
                 absl::StrCat(place, " (", cut.nodes_left_out, " of ", model.nodes.size(), ")"));
  }

  const Generator& generator_;
  const uint64_t seed_;
  const bool users_;
  Rng rng_{seed_};
  std::vector<Case> cases_;
  Reservoir parts_{rng_};
  std::map<const Operator*, Signature> signatures_;
  bool has_signatures_ = false;
  bool has_others_ = false;
  Remarks remarks_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> WriteSeeds(const std::vector<std::string>& corpus,
                                                    const std::filesystem::path& folder,
                                                    v1::CampaignSettings& settings) {
  ABSL_ASSIGN_OR_RETURN(const Generator unlimited, GeneratorFor(settings));
  const bool own = corpus.empty();
  Corpus loaded(unlimited, settings.seed(), !own);
  for (const std::string& argument :
       own ? std::vector<std::string>{SiblingProgram("../share/opdiff/seeds")} : corpus) {
    if (!std::filesystem::exists(argument)) {
      return Invalid("corpus ", argument, ": no such file or folder");
    }
    for (const std::string& path : ExpandPath(argument)) loaded.Load(path, path == argument);
  }
  if (own) return loaded.Write(unlimited, folder);

  loaded.remarks().Print();
  loaded.AddSignaturesTo(settings);
  ABSL_ASSIGN_OR_RETURN(const Generator generator, GeneratorFor(settings));
  return loaded.Write(generator, folder);
}

}  // namespace opdiff
