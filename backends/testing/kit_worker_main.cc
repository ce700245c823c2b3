// `opdiff-kit-worker [once]` is the reference behind the C++ kit, in its load-once form unless told
// otherwise. The name of a case's first input may ask for something else.
#include <cstdlib>
#include <string>
#include <vector>

#include "backends/kit.h"
#include "backends/testing/covered_kernels.h"
#include "ops/evaluate.h"

namespace opdiff {
namespace {

using Outputs = absl::StatusOr<std::vector<Tensor>>;

std::vector<Tensor> Ints(const std::vector<int64_t>& values) {
  return {Tensor::FromInts(DType::kInt64, {std::ssize(values)}, values)};
}

template <typename T>
[[gnu::noinline]] void WriteThrough(T* pointer) {
  *pointer = 0;  // NOLINT(clang-analyzer-core.NullDereference)
}

// `runs` counts the feeds of this model, with this one.
Outputs RunFeed(const Case& c, int64_t runs) {
  const std::string task = c.inputs.empty() ? "" : c.inputs[0].name;
  const auto x = [&] { return c.inputs[0].tensor.Elements<int64_t>(); };
  if (task == "nested") return Ints({NestedMatches(x().data())});
  if (task == "loop") return Ints({SumBelow(x()[0])});
  if (task == "many") return Ints({ManyEdges()});
  if (task == "segfault") WriteThrough<int>(nullptr);
  if (task == "abort") std::abort();
  if (task == "unwritten") return std::vector{Tensor::Unwritten(c.inputs[0].tensor.type())};
  if (task == "read") return Ints({*x().end()});
  if (task == "write") WriteThrough(const_cast<int64_t*>(x().end()));
  if (task == "session") {
    if (x()[0] < 0) return Invalid("a negative feed");
    return Ints({runs, std::ssize(x()), std::ssize(c.session.symbols), c.session.threads,
                 c.session.reuse_memory, std::ssize(c.constants)});
  }
  return Interpret(c, RunReference);
}

absl::StatusOr<FeedRunner> Load(const Case& model) {
  if (FindLeaf(model, "unloadable") != nullptr) return Unsupported("it cannot be loaded");
  return [c = model, runs = 0](const Feed& feed) mutable {
    c.inputs = feed;
    return RunFeed(c, ++runs);
  };
}

}  // namespace
}  // namespace opdiff

int main(int argc, char**) {
  opdiff::Declaration declaration{
      .name = "kit", .version = "1", .constant_inputs = {{"Reshape", {1}}}};
  if (argc > 1) {
    return opdiff::ServeBackend(declaration,
                                [](const opdiff::Case& c) { return opdiff::RunFeed(c, 1); });
  }
  declaration.threads = true;
  return opdiff::ServeLoader(declaration, opdiff::Load);
}
