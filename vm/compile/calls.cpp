// Frames and calls. Arguments, results and the way back all pass through local memory, where the
// stack grows upwards: a callee's frame starts where its caller's stack ends.
#include "vm/compile/lowering.h"
#include "vm/packing.h"
#include "vm/windows.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::Space;

constexpr uint64_t kWord = 4;
constexpr uint64_t kFrameAlignment = 16;
/// An H100's limit on a thread's local memory.
constexpr uint64_t kMaxFrameBytes = 512 * 1024;

uint64_t sizeIn(const ptx::Function& function, const ptx::Operand& operand) {
  if (operand.kind == Kind::Variable)
    return function.variables[operand.index].size;
  if (operand.kind == Kind::Register)
    return bytesOf(function.registers[operand.index].type);
  if (operand.kind != Kind::List)
    return bytesOf(operand.type);
  uint64_t size = 0;
  for (const ptx::Operand& element : operand.elements)
    size += alignUp(sizeIn(function, element), kWord);
  return size;
}

/// Hands each thread's arguments, which arrive as words, to a function of the host.
struct HostCaller {
  const HostFunction* function;
  std::vector<uint64_t> sizes;

  void operator()(Warp& warp) const {
    size_t count = 0;
    for (const uint64_t size : sizes)
      count += alignUp(size, kWord) / kWord;
    std::vector<uint32_t> words(count);
    std::vector<std::span<const std::byte>> arguments;
    for (size_t next = 0; const uint64_t size : sizes) {
      arguments.push_back(std::as_bytes(std::span(words)).subspan(next, size));
      next += alignUp(size, kWord);
    }
    for (const unsigned lane : warp.lanes()) {
      for (size_t index = 0; index < count; ++index)
        words[index] = warp.in(index)[lane];
      warp.out<uint64_t>(0)[lane] = (*function)({warp, lane, arguments});
    }
  }
};

} // namespace

Signature::Signature(const ptx::Function& function) {
  const auto place = [&](const ptx::Operand& operand) {
    const uint64_t offset = alignUp(end, kFrameAlignment);
    const uint64_t size = sizeIn(function, operand);
    end = offset + alignUp(size, kWord);
    return Place{offset, size};
  };
  std::ranges::transform(function.results, std::back_inserter(results), place);
  std::ranges::transform(function.parameters, std::back_inserter(parameters), place);
}

uint64_t Lowering::sizeOf(const ptx::Operand& argument) const {
  return sizeIn(function_, argument);
}

Values Lowering::loadWords(Address from, uint64_t bytes) {
  Values words;
  for (uint64_t done = 0; done < bytes; done += kWord, from.offset += kWord) {
    words.push_back(temporary(Width::Narrow));
    load({}, from, {words.back()});
  }
  return words;
}

void Lowering::storeWords(Address to, const Values& words) {
  for (const Value word : words) {
    store({}, to, {word});
    to.offset += kWord;
  }
}

Values Lowering::readWords(const ptx::Operand& argument) {
  if (argument.kind == Kind::Variable)
    return loadWords(locate(argument), sizeOf(argument));
  Values words;
  for (const Value part : values(argument))
    std::ranges::copy(repack(*this, {part}, widthOf(part) == Width::Wide ? 64 : 32, 32),
                      std::back_inserter(words));
  return words;
}

void Lowering::writeWords(const ptx::Operand& argument, const Values& words) {
  Values fitted = words;
  fitted.resize(alignUp(sizeOf(argument), kWord) / kWord, constant(Width::Narrow, 0));
  if (argument.kind == Kind::Variable) {
    storeWords(locate(argument), fitted);
    return;
  }
  for (size_t next = 0; const Value part : values(argument)) {
    const Value low = fitted.at(next++);
    move(part,
         widthOf(part) == Width::Wide ? repack(*this, {low, fitted.at(next++)}, 32, 64)[0] : low);
  }
}

void Lowering::reserveStack(Value base, uint64_t bytes) {
  appendGuarded(
      {.kind = StepKind::Reserve, .sources = {base}, .offset = static_cast<int64_t>(bytes)});
}

void Lowering::setStackTop(Value top) {
  const Value aligned = temporary(Width::Wide);
  append(andWideStep(aligned, sum({Space::Local, adapt(top, Width::Wide), kFrameAlignment - 1}),
                     constant(Width::Wide, -kFrameAlignment)));
  reserveStack(aligned, 0);
  move(stackTop_, aligned);
}

void Lowering::enterFunction() {
  routine_.saveBytes = routine_.constant(Width::Wide, 0);
  const Signature signature(function_);
  uint64_t end = 0;
  if (function_.kernel) {
    frame_ = constant(Width::Wide, kLocalBase);
    for (size_t index = 0; index < function_.parameters.size(); ++index)
      variables_[function_.parameters[index].index] = {Space::Param,
                                                       constant(Width::Wide, kKernelParamBase),
                                                       unit_.kernel.parameters[index].offset};
  } else {
    frame_ = temporary(Width::Wide);
    move(frame_, Routine::kFrameLink);
    end = alignUp(signature.end, kFrameAlignment);
    const auto bind = [&](const std::vector<ptx::Operand>& operands, const auto& places) {
      for (size_t index = 0; index < operands.size(); ++index)
        if (operands[index].kind == Kind::Variable)
          variables_[operands[index].index] = {Space::Local, frame_,
                                               static_cast<int64_t>(places[index].offset)};
    };
    bind(function_.results, signature.results);
    bind(function_.parameters, signature.parameters);
  }

  for (size_t index = 0; index < variables_.size(); ++index) {
    const ptx::Variable& variable = function_.variables[index];
    if (variables_[index].base || variable.space == Space::Shared)
      continue;
    const uint64_t alignment = std::max<uint64_t>(variable.alignment, kWord);
    end = alignUp(end, std::min(alignment, kFrameAlignment));
    Address& place = variables_[index] = {Space::Local, frame_, static_cast<int64_t>(end)};
    if (alignment > kFrameAlignment) {
      place.offset += static_cast<int64_t>(alignment - 1);
      const Value aligned = temporary(Width::Wide);
      append(andWideStep(aligned, sum(place), constant(Width::Wide, -alignment)));
      place = {Space::Local, aligned};
      end += alignment;
    }
    end += alignUp(variable.size, kWord);
    if (end > kMaxFrameBytes)
      unit_.fail(variable.range, "too-large",
                 "'" + variable.name + "' does not fit in a thread's 512 KB of local memory");
  }
  routine_.frameBytes = alignUp(end, kFrameAlignment);
  stackTop_ = named(Width::Wide);
  move(stackTop_, sum({Space::Local, frame_, static_cast<int64_t>(routine_.frameBytes)}));
  if (function_.kernel)
    return;

  reserveStack(frame_, routine_.frameBytes);
  for (size_t index = 0; index < function_.parameters.size(); ++index)
    if (const auto [offset, size] = signature.parameters[index];
        function_.parameters[index].kind != Kind::Variable)
      writeWords(function_.parameters[index],
                 loadWords({Space::Local, frame_, static_cast<int64_t>(offset)}, size));
}

void Lowering::returnToCaller() {
  const Signature signature(function_);
  for (size_t index = 0; index < function_.results.size(); ++index)
    if (function_.results[index].kind != Kind::Variable)
      storeWords({Space::Local, frame_, static_cast<int64_t>(signature.results[index].offset)},
                 readWords(function_.results[index]));
  const Value site = loadWords({Space::Local, frame_}, kWord)[0];
  move(Routine::kFrameLink, frame_);
  endBlock({.kind = StepKind::Return, .sources = {site, Routine::kFrameLink}}, newBlock());
}

void Lowering::call(const ptx::Instruction& instruction) {
  const ptx::Operand& target = instruction.operands[1];
  underGuard([&] {
    if (target.kind == Kind::Function)
      callDirectly(target.index, instruction);
    else
      callThrough(adapt(value(target), Width::Wide), instruction);
  });
}

void Lowering::callDirectly(uint32_t function, const ptx::Instruction& instruction) {
  const ptx::FunctionEntry& entry = unit_.image.module().functions()[function];
  if (!entry.defined) {
    const auto supplied = unit_.image.hostFunctions().find(entry.name);
    if (supplied == unit_.image.hostFunctions().end())
      unit_.fail(instruction.operands[1].range, "undefined",
                 "no module defines '" + entry.name + "', and vgpu does not supply it", true);
    callHost(supplied->second, instruction);
    return;
  }

  const uint32_t callee = unit_.routineFor(function);
  const Signature signature(*unit_.routines[callee].function);
  if (signature.end > kMaxFrameBytes)
    unit_.fail(instruction.range, "too-large", "the arguments do not fit in local memory");
  const auto& results = instruction.operands[0].elements;
  const auto& arguments = instruction.operands[2].elements;
  const uint32_t site = unit_.callSites++;

  const Value frame = temporary(Width::Wide);
  append(addWideStep(frame, stackTop_, routine_.saveBytes));
  reserveStack(frame, signature.end);
  storeWords({Space::Local, frame}, {constant(Width::Narrow, site)});
  for (size_t index = 0; index < std::min(arguments.size(), signature.parameters.size()); ++index) {
    const auto [offset, size] = signature.parameters[index];
    Values words = readWords(arguments[index]);
    words.resize(alignUp(size, kWord) / kWord, constant(Width::Narrow, 0));
    storeWords({Space::Local, frame, static_cast<int64_t>(offset)}, words);
  }
  move(Routine::kFrameLink, frame);

  const uint32_t after = newBlock();
  endBlock({.kind = StepKind::Call,
            .results = {Routine::kFrameLink},
            .sources = {Routine::kFrameLink},
            .callee = callee,
            .targets = {after},
            .keys = {site}},
           after);
  for (size_t index = 0; index < std::min(results.size(), signature.results.size()); ++index) {
    const auto [offset, size] = signature.results[index];
    writeWords(results[index],
               loadWords({Space::Local, Routine::kFrameLink, static_cast<int64_t>(offset)}, size));
  }
}

/// An indirect call is a choice among direct ones: to each function whose address is taken and
/// whose signature fits.
void Lowering::callThrough(Value pointer, const ptx::Instruction& instruction) {
  const ptx::Module& module = unit_.image.module();
  const auto fits = [&](uint32_t candidate) {
    const ptx::FunctionEntry& entry = module.functions()[candidate];
    if (entry.kernel || (!entry.defined && !unit_.image.hostFunctions().contains(entry.name)))
      return false;
    const ptx::Function& callee = module.function(candidate);
    return callee.results.size() == instruction.operands[0].elements.size() &&
           callee.parameters.size() == instruction.operands[2].elements.size();
  };
  std::vector<uint32_t> candidates;
  std::ranges::copy_if(module.addressTakenFunctions(), std::back_inserter(candidates), fits);
  std::ranges::sort(candidates);

  Step choice{.kind = StepKind::Switch, .sources = {pointer}};
  for (const uint32_t candidate : candidates) {
    choice.keys.push_back(Image::addressOfFunction(candidate));
    choice.targets.push_back(newBlock());
  }
  const uint32_t after = newBlock();
  endBlock(choice, after);
  for (size_t index = 0; index < candidates.size(); ++index) {
    block_ = choice.targets[index];
    callDirectly(candidates[index], instruction);
    endBlock({.kind = StepKind::Jump, .targets = {after}}, after);
  }
}

void Lowering::callHost(const HostFunction& function, const ptx::Instruction& instruction) {
  HostCaller caller{&function};
  Values words;
  for (const ptx::Operand& argument : instruction.operands[2].elements) {
    caller.sizes.push_back(sizeOf(argument));
    Values own = readWords(argument);
    own.resize(alignUp(sizeOf(argument), kWord) / kWord);
    words.insert(words.end(), own.begin(), own.end());
  }
  const Values result{temporary(Width::Wide)};
  warps(std::move(caller), result, words, {.ordered = true});
  for (const ptx::Operand& operand : instruction.operands[0].elements)
    writeWords(operand, repack(*this, result, 64, 32));
}

} // namespace vgpu::vm
