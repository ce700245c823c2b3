// Sessions while shrinking: simpler ones, and how one follows a case that has been edited.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/oracle.h"

namespace opdiff {

struct SessionEdit {
  // How it differs, for the user: "on one thread".
  std::string change;
  Case edited;
};

// The case with less of its session, boldest first. An earlier feed may have become invalid.
std::vector<SessionEdit> SessionEdits(const Case& c);

// Whether each earlier feed is as valid for the graph as its inputs are.
bool HasValidFeeds(const Case& c);

// Gives an edited case the session of the one that it came from, whose inputs were `fed`. Where an
// earlier feed had the lengths or the values of `fed`, it gets those of the edited inputs.
Session CarrySession(const Session& session, const Feed& fed, const Feed& inputs);

}  // namespace opdiff
