#include "tests/fuzz/fuzz.h"

#include <llvm/ADT/StringExtras.h>

#include <vector>

namespace vgpu::fuzz {
namespace {

using llvm::StringRef;
using Pieces = std::vector<StringRef>;

constexpr StringRef kEdges =
    "0 1 2 3 4 7 8 15 16 31 32 33 63 64 65 127 128 255 256 1023 1024 1025 "
    "4096 65535 65536 16777216 2147483647 2147483648 4294967295 4294967296 "
    "9223372036854775807 9223372036854775808 18446744073709551615 -1 -4";

bool isInWord(char letter) { return llvm::isAlnum(letter) || StringRef("%_$").contains(letter); }

Pieces wordsOf(StringRef text) {
  Pieces words;
  while (!(text = text.drop_until(isInWord)).empty()) {
    words.push_back(text.take_while(isInWord));
    text = text.drop_front(words.back().size());
  }
  return words;
}

Pieces piecesOf(StringRef text, char separator) {
  const auto pieces = llvm::split(text, separator);
  return {pieces.begin(), pieces.end()};
}

StringRef pick(const Pieces& pieces, Random& random) { return pieces[random() % pieces.size()]; }

void replace(std::string& text, StringRef piece, const std::string& with) {
  text.replace(piece.data() - text.data(), piece.size(), with);
}

/// A word gives way to a number at some edge, or to a word that starts alike.
void mutateWord(std::string& text, Random& random) {
  Pieces words = wordsOf(text);
  if (words.empty())
    return;
  const StringRef word = pick(words, random);
  if (llvm::isDigit(word[0]) || random() % 4 == 0) {
    replace(text, word, pick(piecesOf(kEdges, ' '), random).str());
    return;
  }
  const StringRef start = word.take_front(random() % 4);
  std::erase_if(words, [&](StringRef other) { return !other.starts_with(start); });
  replace(text, word, pick(words, random).str());
}

/// A line goes, or has a copy of another put before it.
void mutateLine(std::string& text, Random& random) {
  const Pieces lines = piecesOf(text, '\n');
  const StringRef line = pick(lines, random);
  replace(text, line, random() % 3 == 0 ? "" : (pick(lines, random) + "\n" + line).str());
}

} // namespace

void mutateText(std::string& text, Random& random) {
  if (random() % 3 == 0)
    mutateLine(text, random);
  else
    mutateWord(text, random);
}

} // namespace vgpu::fuzz
