#include "vm/isa/operations.h"

namespace vgpu::vm::ops {

Pipeline::Pipeline(Emitter& emitter, const ptx::Instruction& instruction, unsigned count)
    : emitter_(emitter) {
  for (unsigned index = 1; index <= count; ++index)
    sources_.push_back(emitter.value(instruction.operands[index]));
}

Pipeline& Pipeline::then(const Operation& operation, const Values& more) {
  if (last_)
    value();
  sources_.insert(sources_.end(), more.begin(), more.end());
  last_ = operation;
  return *this;
}

Value Pipeline::value() {
  if (last_)
    sources_ = {emitter_.compute(*last_->kernel, sources_, last_->options)};
  last_.reset();
  return sources_.front();
}

void Pipeline::into(Value result) {
  if (last_)
    emitter_.lanes(*last_->kernel, result, sources_, last_->options);
  else
    emitter_.move(result, sources_.front());
}

void emit(Emitter& emitter, const ptx::Instruction& instruction, const Operation& operation) {
  emitter.lanes(*operation.kernel, instruction, operation.options);
}

Width widthOf(ptx::Type type) {
  if (type == ptx::Type::Pred)
    return Width::Predicate;
  return ptx::bitsOf(type) == 64 ? Width::Wide : Width::Narrow;
}

std::optional<Rounding> roundingOf(const ptx::Instruction& instruction) {
  if (const auto index = instruction.which({"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi"}))
    return static_cast<Rounding>(*index % 4);
  return std::nullopt;
}

} // namespace vgpu::vm::ops
