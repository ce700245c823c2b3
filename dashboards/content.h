// The body of a response.
#pragma once

#include <string>

namespace opdiff::dashboard {

struct Content {
  // A media type.
  std::string type;
  std::string body;
};

}  // namespace opdiff::dashboard
