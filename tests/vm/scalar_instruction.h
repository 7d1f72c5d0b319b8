// Runs one arithmetic instruction, or a few, on given bits.
//
// The registers %p, %h, %r and %d hold a predicate and 16, 32 and 64 bits. The one numbered 0 is
// the result, those numbered 1 to 4 are the operands, and those above are free.
#pragma once

#include "tests/vm/harness.h"

namespace vgpu::test {

using Column = std::vector<uint64_t>;

/// One thread for each row of the operands' columns.
Column evaluate(const std::string& instructions, const std::vector<Column>& operands,
                const vm::MachineOptions& options = {});

struct Example {
  std::string instructions;
  std::vector<uint64_t> operands;
  uint64_t expected;
};

/// Checks each example on every SIMD target.
void checkExamples(const std::vector<Example>& examples);

/// Fails at the first row that differs, and shows its operands.
void checkColumn(const Column& got, const Column& expected, const std::vector<Column>& operands);

/// Expands braces as a shell does: "a{,.b}" gives "a" and "a.b".
std::vector<std::string> spell(const std::string& pattern);

} // namespace vgpu::test
