#include "runtime/debug/location.h"

#include "runtime/status.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Path.h>

namespace vgpu::debug {

Thread threadAt(const ptx::Extent& block, const ptx::Extent& index, const ptx::Extent& size) {
  const unsigned number = (index[2] * size[1] + index[1]) * size[0] + index[0];
  return {{block, number / 32}, number % 32};
}

Location locationOf(const ptx::Module& module, const ptx::Function& function,
                    const ptx::Instruction& instruction) {
  const ptx::Position position = module.position(instruction.range);
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(module.textOf(instruction.range), words);
  const ptx::Operand& guard = instruction.guard;
  const std::string prefix =
      guard.kind == ptx::Operand::Kind::Register
          ? rt::text(guard.negated ? "@!" : "@", function.registers[guard.index].name, " ")
          : "";
  const ptx::SourceLine& source = instruction.source;
  const std::string file(source.line != 0 ? module.sourceFile(source.file) : "");
  return {.function = function.name,
          .opcode = instruction.name,
          .text = prefix + llvm::join(words, " "),
          .ptxFile = std::string(position.file),
          .ptxLine = position.line,
          .sourceFile = file,
          .sourceLine = file.empty() ? 0 : source.line};
}

std::string textOf(const ptx::Extent& index) {
  return rt::text("(", index[0], ",", index[1], ",", index[2], ")");
}

std::string fileAndLine(const Location& location) {
  const bool source = location.sourceLine != 0;
  return rt::text(llvm::sys::path::filename(source ? location.sourceFile : location.ptxFile).str(),
                  ":", source ? location.sourceLine : location.ptxLine);
}

} // namespace vgpu::debug
