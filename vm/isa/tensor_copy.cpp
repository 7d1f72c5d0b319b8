// Copies and reductions through a tensor map, and the instructions that edit one.
#include "vm/async/bulk.h"
#include "vm/async/tensor_box.h"
#include "vm/isa/operand_rules.h"
#include "vm/isa/warp_steps.h"

#include <memory>

namespace vgpu::vm {
namespace {

using ptx::Instruction;
using ptx::Space;
using ptx::Type;
using Element = TensorMap::Element;

const char* problemWithCorner(const TensorMap& map, const TensorBox::Coordinates& corner,
                              bool stores) {
  if (map.interleave == 0 && corner[0] * map.elementBytes() % kBulkUnit != 0)
    return "a box must start at a multiple of 16 bytes in its first dimension";
  if (stores && std::ranges::min(corner) < 0)
    return "a box that is stored cannot start at a negative coordinate";
  for (unsigned axis = 0; map.im2col != 0 && axis < map.axes(); ++axis) {
    const int64_t start = corner[map.dimensionOf(axis)];
    if (start < map.lowerCorner[axis] || start >= map.pixelsEnd(axis))
      return "the first pixel is outside the tensor map's box of pixels";
    if (stores && (map.lowerCorner[axis] < 0 || map.upperCorner[axis] > 0))
      return "a box of pixels that is stored cannot reach outside the tensor";
  }
  return nullptr;
}

/// How a copy names its box. Its step's sources are in the order of these constants.
struct BoxOperands {
  static constexpr unsigned kShared = 0, kBarrier = 1, kMulticast = 2, kMap = 3, kCorner = 4;

  unsigned rank;
  bool im2col, hasOffsets;

  explicit BoxOperands(const Instruction& instruction)
      : rank(*instruction.which({"1d", "2d", "3d", "4d", "5d"}) + 1),
        im2col(instruction.which({"im2col", "im2col_no_offs"}).has_value()),
        hasOffsets(instruction.has("im2col")) {}

  TensorMap map(Warp& warp, unsigned lane) const {
    const uint64_t address = warp.in<uint64_t>(kMap)[lane];
    if (address % TensorMap::kAlignment != 0)
      warp.fault(lane, FaultKind::Misaligned, "a tensor map's address must be a multiple of 64");
    TensorMap map;
    warp.read(lane, Space::Generic, address, std::as_writable_bytes(std::span(&map, 1)));
    std::string problem = map.problem();
    if (problem.empty() && map.rank() != rank)
      problem = "its rank is " + std::to_string(map.rank()) + ", not " + std::to_string(rank);
    if (problem.empty() && (map.im2col != 0) != im2col)
      problem = im2col ? "it is tiled, not im2col" : "it is im2col, not tiled";
    if (!problem.empty())
      warp.fault(lane, FaultKind::IllegalInstruction, "the tensor map cannot be used: " + problem);
    return map;
  }

  TensorBox box(Warp& warp, unsigned lane, const TensorMap& map, Access access) const {
    TensorBox::Coordinates corner{}, offsets{};
    for (unsigned dimension = 0; dimension < rank; ++dimension)
      corner[dimension] = warp.in<int32_t>(kCorner + dimension)[lane];
    for (unsigned axis = 0; hasOffsets && axis < map.axes(); ++axis)
      offsets[map.dimensionOf(axis)] =
          warp.in(kCorner + rank + axis)[lane] % (1U << map.im2colBits());
    if (const char* problem = problemWithCorner(map, corner, access != Access::Read))
      warp.fault(lane, FaultKind::IllegalInstruction, problem);
    return {warp, lane, access, map, corner, offsets};
  }
};

/// Adds the map's address and the corner, from `[map, {x, y}]`.
void addTensor(const ptx::Operand& tensor, Emitter& emitter, Values& sources) {
  sources.push_back(emitter.value(tensor));
  append(sources, emitter.values(tensor.elements[1]));
}

void startLoad(Warp& warp, unsigned lane, const BoxOperands& operands, bool multicast) {
  const auto box = std::make_shared<const TensorBox>(
      operands.box(warp, lane, operands.map(warp, lane), Access::Read));
  forEachReceiver(
      warp, lane, multicast ? std::optional(warp.in(BoxOperands::kMulticast)[lane]) : std::nullopt,
      warp.in<uint64_t>(BoxOperands::kShared)[lane], warp.in<uint64_t>(BoxOperands::kBarrier)[lane],
      [&](uint64_t address, Mbarrier barrier) {
        CopyQueue::of(warp).addSignalling(
            [box, barrier, place = box->place(warp, lane, address, Access::Write)] {
              box->load(place);
              barrier.addBytes(-int64_t{box->bytes()});
            });
      });
}

void decodeLoad(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  const BoxOperands box(instruction);
  const bool multicast = instruction.has("multicast::cluster");
  Values sources{emitter.value(operands[0]), emitter.value(operands[2]),
                 multicast ? emitter.value(operands[box.hasOffsets ? 4 : 3])
                           : emitter.constant(Width::Narrow, 0)};
  addTensor(operands[1], emitter, sources);
  if (box.hasOffsets)
    append(sources, emitter.values(operands[3]));
  emitter.warps(
      [box, multicast](Warp& warp) {
        for (unsigned lane : warp.lanes())
          startLoad(warp, lane, box, multicast);
      },
      {}, sources);
}

Reduction reductionOf(Reducer reducer, Element element) {
  constexpr std::array types{Type::U8,   Type::U16, Type::U32, Type::S32, Type::U64,
                             Type::S64,  Type::F16, Type::F32, Type::F32, Type::F64,
                             Type::BF16, Type::F32, Type::F32};
  return reductionFor(reducer, types.at(static_cast<size_t>(element)),
                      element == Element::F32Ftz || element == Element::TF32Ftz);
}

void startStore(Warp& warp, unsigned lane, const BoxOperands& operands,
                std::optional<Reducer> reducer) {
  const TensorMap map = operands.map(warp, lane);
  TensorBox box = operands.box(warp, lane, map, reducer ? Access::Update : Access::Write);
  const TensorBox::Place place =
      box.place(warp, lane, warp.in<uint64_t>(BoxOperands::kShared)[lane], Access::Read);
  if (!reducer) {
    CopyQueue::bulk(warp).add(lane, [box = std::move(box), place] { box.store(place, copyBytes); });
    return;
  }
  const Reduction operation = reductionOf(*reducer, map.element);
  if (!operation)
    warp.fault(lane, FaultKind::IllegalInstruction,
               "the reduction does not exist for the tensor map's element type");
  // It cannot wait: its turn among the blocks is now.
  box.store(place, operation);
}

void decodeStore(const Instruction& instruction, Emitter& emitter) {
  Values sources(BoxOperands::kMap, emitter.value(instruction.operands[1]));
  addTensor(instruction.operands[0], emitter, sources);
  const auto reducer =
      instruction.has("reduce") ? std::optional(reducerOf(instruction)) : std::nullopt;
  emitter.warps(
      [box = BoxOperands(instruction), reducer](Warp& warp) {
        for (unsigned lane : warp.lanes())
          startStore(warp, lane, box, reducer);
      },
      {}, sources, {.ordered = instruction.which({"add", "inc", "dec"}).has_value()});
}

// clang-format off
enum class Field : uint8_t {
  Address, Rank, Box, Size, Stride, Step, Element, Interleave, Swizzle, Fill,
};
// clang-format on

Field fieldOf(const Instruction& instruction) {
  return Field(*instruction.which({"global_address", "rank", "box_dim", "global_dim",
                                   "global_stride", "element_stride", "elemtype",
                                   "interleave_layout", "swizzle_mode", "fill_mode"}));
}

void replace(TensorMap& map, Field field, unsigned dimension, uint64_t value) {
  // clang-format off
  switch (field) {
  case Field::Address:    map.address = value; break;
  case Field::Rank:       map.rankLessOne = value; break;
  case Field::Box:        map.boxLessOne.at(dimension) = TensorMap::lessOne(value); break;
  case Field::Size:       map.sizesLessOne.at(dimension) = value - 1; break;
  case Field::Stride:     map.strides.at(dimension) = value; break;
  case Field::Step:       map.stepsLessOne.at(dimension) = TensorMap::lessOne(value); break;
  case Field::Element:    map.element = Element(value); break;
  case Field::Interleave: map.interleave = value; break;
  case Field::Swizzle:    map.swizzle = value; break;
  case Field::Fill:       map.fillsWithNan = value; break;
  }
  // clang-format on
}

void decodeReplace(const Instruction& instruction, Emitter& emitter) {
  const auto& operands = instruction.operands;
  emitter.warps(
      [space = instruction.space(), field = fieldOf(instruction),
       dimension = operands.size() == 3 ? operands[1].value : 0,
       wide = instruction.has("b64")](Warp& warp) {
        for (unsigned lane : warp.lanes()) {
          std::byte* map = warp.access(lane, space, warp.in<uint64_t>(0)[lane], sizeof(TensorMap),
                                       alignof(TensorMap), Access::Update);
          replace(*reinterpret_cast<TensorMap*>(map), field, dimension,
                  wide ? warp.in<uint64_t>(1)[lane] : warp.in(1)[lane]);
        }
      },
      {}, {emitter.value(operands[0]), emitter.value(operands.back())});
}

std::string checkDimension(const Instruction& instruction) {
  return literalWithin(instruction.operands[1], "the dimension", 0, TensorMap::kMaxRank - 1);
}

template <unsigned Most> std::string checkMode(const Instruction& instruction) {
  return literalWithin(instruction.operands[1], "on an H100, the new value", 0, Most);
}

void decodePublish(const Instruction& instruction, Emitter& emitter) {
  emitter.warps(
      [](Warp& warp) {
        const unsigned lane = *warp.lanes(), size = sizeof(TensorMap);
        const std::byte* from = warp.access(lane, Space::Shared, warp.in<uint64_t>(1)[lane], size,
                                            sizeof(uint32_t), Access::Read);
        warp.write(lane, Space::Global, warp.in<uint64_t>(0)[lane], {from, size});
      },
      {}, {emitter.value(instruction.operands[0]), emitter.value(instruction.operands[1])},
      wholeWarp(emitter));
}

std::string checkPublish(const Instruction& instruction) {
  return literalWithin(instruction.operands[2], "the size", sizeof(TensorMap), sizeof(TensorMap));
}

void defineCopies(Family& family, unsigned rank, bool im2col) {
  const std::string shape = "tensor." + std::to_string(rank) + "d";
  const std::string tensor = "[u64, s32*" + std::to_string(rank) + "]";
  const std::string offsets = im2col ? ", u16*" + std::to_string(rank - 2) : "";
  const std::string inward = im2col ? ".global.im2col" : ".global.tile?";

  const std::string signals = inward + ".mbarrier::complete_tx::bytes";
  const std::string load = "[a:shared::cluster], " + tensor + ", [a:shared::cluster]" + offsets;
  const std::string copy = "cp.async.bulk." + shape;
  defineWithCacheHint(family,
                      {copy + ".{shared::cta,shared::cluster}" + signals, load, decodeLoad});
  defineWithCacheHint(family, {copy + ".shared::cluster" + signals + ".multicast::cluster",
                               load + ", u16", decodeLoad});
  defineWithCacheHint(family, {"cp.async.bulk.prefetch." + shape + ".L2" + inward, tensor + offsets,
                               decodeNothing});

  const std::string outward =
      std::string(".global.shared::cta.bulk_group") + (im2col ? ".im2col_no_offs" : ".tile?");
  const std::string store = tensor + ", [a:shared]";
  defineWithCacheHint(family, {copy + outward, store, decodeStore});
  defineWithCacheHint(
      family, {"cp.reduce.async.bulk." + shape + outward + ".{add,min,max,inc,dec,and,or,xor}",
               store, decodeStore});
}

} // namespace

Family tensorCopies() {
  const std::string edit = "tensormap.replace.tile.{global,shared::cta}?.b1024.";
  Family family{"Tensor copies",
                {{edit + "global_address.b64", "[a], b64", decodeReplace},
                 {edit + "rank.b32", "[a], b32", decodeReplace},
                 {edit + "{box_dim,global_dim,element_stride}.b32", "[a], #u32, b32", decodeReplace,
                  checkDimension},
                 {edit + "global_stride.b64", "[a], #u32, b64", decodeReplace, checkDimension},
                 {edit + "elemtype.b32", "[a], #u32", decodeReplace, checkMode<12>},
                 {edit + "interleave_layout.b32", "[a], #u32", decodeReplace, checkMode<2>},
                 {edit + "swizzle_mode.b32", "[a], #u32", decodeReplace, checkMode<3>},
                 {edit + "fill_mode.b32", "[a], #u32", decodeReplace, checkMode<1>},
                 {"tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release."
                  "{cta,cluster,gpu,sys}.sync.aligned",
                  "[a:global], [a:shared], #u32", decodePublish, checkPublish}}};
  for (unsigned rank = 1; rank <= TensorMap::kMaxRank; ++rank) {
    defineCopies(family, rank, false);
    if (rank >= 3)
      defineCopies(family, rank, true);
  }
  return family;
}

} // namespace vgpu::vm
