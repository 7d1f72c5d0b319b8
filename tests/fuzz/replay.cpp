// Usage: VGPU_FUZZ_TARGET=NAME fuzzer MUTANTS FILE...
// Without libFuzzer: gives the target each file and so many seeded mutants of it, then prints how
// many of those inputs it accepted and how many it refused.
#include "runtime/launch_file/input.h"
#include "tests/fuzz/fuzz.h"

#include <span>

using namespace vgpu::fuzz;

int main(int count, char** arguments) {
  const Target& target = chosenTarget();
  const int mutants = std::stoi(arguments[1]);
  unsigned accepted = 0;
  unsigned refused = 0;
  for (const char* path : std::span(arguments, count).subspan(2)) {
    llvm::errs() << path << '\n';
    const std::string seed = vgpu::launch::readFile(path)->getBuffer().str();
    Random random(seed.size());
    for (int mutant = 0; mutant <= mutants; ++mutant) {
      std::string input = seed;
      if (mutant > 0 && target.takesText)
        mutateText(input, random);
      else if (mutant > 0 && !input.empty())
        input[random() % input.size()] = static_cast<char>(random());
      ++(target.accepts(input) ? accepted : refused);
    }
  }
  llvm::outs() << accepted << ' ' << refused << '\n';
}
