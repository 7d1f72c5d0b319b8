// Forms say which instructions are valid. The frontend holds none itself: the VM supplies them.
#pragma once

#include "frontend/ir.h"

#include <memory>
#include <string>
#include <vector>

namespace vgpu::ptx {

struct Form {
  /// The opcode, then its modifiers: "add.{rn,rz,rm,rp}?.ftz?.sat?.f32". Braces hold choices and
  /// `?` marks a modifier that may be left out. The opcode may have choices too. As in ptxas,
  /// modifiers may be written in any order: each fills the first empty place that allows it.
  /// But types keep their order among themselves, and so do state spaces and `.row` and `.col`.
  /// Words that are part of the name in ptxas, as in `mad.lo` and `cp.async.bulk`, come first.
  /// Braces may be a part of a modifier: "m64n{8,16}k16".
  std::string pattern;

  /// The operands, with commas between them: "=T, T, u32".
  ///
  ///     u32, pred    a register or literal that suits the type; `mov` and `cvt` also take
  ///                  special registers
  ///     T, T1, T2    the type that the first, second or third type modifier names
  ///     W            twice as wide as T
  ///     =T           written: a register.  =T_ also takes the sink `_`
  ///     T+           the register may be wider than the type, as in `ld`, `st` and `cvt`
  ///     &T           also a variable's or a function's address, as in `mov` and `cvta`
  ///     #u32         a literal only
  ///     !pred, -T    may be negated
  ///     T.sel        may carry a video selector, which `check` must judge
  ///     T*4          a list of four; T*V is as long as `.v2`, `.v4` or `.v8` says, or a scalar;
  ///                  T* has any length; T/ is T cut into 2 or 4 equal parts, as in `mov`
  ///     [a]          an address in the instruction's state space; [a:shared] names the space;
  ///                  [u64, s32*] has a handle or a descriptor's address, then more operands
  ///     =T|pred      a second result after `|`, which may be left out
  ///     label        a label;  labels  a `.branchtargets` list;  call  all operands of `call`
  ///     T?           may be left out. Of several, the earlier are left out last
  std::string operands;

  /// Rules that the two texts cannot state. Returns what is wrong, or nothing.
  std::string (*check)(const Instruction&) = nullptr;
};

/// Finds an instruction's form: the first whose modifiers and operands fit.
class FormTable {
public:
  /// Cheap: an opcode's forms are read when it is first looked up. Safe to share between threads.
  explicit FormTable(std::vector<Form> forms);
  ~FormTable();

  const std::vector<Form>& forms() const;

  struct Index;
  const Index& index() const { return *index_; }

private:
  std::unique_ptr<Index> index_;
};

/// For a kUnsupported instruction, a sentence such as "'tcgen05.alloc' needs sm_100 or later".
inline std::string whyUnsupported(const Instruction& instruction) {
  return "'" + instruction.name + "' " + instruction.obstacle;
}

} // namespace vgpu::ptx
