// `wmma`. PTX leaves its fragments' layout open; an H100 uses the tiles of `mma`, and so do we.
#include "vm/isa/family.h"
#include "vm/isa/warp_steps.h"
#include "vm/matrix/syntax.h"

namespace vgpu::vm {
namespace {

using ptx::Instruction;
using ptx::Type;

enum class Matrix : uint8_t { A, B, Sums };

/// A fragment of f16 factors always has this many registers, and repeats itself to fill them.
constexpr unsigned kHalfFactorRegisters = 8;

/// The card runs m8n32 as the transpose of m32n8: B is on the left, and the sums lie by columns.
bool isTransposed(Shape shape) { return shape.m < shape.n; }
Shape upright(Shape shape) {
  return isTransposed(shape) ? Shape{shape.n, shape.m, shape.k} : shape;
}

/// How a matrix lies in registers. Its lines are what a quad of lanes shares: the rows of A, the
/// columns of B, and usually the rows of the sums.
struct Fragment {
  static constexpr unsigned kMaxBytes = 1024;

  unsigned lines, length, bits; ///< `length` elements of `bits` each make a line.
  bool linesAreRows;
  unsigned registerBytes, laneStep;
  /// For each register, where lane 0's part is when the lines lie end to end.
  std::vector<unsigned> offsets;

  Fragment(Matrix matrix, Shape shape, Type type);

  unsigned lineBytes() const { return length * bits / 8; }
  unsigned offset(unsigned index, unsigned lane) const {
    return offsets[index] + lane / kTileRowWords * lineBytes() + lane % kTileRowWords * laneStep;
  }

private:
  void placeFactors(const Product& product, bool left);
  void placeSums(const Product& product);
};

Fragment::Fragment(Matrix matrix, Shape shape, Type type)
    : bits(elementBits(type)), registerBytes(std::max(bits, 32U) / 8) {
  const Product product{.shape = upright(shape), .a = type};
  if (matrix == Matrix::Sums) {
    linesAreRows = !isTransposed(shape);
    placeSums(product);
    return;
  }
  linesAreRows = matrix == Matrix::A;
  placeFactors(product, linesAreRows != isTransposed(shape));
  for (size_t index = 0; type == Type::F16 && offsets.size() < kHalfFactorRegisters; ++index)
    offsets.push_back(offsets[index]);
}

void Fragment::placeFactors(const Product& product, bool left) {
  lines = left ? product.shape.m : product.shape.n;
  length = product.shape.k;
  laneStep = registerBytes;
  offsets.resize(left ? product.registersOfA() : product.registersOfB());
  for (unsigned group = 0; group < lines / kTileRows; ++group)
    for (unsigned step = 0; step < product.depth(); ++step)
      offsets[left ? product.tileOfA(group, step) : product.tileOfB(group, step)] =
          group * kTileRows * lineBytes() + step * kTileRowWords * laneStep;
}

void Fragment::placeSums(const Product& product) {
  lines = product.shape.m;
  length = product.shape.n;
  laneStep = 2 * bits / 8;
  for (unsigned columns = 0; columns < product.columnGroups(); ++columns)
    for (unsigned rows = 0; rows < product.rowGroups(); ++rows)
      for (unsigned part = 0; part < laneStep; part += registerBytes)
        offsets.push_back(rows * kTileRows * lineBytes() + columns * kTileRowWords * laneStep +
                          part);
}

Matrix matrixOf(const Instruction& instruction) {
  return Matrix(instruction.which({"a", "b"}).value_or(2));
}

/// Copies an element or a register. A known size spares the call to memcpy.
template <class Use> void withSize(unsigned bytes, Use use) {
  if (bytes == 1)
    use(std::integral_constant<size_t, 1>());
  else if (bytes == 2)
    use(std::integral_constant<size_t, 2>());
  else if (bytes == 4)
    use(std::integral_constant<size_t, 4>());
  else
    use(std::integral_constant<size_t, 8>());
}

/// A load or a store. Its sources are the address, the stride and what is stored.
class Transfer {
public:
  explicit Transfer(const Instruction& instruction)
      : fragment_(matrixOf(instruction), shapeOf(instruction), instruction.type()),
        space_(instruction.space()), byLines_(isRowMajor(instruction) == fragment_.linesAreRows) {}

  Value stride(const ptx::Operand& operand, Emitter& emitter) const {
    return operand.present()
               ? emitter.value(operand)
               : emitter.constant(Width::Narrow, byLines_ ? fragment_.length : fragment_.lines);
  }

  void load(Warp& warp) const {
    std::array<std::byte, Fragment::kMaxBytes> staged;
    pairMemory(warp, Access::Read, [&](std::byte* memory, unsigned offset, auto size) {
      std::memcpy(&staged[offset], memory, size);
    });
    pairRegisters([&](unsigned index, unsigned at, unsigned offset, auto size) {
      std::memcpy(std::as_writable_bytes(warp.out(index)).data() + at, &staged[offset], size);
    });
  }

  void store(Warp& warp) const {
    std::array<std::byte, Fragment::kMaxBytes> staged;
    pairRegisters([&](unsigned index, unsigned at, unsigned offset, auto size) {
      std::memcpy(&staged[offset], std::as_bytes(warp.in(2 + index)).data() + at, size);
    });
    pairMemory(warp, Access::Write, [&](std::byte* memory, unsigned offset, auto size) {
      std::memcpy(memory, &staged[offset], size);
    });
  }

private:
  /// Calls `copy(memory, offset, size)` for each piece that is whole in memory and in a line.
  template <class Copy> void pairMemory(Warp& warp, Access access, Copy copy) const {
    const unsigned lane = *warp.lanes(), lineBytes = fragment_.lineBytes();
    const uint64_t base = warp.in<uint64_t>(0)[lane];
    const uint64_t stride = uint64_t{warp.in(1)[lane]} * fragment_.bits / 8;
    if (byLines_) {
      for (unsigned line = 0; line < fragment_.lines; ++line)
        copy(warp.access(lane, space_, base + line * stride, lineBytes, fragment_.laneStep, access),
             line * lineBytes, lineBytes);
      return;
    }
    withSize(fragment_.bits / 8, [&, lines = fragment_.lines](auto size) {
      for (unsigned element = 0; element < fragment_.length; ++element) {
        std::byte* memory =
            warp.access(lane, space_, base + element * stride, lines * size, size, access);
        for (unsigned line = 0; line < lines; ++line)
          copy(memory + line * size, line * lineBytes + element * size, size);
      }
    });
  }

  /// Calls `copy(register, offset in it, offset in the lines, size)` for each piece.
  template <class Copy> void pairRegisters(Copy copy) const {
    const bool wholeQuads = fragment_.laneStep == sizeof(uint32_t);
    for (unsigned index = 0; index < fragment_.offsets.size(); ++index) {
      if (wholeQuads) {
        for (unsigned lane = 0; lane < kWarpSize; lane += kTileRowWords)
          copy(index, lane * sizeof(uint32_t), fragment_.offset(index, lane),
               std::integral_constant<size_t, kTileRowBytes>());
        continue;
      }
      withSize(fragment_.registerBytes, [&](auto size) {
        for (unsigned lane = 0; lane < kWarpSize; ++lane)
          copy(index, lane * size, fragment_.offset(index, lane), size);
      });
    }
  }

  Fragment fragment_;
  ptx::Space space_;
  bool byLines_; ///< The lines are contiguous in memory.
};

void decodeLoad(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  const Transfer transfer(instruction);
  emitter.warps([transfer](Warp& warp) { transfer.load(warp); }, emitter.values(operands[0]),
                {emitter.value(operands[1]), transfer.stride(operands[2], emitter)},
                wholeWarp(emitter));
}

void decodeStore(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  const Transfer transfer(instruction);
  Values sources{emitter.value(operands[0]), transfer.stride(operands[2], emitter)};
  append(sources, emitter.values(operands[1]));
  emitter.warps([transfer](Warp& warp) { transfer.store(warp); }, {}, sources, wholeWarp(emitter));
}

void decodeProduct(const Instruction& instruction, Emitter& emitter) {
  const auto& types = instruction.types;
  const Type factor = types.size() == 2 ? Type::F16 : types[1];
  Product product = productOf(instruction, types.front(), factor, factor, types.back());
  Values left = emitter.values(instruction.operands[1]);
  Values right = emitter.values(instruction.operands[2]);
  if (isTransposed(product.shape))
    std::swap(left, right);
  product.shape = upright(product.shape);
  // ptxas makes two products with k = 4 of it.
  if (factor == Type::TF32)
    product.blocks = 2;

  left.resize(product.registersOfA());
  right.resize(product.registersOfB());
  append(left, right);
  append(left, emitter.values(instruction.operands[3]));
  emitter.warps(registerProduct(product), emitter.values(instruction.operands[0]), left,
                wholeWarp(emitter));
}

std::string registersOf(Matrix matrix, Shape shape, Type type) {
  return registersFor(type, Fragment(matrix, shape, type).offsets.size());
}

std::string modifier(Type type) { return "." + std::string(ptx::nameOf(type)); }

/// The types that go with some shapes.
struct Kind {
  std::vector<Shape> shapes;
  std::vector<Type> factors, sums;
};

void defineTransfers(const Kind& kind, Shape shape, std::vector<Definition>& definitions) {
  const auto pattern = [&](const std::string& verb, const std::string& layouts, Type type) {
    return "wmma." + verb + ".sync.aligned." + layouts + "." + nameOf(shape) +
           ".{global,shared,shared::cta}?" + modifier(type);
  };
  const auto load = [&](Matrix matrix, const std::string& verb, const std::string& layouts,
                        Type type) {
    definitions.push_back({pattern(verb, layouts, type),
                           "=" + registersOf(matrix, shape, type) + ", [a], u32?", decodeLoad});
  };
  const std::string either = "{row,col}";
  for (const Type type : kind.factors) {
    const bool packed = elementBits(type) < 8;
    load(Matrix::A, "load.a", packed ? "row" : either, type);
    load(Matrix::B, "load.b", packed ? "col" : either, type);
  }
  for (const Type type : kind.sums) {
    load(Matrix::Sums, "load.c", either, type);
    definitions.push_back({pattern("store.d", either, type),
                           "[a], " + registersOf(Matrix::Sums, shape, type) + ", u32?",
                           decodeStore});
  }
}

Definition defineProduct(Shape shape, Type d, Type factor, Type c) {
  const std::string factors = factor == Type::F16 ? "" : modifier(factor) + modifier(factor);
  const char* options = factor == Type::B1    ? ".{and,xor}.popc"
                        : factor == Type::F64 ? ".{rn,rz,rm,rp}?"
                        : d == Type::S32      ? ".satfinite?"
                                              : "";
  const std::string layouts = elementBits(factor) < 8 ? "row.col." : "{row,col}.{row,col}.";
  return {"wmma.mma.sync.aligned." + layouts + nameOf(shape) + modifier(d) + factors + modifier(c) +
              options,
          "=" + registersOf(Matrix::Sums, shape, d) + ", " + registersOf(Matrix::A, shape, factor) +
              ", " + registersOf(Matrix::B, shape, factor) + ", " +
              registersOf(Matrix::Sums, shape, c),
          decodeProduct};
}

void defineProducts(const Kind& kind, Shape shape, std::vector<Definition>& definitions) {
  for (const Type factor : kind.factors) {
    if (factor != Type::F16) {
      definitions.push_back(defineProduct(shape, kind.sums[0], factor, kind.sums[0]));
      continue;
    }
    for (const Type d : kind.sums)
      for (const Type c : kind.sums)
        definitions.push_back(defineProduct(shape, d, factor, c));
  }
}

} // namespace

Family warpMatrices() {
  const std::vector<Shape> usual{{16, 16, 16}, {32, 8, 16}, {8, 32, 16}};
  const std::vector<Kind> kinds{{usual, {Type::F16, Type::BF16}, {Type::F32, Type::F16}},
                                {usual, {Type::U8, Type::S8}, {Type::S32}},
                                {{{16, 16, 8}}, {Type::TF32}, {Type::F32}},
                                {{{8, 8, 4}}, {Type::F64}, {Type::F64}},
                                {{{8, 8, 32}}, {Type::U4, Type::S4}, {Type::S32}},
                                {{{8, 8, 128}}, {Type::B1}, {Type::S32}}};
  Family family{"Matrix fragments (wmma)", {}};
  for (const Kind& kind : kinds)
    for (const Shape shape : kind.shapes) {
      defineTransfers(kind, shape, family.definitions);
      defineProducts(kind, shape, family.definitions);
    }
  return family;
}

} // namespace vgpu::vm
