#include "tests/vm/scalar_instruction.h"

#include <catch2/catch_test_macros.hpp>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>

namespace vgpu::test {
namespace {

std::string hex(uint64_t bits) { return "0x" + llvm::utohexstr(bits, true); }

} // namespace

Column evaluate(const std::string& instructions, const std::vector<Column>& operands,
                const vm::MachineOptions& options) {
  LaneInputs inputs;
  std::string result;
  for (const std::string name : {"%p", "%h", "%r", "%d"}) {
    for (size_t index = 0; index < operands.size(); ++index)
      inputs[name + std::to_string(index + 1)] = operands[index];
    if (instructions.find(name + "0") != std::string::npos)
      result = name + "0";
  }
  const std::string registers =
      ".reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<8>; .reg .b64 %d<8>;";
  return runLanes(registers + instructions + ";", inputs, options).u64(result);
}

void checkExamples(const std::vector<Example>& examples) {
  for (const Example& example : examples) {
    std::vector<Column> operands;
    operands.reserve(example.operands.size());
    for (const uint64_t operand : example.operands)
      operands.push_back({operand});
    for (const vm::Target target : vm::supportedTargets()) {
      CAPTURE(example.instructions, nameOf(target));
      checkColumn(evaluate(example.instructions, operands, {.target = target}), {example.expected},
                  operands);
    }
  }
}

void checkColumn(const Column& got, const Column& expected, const std::vector<Column>& operands) {
  REQUIRE(got.size() >= expected.size());
  const size_t differing = std::ranges::mismatch(expected, got).in1 - expected.begin();
  const size_t row = std::min(differing, expected.size() - 1);
  std::string shown = "operands:";
  for (const Column& operand : operands)
    shown += " " + hex(operand[row]);
  INFO(shown);
  CHECK(hex(got[row]) == hex(expected[row]));
}

std::vector<std::string> spell(const std::string& pattern) {
  const size_t open = pattern.find('{'), close = pattern.find('}');
  if (open == std::string::npos)
    return {pattern};
  std::vector<std::string> spellings;
  for (const llvm::StringRef choice :
       llvm::split(llvm::StringRef(pattern).slice(open + 1, close), ','))
    for (const std::string& rest : spell(pattern.substr(close + 1)))
      spellings.push_back(pattern.substr(0, open) + choice.str() + rest);
  return spellings;
}

} // namespace vgpu::test
