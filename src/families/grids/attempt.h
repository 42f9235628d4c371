// Tries each way to see the outputs as a family's, until the values on a probe bear one out.
#pragma once

#include "families/grids/decoder.h"
#include "families/grids/values.h"
#include "families/recognition/family.h"

namespace inferry::families::grids {

/// One way, and the match that it completes. What returns a `bool` tells whether the match stands.
struct Attempt {
  const ModelFacts& facts;
  const Recipe& stated;
  Match& match;
  Blocks blocks;

  /// The graph or the user vouches for the family, and no way had its usual values. They need only be usable.
  bool is_trusted = false;

  /// The values of each block's slice on the probe.
  Parts probed(std::size_t slice) const;

  /// Whether the scores are probabilities or need a sigmoid. Values that are neither end the attempt.
  bool settle_sigmoid(const Parts& scores);

  /// Takes the stated activation, or else the one that the values show, which is announced.
  void assume_activation(Activation shown);

  /// Takes `usual`, and announces what it says about pictures. `head` is such as "an SSD head".
  void assume_recipe(std::string_view head, const Recipe& usual);

  /// Takes the stated anchors or the usual ones, which are announced. If they are not `count`, it refuses.
  void assume_anchors(std::string_view family, const std::vector<float>& usual, std::size_t count);

  /// Completes the match, unless it has been refused.
  bool accept(std::size_t classes, const Coding& coding);

  /// It is the family's, but cannot be read. That is an error if the match wins.
  bool refuse(const std::string& cause);

  /// Another family gives the same outputs, so it takes --head.
  bool doubt(const std::string& cause);
};

struct Claim {
  Head head{};
  Clue clue = Clue::grid;  ///< `graph` where the graph is the family's, else what the values can earn.
  int landmarks = 0;
};

/// Whether the model takes a picture, and no other head or kind of task is stated.
bool may_be(Head head, const ModelFacts& facts, const Recipe& stated);

/// Whether so many outputs come from a sigmoid, and the others straight from a convolution.
bool ends_in_sigmoids(const ModelFacts& facts, std::size_t count);

/// Whether each output is joined from what those operators give, in that order, once or more.
bool joins(const ModelFacts& facts, std::initializer_list<std::string_view> ops);

/// A match that takes the first way that `read` accepts; none if there is no way.
std::vector<Match> match_ways(const ModelFacts& facts, const Recipe& stated, const Claim& claim,
                              const std::vector<Blocks>& ways, bool (*read)(Attempt& attempt));

}  // namespace inferry::families::grids
