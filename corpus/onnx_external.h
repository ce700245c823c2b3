// Tensors that an ONNX model keeps in other files.
#pragma once

#include "corpus/reading.h"

namespace opdiff {

// Copies the data of external initializers and attributes into the model. It opens only regular
// files within the folder of the reading's path, and nothing if it has none.
absl::Status EmbedExternalData(onnx::ModelProto& model, Reading& reading);

}  // namespace opdiff
