// Each fault that needs a size or a session has a case that shows it, and a neighbour that does
// not.
#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "checker/oracle.h"
#include "core/rng.h"
#include "gtest/gtest.h"
#include "ops/testing/cases.h"
#include "testing/planted/backend.h"

namespace opdiff::planted {
namespace {

using enum DType;

// Whole numbers in [lo, hi].
Tensor Data(Dims dims, DType dtype = kFloat32, int lo = 1, int hi = 9) {
  Tensor x(dtype, std::move(dims));
  Rng rng(x.size() + hi);
  for (int64_t i = 0; i < x.size(); ++i) x.SetFloat(i, static_cast<double>(rng.Between(lo, hi)));
  return x;
}

Tensor Full(Dims dims, int value, DType dtype = kFloat32) {
  return Data(std::move(dims), dtype, value, value);
}

// Zeros, but for the last element.
Tensor Peak(Dims dims, DType dtype = kFloat32) {
  Tensor x(dtype, std::move(dims));
  x.SetFloat(x.size() - 1, 12);
  return x;
}

Attribute Int(int64_t value) { return value; }

// The last of these cases, after the feeds of the others.
Case InOneSession(std::vector<Case> runs, Session session = {}) {
  Case c = runs.back();
  runs.pop_back();
  for (const Case& run : runs) session.earlier_feeds.push_back(run.inputs);
  c.session = FitSession(std::move(session), c.inputs);
  return c;
}

Case WithThreads(int64_t threads, const Case& c) {
  return InOneSession({c}, {.threads = static_cast<int>(threads)});
}

Case WithLastInputConstant(Case c) {
  c.constants.push_back(c.inputs.back());
  c.inputs.pop_back();
  return c;
}

// `make(fails)` shows the fault, and `make(passes)` does not.
struct Witness {
  int64_t passes;
  int64_t fails;
  std::function<Case(int64_t)> make;
};

using Witnesses = std::map<std::string, Witness>;

void AddRowWitnesses(Witnesses& all) {
  all["reduce-sum-block"] = {4096, 4097,
                             [](int64_t n) { return OneNode("ReduceSum", {Peak({n})}); }};
  all["cum-sum-carry"] = {1024, 1025,
                          [](int64_t n) { return OneNode("CumSum", {Data({n}), I64({}, {0})}); }};
  all["arg-max-byte"] = {256, 257, [](int64_t n) { return OneNode("ArgMax", {Peak({n})}); }};
  all["top-k-places"] = {
      256, 257, [](int64_t k) { return OneNode("TopK", {Data({300}), I64({1}, {k})}, {}, 0, 2); }};
  all["softmax-long-tail"] = {8191, 8193,
                              [](int64_t n) { return OneNode("Softmax", {Data({n})}); }};
  all["log-softmax-block"] = {32768, 32769,
                              [](int64_t n) { return OneNode("LogSoftmax", {Peak({n})}); }};
  all["layer-norm-width"] = {2048, 2049, [](int64_t n) {
                               return OneNode("LayerNormalization", {Peak({1, n}), Peak({n})});
                             }};
  all["rms-norm-grid"] = {65535, 65536, [](int64_t n) {
                            return OneNode("RMSNormalization", {Data({n, 1}), Data({1})});
                          }};
}

void AddLayerWitnesses(Witnesses& all) {
  all["batch-norm-channels"] = {1024, 1025, [](int64_t n) {
                                  return OneNode(
                                      "BatchNormalization",
                                      {Data({1, n}), Data({n}), Data({n}), Peak({n}), Data({n})});
                                }};
  all["group-norm-block"] = {159, 161, [](int64_t n) {
                               return OneNode("GroupNormalization",
                                              {Data({1, n, 2}), Data({n}), Data({n})},
                                              {{"num_groups", Int(1)}});
                             }};
  all["matmul-depth-tail"] = {255, 257, [](int64_t n) {
                                return OneNode("MatMul",
                                               {Peak({1, n}, kFloat16), Data({n, 2}, kFloat16)});
                              }};
  all["gemm-depth-block"] = {512, 513, [](int64_t n) {
                               return OneNode("Gemm", {Data({2, n}), Peak({1, n})},
                                              {{"transB", Int(1)}});
                             }};
  all["qlinear-matmul-pairs"] = {
      129, 255, [](int64_t a) {
        const Tensor zero(kUint8, {});
        return OneNode("QLinearMatMul", {Full({1, 2}, static_cast<int>(a), kUint8), Full({}, 1),
                                         zero, Full({2, 1}, 127, kInt8), Full({}, 1),
                                         Tensor(kInt8, {}), Full({}, 512), zero});
      }};
  all["attention-key-block"] = {
      512, 513, [](int64_t n) {
        return OneNode("Attention",
                       {Full({1, 1, 1, 1}, 1), Peak({1, 1, n, 1}), Peak({1, 1, n, 1})});
      }};
  all["conv-filters"] = {
      2048, 2049, [](int64_t n) { return OneNode("Conv", {Data({1, 1, 1}), Data({n, 1, 1})}); }};
  all["conv-transpose-grid"] = {
      65535, 65536,
      [](int64_t n) { return OneNode("ConvTranspose", {Data({1, 1, n}), Data({1, 1, 1})}); }};
  all["average-pool-window"] = {255, 256, [](int64_t n) {
                                  return OneNode("AveragePool", {Data({1, 1, n})},
                                                 {{"kernel_shape", Dims{n}}});
                                }};
  all["global-average-count"] = {
      65535, 65536, [](int64_t n) { return OneNode("GlobalAveragePool", {Peak({1, 1, n})}); }};
  all["max-pool-index-width"] = {32768, 32769, [](int64_t n) {
                                   return OneNode("MaxPool", {Data({1, 1, n})},
                                                  {{"kernel_shape", Dims{1}}}, 0, 2);
                                 }};
}

void AddMovementWitnesses(Witnesses& all) {
  all["gather-index-width"] = {
      16384, 16385, [](int64_t n) { return OneNode("Gather", {Peak({n}), I64({}, {n - 1})}); }};
  all["resize-half-column"] = {
      2049, 2050, [](int64_t n) {
        return OneNode("Resize", {Peak({n}), std::nullopt, std::nullopt, I64({1}, {n})});
      }};
  all["pad-large-planes"] = {
      255, 256,
      [](int64_t n) { return OneNode("Pad", {Data({1, 256, n}), I64({6}, {0, 1, 0, 0, 0, 0})}); }};
  all["concat-inputs"] = {16, 17, [](int64_t n) {
                            return OneNode("Concat",
                                           std::vector<std::optional<Tensor>>(n, Data({2})),
                                           {{"axis", Int(0)}});
                          }};
  all["transpose-rank"] = {
      5, 6, [](int64_t rank) { return OneNode("Transpose", {Data(Dims(rank, 2))}); }};
  all["add-grid"] = {1024, 1025, [](int64_t n) {
                       return OneNode("Add", {Data({n, 1}, kInt32), Data({1024}, kInt32)});
                     }};
}

// The argument is the number of runs. Each has other values.
void AddSecondRunWitnesses(Witnesses& all) {
  const auto repeated = [](const std::function<Case(int)>& feed) {
    return Witness{1, 2, [feed](int64_t count) {
                     std::vector<Case> runs;
                     for (int k = 2; k < 2 + count; ++k) runs.push_back(feed(k));
                     return InOneSession(runs);
                   }};
  };
  all["reduce-mean-accumulator"] =
      repeated([](int k) { return OneNode("ReduceMean", {Full({4}, k)}); });
  all["mul-into-constant"] = repeated(
      [](int k) { return WithLastInputConstant(OneNode("Mul", {Full({4}, k), Data({4})})); });
  all["dequantize-cached-zero"] = repeated([](int k) {
    return OneNode("DequantizeLinear", {Data({4}, kUint8), Full({}, 1), Full({}, k, kUint8)});
  });
  all["matmul-integer-packed"] = repeated([](int k) {
    return OneNode("MatMulInteger", {Data({2, 2}, kUint8), Full({2, 2}, k, kUint8)});
  });
}

// A session has a run for each of `lengths`, and then one for the argument.
void AddShapeWitnesses(Witnesses& all) {
  const auto after = [](const Dims& lengths, const std::function<Case(int64_t)>& feed) {
    return [=](int64_t last) {
      std::vector<Case> runs;
      for (const int64_t n : lengths) runs.push_back(feed(n));
      runs.push_back(feed(last));
      return InOneSession(runs);
    };
  };
  all["global-max-first-window"] = {
      4, 5, after({4}, [](int64_t n) { return OneNode("GlobalMaxPool", {Peak({1, 1, n})}); })};
  all["slice-keeps-dims"] = {5, 3, after({4}, [](int64_t n) {
                               return OneNode("Slice", {Data({n}), I64({1}, {1}), I64({1}, {99})});
                             })};
  all["split-grows-first-only"] = {4, 6, after({4}, [](int64_t n) {
                                     return OneNode("Split", {Data({n})}, {{"num_outputs", Int(2)}},
                                                    0, 2);
                                   })};
  all["reshape-returns"] = {5, 4, after({4, 6}, [](int64_t n) {
                              return OneNode("Reshape", {Peak({n}), I64({2}, {1, -1})});
                            })};
  all["sub-cached-broadcast"] = {
      1, 2, after({1}, [](int64_t n) { return OneNode("Sub", {Data({n, 3}), Data({1, 3})}); })};
  all["shape-merges-symbols"] = {
      0, 1, [](int64_t second_is_open) {
        return InOneSession({OneNode("Shape", {Data({2, 3})})},
                            {.symbols = {{"x0", {"N", second_is_open != 0 ? "M" : ""}}}});
      }};
}

void AddSettingWitnesses(Witnesses& all) {
  all["trilu-stale-arena"] = {0, 1, [](int64_t reuse) {
                                const Case c = OneNode("Trilu", {Data({3, 3})});
                                return InOneSession({c, c}, {.reuse_memory = reuse != 0});
                              }};
  all["div-over-divisor"] = {0, 1, [](int64_t reuse) {
                               Case c =
                                   Then(OneNode("Abs", {Full({2}, 2)}), "Div", {Full({3, 2}, 8)});
                               std::ranges::reverse(c.nodes.back().inputs);
                               return InOneSession({c}, {.reuse_memory = reuse != 0});
                             }};
  all["gelu-remainder"] = {
      1, 4, [](int64_t threads) { return WithThreads(threads, OneNode("Gelu", {Data({16385})})); }};
  all["nbits-odd-share"] = {
      1, 4, [](int64_t threads) {
        return WithThreads(
            threads,
            OneNode("com.microsoft.MatMulNBits",
                    {Data({1, 16}), Data({132, 1, 8}, kUint8), Data({132})},
                    {{"K", Int(16)}, {"N", Int(132)}, {"bits", Int(4)}, {"block_size", Int(16)}}));
      }};
  all["scatter-add-race"] = {
      1, 4, [](int64_t threads) {
        return WithThreads(threads,
                           OneNode("ScatterND", {Data({2}), Tensor(kInt64, {256, 1}), Data({256})},
                                   {{"reduction", "add"}}));
      }};
}

Witness WitnessOf(const std::string& fault) {
  Witnesses all;
  for (const auto add : {AddRowWitnesses, AddLayerWitnesses, AddMovementWitnesses,
                         AddSecondRunWitnesses, AddShapeWitnesses, AddSettingWitnesses}) {
    add(all);
  }
  return all.at(fault);
}

std::vector<Fault> ProductionFaults() {
  std::vector<Fault> faults = Faults();
  std::erase_if(faults, std::not_fn(IsProductionFault));
  return faults;
}

Judgement Judge(const Oracle& oracle, std::vector<Fault> faults) {
  return oracle.Judge(MakeBackend(std::move(faults))->Run({oracle.subject()}, {})[0]);
}

void ExpectPass(const Oracle& oracle, std::vector<Fault> faults) {
  const Judgement judgement = Judge(oracle, std::move(faults));
  EXPECT_EQ(Name(judgement.verdict), "pass") << judgement.detail;
}

void ExpectShown(const Fault& fault) {
  const Witness witness = WitnessOf(fault.name);
  ExpectPass(Oracle(witness.make(witness.passes)), {fault});
  const Oracle oracle(witness.make(witness.fails));
  ExpectPass(oracle, {});
  if (fault.name == "rms-norm-grid") {
    EXPECT_DEATH(Judge(oracle, {fault}), "");
    return;
  }
  // The race shows in half of the runs.
  int runs = fault.name == "scatter-add-race" ? 64 : 1;
  Verdict verdict = Verdict::kPass;
  while (verdict == Verdict::kPass && runs-- > 0) verdict = Judge(oracle, {fault}).verdict;
  EXPECT_EQ(Name(verdict), "mismatch");
}

TEST(ProductionFaults, AreFortyInDifferentOperators) {
  std::set<std::string> ops;
  for (const Fault& fault : ProductionFaults()) EXPECT_TRUE(ops.insert(fault.op).second);
  EXPECT_EQ(ops.size(), 40);
}

TEST(ProductionFaults, EachShowsInItsWitnessAndNotInTheNeighbour) {
  for (const Fault& fault : ProductionFaults()) {
    SCOPED_TRACE(fault.name);
    ExpectShown(fault);
  }
}

TEST(ProductionFaults, SeeEarlierFeedsOfTheirOwnSessionOnly) {
  const Case second = WitnessOf("reduce-mean-accumulator").make(2);
  const Case first = AtEarlierFeed(second, 0);
  const std::vector<Outcome> outcomes =
      MakeBackend(ProductionFaults())->Run({first, second, first}, {});
  EXPECT_EQ(Name(Oracle(first).Judge(outcomes[0]).verdict), "pass");
  EXPECT_EQ(Name(Oracle(second).Judge(outcomes[1]).verdict), "mismatch");
  EXPECT_EQ(outcomes[2].outputs, outcomes[0].outputs);
}

}  // namespace
}  // namespace opdiff::planted
