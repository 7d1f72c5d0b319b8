// The entry points that libFuzzer calls.
#include "tests/fuzz/fuzz.h"

using namespace vgpu::fuzz;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

size_t LLVMFuzzerMutate(char* data, size_t size, size_t capacity);

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  chosenTarget().accepts({data, size});
  return 0;
}

size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t capacity, unsigned seed) {
  Random random(seed);
  // Changes to single bytes seldom get past the parser, so execution has few of them.
  const unsigned oneIn = chosenTarget().name == "execution" ? 10 : 2;
  if (!chosenTarget().takesText || random() % oneIn == 0)
    return LLVMFuzzerMutate(data, size, capacity);
  std::string text(data, size);
  mutateText(text, random);
  return text.copy(data, capacity);
}
}
// NOLINTEND(readability-identifier-naming)
