// Reads files that someone has handed over together: tests, or a model with its weights and
// tensors.
#pragma once

#include <filesystem>
#include <vector>

#include "corpus/load.h"

namespace opdiff {

// The tests in a folder, with paths relative to it. Tensor files that belong to no test folder go
// to the only model, as inputs or as recorded values: by the name of the file, or by position as
// `input_0` and `output_0`. If they cannot, that model's status says why.
//
// It may add links and move files inside the folder.
std::vector<LoadedFile> LoadBundle(const std::filesystem::path& folder);

}  // namespace opdiff
