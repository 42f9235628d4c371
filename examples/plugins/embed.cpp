// A task in C++: a sentence embedding for each line of text, from a BERT model such as all-MiniLM-L6-v2.
//   inferry run -m model.onnx -p embed.so --set vocab=vocab.txt lines.txt
// The tokenizer is WordPiece for English: it lowers ASCII letters only, and leaves accents as they are.
#include <inferry/plugin.hpp>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <sstream>
#include <unordered_map>

namespace plugin = inferry::plugin;

namespace {

class Tokenizer {
 public:
  explicit Tokenizer(const std::string& vocabulary) {
    std::ifstream file(vocabulary);
    std::int64_t id = 0;
    for (std::string piece; std::getline(file, piece); ++id) ids_[piece.substr(0, piece.find('\r'))] = id;
    for (const char* needed : {"[CLS]", "[SEP]", "[UNK]"}) {
      if (!ids_.contains(needed))
        throw std::runtime_error(vocabulary + " is no BERT vocabulary; give the model's vocab.txt");
    }
  }

  std::vector<std::int64_t> encode(std::string_view text) const {
    std::string spaced;
    for (const unsigned char c : text) {
      const std::string gap = std::ispunct(c) != 0 ? " " : "";
      spaced.append(gap).append(1, static_cast<char>(std::tolower(c))).append(gap);
    }
    std::vector<std::int64_t> tokens{ids_.at("[CLS]")};
    std::istringstream words(spaced);
    for (std::string word; words >> word;) add_word(word, tokens);
    tokens.push_back(ids_.at("[SEP]"));
    return tokens;
  }

 private:
  /// The longest known pieces from the left, or else one unknown token.
  void add_word(const std::string& word, std::vector<std::int64_t>& tokens) const {
    constexpr std::size_t longest_word = 100;
    const std::size_t before = tokens.size();
    for (std::size_t start = 0, length = 0; start < word.size(); start += length) {
      const auto piece = [&] { return (start > 0 ? "##" : "") + word.substr(start, length); };
      length = word.size() > longest_word ? 0 : word.size() - start;
      while (length > 0 && !ids_.contains(piece())) --length;
      if (length == 0) {
        tokens.resize(before);
        tokens.push_back(ids_.at("[UNK]"));
        return;
      }
      tokens.push_back(ids_.at(piece()));
    }
  }

  std::unordered_map<std::string, std::int64_t> ids_;
};

struct Embed {
  plugin::Host host;
  Tokenizer tokenizer{host.option("vocab")};

  void preprocess(const inferry_input& input) const {
    constexpr std::size_t most_tokens = 512;
    if (input.text == nullptr) throw std::runtime_error("it takes text; give a .txt file");
    const std::vector<std::int64_t> tokens = tokenizer.encode(input.text);
    if (tokens.size() > most_tokens) throw std::runtime_error("the line has over 512 tokens; split it");
    for (std::size_t i = 0; i < host.inputs().size(); ++i) {
      const std::string_view name = host.inputs()[i].name;
      const auto buffer = host.input_buffer<std::int64_t>(i, {1, std::ssize(tokens)});
      if (name == "input_ids") std::ranges::copy(tokens, buffer.begin());
      if (name == "attention_mask") std::ranges::fill(buffer, 1);
    }
  }

  /// The sum over all tokens, scaled to length 1.
  void decode(const inferry_input& /*input*/, std::span<const inferry_tensor> outputs) const {
    const auto states = plugin::values<const float>(outputs[0]);
    std::vector<float> sum(outputs[0].shape[outputs[0].rank - 1]);
    for (std::size_t i = 0; i < states.size(); ++i) sum[i % sum.size()] += states[i];
    const float length = std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0F));
    std::string json;
    for (const float value : sum) json += (json.empty() ? "" : ",") + std::to_string(value / length);
    host.set_json(R"({"embedding": [)" + json + "]}");
  }
};

int configure(const inferry_host* /*host*/, inferry_needs* needs) {
  needs->outputs = INFERRY_OUTPUTS_FLOAT32;
  return INFERRY_OK;
}

}  // namespace

INFERRY_PLUGIN("embed", "1.0", plugin::config({{"vocab", nullptr, "the model's vocab.txt"}}, configure),
               plugin::task<Embed>("embed"))
