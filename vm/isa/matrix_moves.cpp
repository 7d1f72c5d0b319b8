// `ldmatrix`, `stmatrix` and `movmatrix`, which move 8 by 8 tiles of 16-bit elements.
#include "vm/async/mbarrier.h"
#include "vm/isa/family.h"
#include "vm/isa/warp_steps.h"
#include "vm/matrix/syntax.h"

namespace vgpu::vm {
namespace {

using ptx::Instruction;

/// Each of eight lanes gives the address of one row of a tile.
struct TileTransfer {
  ptx::Space space;
  unsigned tiles;
  bool transposes;

  explicit TileTransfer(const Instruction& instruction)
      : space(instruction.space()), tiles(1U << *instruction.which({"x1", "x2", "x4"})),
        transposes(instruction.has("trans")) {}

  /// Calls `use(first word, bytes)` for the rows whose lanes still live.
  template <class Use> void forEachRow(Warp& warp, unsigned tile, Access access, Use use) const {
    for (unsigned lane : Lanes{warp.mask() & 0xffU << tile * kTileRows}) {
      const uint64_t address = sharedAddress(warp, lane, space, warp.in<uint64_t>(0)[lane]);
      use(lane % kTileRows * kTileRowWords,
          warp.access(lane, ptx::Space::Shared, address, kTileRowBytes, kTileRowBytes, access));
    }
  }

  void load(Warp& warp) const {
    for (unsigned tile = 0; tile < tiles; ++tile) {
      uint32_t* words = warp.out(tile).data();
      if (warp.mask() != kAllLanes)
        std::fill_n(words, kTileWords, 0);
      forEachRow(warp, tile, Access::Read, [words](unsigned word, const std::byte* row) {
        std::memcpy(words + word, row, kTileRowBytes);
      });
      if (transposes)
        transposeTile(words, words);
    }
  }

  void store(Warp& warp) const {
    std::array<uint32_t, kTileWords> transposed{};
    for (unsigned tile = 0; tile < tiles; ++tile) {
      Tile words = warp.in(1 + tile).data();
      if (transposes) {
        transposeTile(words, transposed.data());
        words = transposed.data();
      }
      forEachRow(warp, tile, Access::Write, [words](unsigned word, std::byte* row) {
        std::memcpy(row, words + word, kTileRowBytes);
      });
    }
  }
};

void decodeLoad(const Instruction& instruction, Emitter& emitter) {
  emitter.warps([transfer = TileTransfer(instruction)](Warp& warp) { transfer.load(warp); },
                emitter.values(instruction.operands[0]), {emitter.value(instruction.operands[1])},
                wholeWarp(emitter));
}

void decodeStore(const Instruction& instruction, Emitter& emitter) {
  Values sources{emitter.value(instruction.operands[0])};
  append(sources, emitter.values(instruction.operands[1]));
  emitter.warps([transfer = TileTransfer(instruction)](Warp& warp) { transfer.store(warp); }, {},
                sources, wholeWarp(emitter));
}

void decodeTranspose(const Instruction& instruction, Emitter& emitter) {
  emitter.warps([](Warp& warp) { transposeTile(warp.in(0).data(), warp.out(0).data()); },
                {emitter.value(instruction.operands[0])}, {emitter.value(instruction.operands[1])},
                wholeWarp(emitter));
}

} // namespace

Family matrixMoves() {
  Family family{"Moves of matrix tiles",
                {{"movmatrix.sync.aligned.m8n8.trans.b16", "=b32, b32", decodeTranspose}}};
  for (const std::string count : {"1", "2", "4"}) {
    const std::string tail =
        "matrix.sync.aligned.m8n8.x" + count + ".trans?.{shared,shared::cta}?.b16";
    family.definitions.push_back({"ld" + tail, "=b32_*" + count + ", [a]", decodeLoad});
    family.definitions.push_back({"st" + tail, "[a], b32*" + count, decodeStore});
  }
  return family;
}

} // namespace vgpu::vm
