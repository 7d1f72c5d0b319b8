// Each stage works on a whole warp, so that most of them become vector code.
#include "vm/textures/sampler.h"

#include "vm/numerics/approximations.h"
#include "vm/textures/cube.h"
#include "vm/textures/filter.h"

namespace vgpu::vm {
namespace {

/// The index of a texel that gives the border's colour.
constexpr int32_t kOutside = -1;

template <class Make> auto forEachLane(Make make) {
  Each<decltype(make(0U))> values;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    values[lane] = make(lane);
  return values;
}

/// The card treats layers of planes, a plane and a line alike, and gives zeros for other mixtures.
bool suits(const Fetch& fetch, Geometry geometry) {
  const auto classOf = [](Geometry of) {
    return of == Geometry::Line || of == Geometry::Planes ? Geometry::Plane
           : of == Geometry::Cubes                        ? Geometry::Cube
                                                          : of;
  };
  if (geometry == Geometry::Buffer)
    return fetch.geometry == Geometry::Line && fetch.integerCoordinates;
  return classOf(fetch.geometry) == classOf(geometry);
}

Each<int32_t> wrapped(const Each<int32_t>& indices, int32_t period) {
  const double inverse = 1.0 / period;
  return forEachLane([&](unsigned lane) {
    return indices[lane] -
           period * static_cast<int32_t>(std::floor((indices[lane] + 0.5) * inverse));
  });
}

Each<int32_t> confined(const Each<int32_t>& indices, int32_t size, AddressMode mode) {
  if (mode == AddressMode::Wrap)
    return wrapped(indices, size);
  if (mode == AddressMode::Clamp)
    return forEachLane(
        [&](unsigned lane) { return std::min(std::max(indices[lane], 0), size - 1); });
  if (mode == AddressMode::Border) {
    return forEachLane([&](unsigned lane) {
      const int32_t index = indices[lane];
      return static_cast<uint32_t>(index) < static_cast<uint32_t>(size) ? index : kOutside;
    });
  }
  const Each<int32_t> twice = wrapped(indices, 2 * size);
  return forEachLane(
      [&](unsigned lane) { return std::min(twice[lane], 2 * size - 1 - twice[lane]); });
}

bool repeats(AddressMode mode) { return mode == AddressMode::Wrap || mode == AddressMode::Mirror; }

/// Where the lanes lie along one axis of a level.
struct Axis {
  Each<int32_t> index;    ///< Of the lower texel, before the address mode applies.
  Each<int32_t> fraction; ///< The weight of the next one.
  int32_t size;
  AddressMode mode;

  Each<int32_t> texels(int32_t step) const {
    return confined(forEachLane([&](unsigned lane) { return index[lane] + step; }), size, mode);
  }
};

/// The host's address of a texel for each lane.
using Pointers = Each<uintptr_t>;

class Sampler {
public:
  Sampler(Warp& warp, LaneMask lanes, const Binding& binding, const Fetch& fetch)
      : warp_(warp), lanes_(lanes), binding_(binding), texture_(*binding.texture),
        sampling_(texture_.sampling), fetch_(fetch), integer_(channelOf(texture_, 0).integer()),
        linear_(fetch.gathered || (sampling_.linear && !fetch.integerCoordinates && !integer_)),
        // The card has no other way to address these.
        normalized_(!fetch.integerCoordinates &&
                    (sampling_.normalizedCoordinates || texture_.levels.size() > 1 ||
                     isCube(fetch.geometry))) {
    readCoordinates();
  }

  void run(Colours& colours) {
    if (fetch_.gathered)
      return gather(colours);
    const bool blendsLevels = sampling_.linearBetweenLevels && texture_.levels.size() > 1;
    const bool filters = linear_ || (blendsLevels && !integer_ && !fetch_.integerCoordinates);
    const unsigned channels = texture_.format.channels;
    for (unsigned channel = 0; channel < channels; ++channel)
      filters_[channel].start(channelOf(texture_, channel));
    forEachLevel([&](unsigned level, const Each<int32_t>& weights) {
      if (filters)
        addLevel(level, weights);
      else
        readNearest(level, weights, colours);
    });
    for (unsigned channel = 0; filters && channel < channels; ++channel)
      colours[channel] = filters_[channel].result();
  }

private:
  void readCoordinates() {
    for (unsigned axis = 0; axis < 3; ++axis) {
      if (fetch_.coordinates[axis])
        std::memcpy(position_[axis].data(), fetch_.coordinates[axis], sizeof(position_[axis]));
      else
        position_[axis].fill(0);
    }
    const unsigned faces = isCube(fetch_.geometry) ? kCubeFaces : 1;
    slices_.fill(0);
    if (fetch_.layer) {
      const uint32_t last = texture_.levels[0].size[2] / faces - 1;
      const int32_t beyond =
          fetch_.integerCoordinates ? kOutside : static_cast<int32_t>(last * faces);
      slices_ = forEachLane([&](unsigned lane) {
        return fetch_.layer[lane] <= last ? static_cast<int32_t>(fetch_.layer[lane] * faces)
                                          : beyond;
      });
    }
    if (faces > 1) {
      for (const unsigned lane : Lanes{lanes_})
        projectOnFace(lane);
    }
  }

  void projectOnFace(unsigned lane) {
    std::array<float, 3> direction{};
    float longest = 0;
    for (unsigned axis = 0; axis < 3; ++axis) {
      direction[axis] = fromBits<float>(position_[axis][lane]);
      longest = std::fmax(longest, std::abs(direction[axis]));
    }
    // ptxas does this part.
    for (float& part : direction)
      part *= approx::rcp(longest);
    for (float& part : direction)
      part = isNan(part) ? 0 : part;
    const unsigned face = faceToward(direction);
    const auto onFace = inFrameOf(face, direction);
    for (unsigned axis = 0; axis < 2; ++axis)
      position_[axis][lane] = toBits((std::floor(onFace[axis] * 0x1p23F) + 0x1p23F) * 0x1p-24F);
    slices_[lane] += static_cast<int32_t>(face);
  }

  /// Calls `use(level, weights)` for the levels that any lane reads, from the finest.
  template <class Use> void forEachLevel(Use use) const {
    Each<int32_t> wanted{};
    if (fetch_.integerCoordinates && fetch_.level) {
      // A level that is not there gives zeros.
      const auto count = static_cast<uint32_t>(texture_.levels.size());
      wanted = forEachLane([&](unsigned lane) -> int32_t {
        return std::min(fetch_.level[lane], count) * kWholeWeight;
      });
    } else if (texture_.levels.size() > 1 && !fetch_.integerCoordinates) {
      wanted = levelsOfDetail(texture_, fetch_, lanes_);
    }
    for (unsigned level = 0; level < texture_.levels.size(); ++level) {
      const auto centre = static_cast<int32_t>(level) * kWholeWeight;
      const Each<int32_t> weights = forEachLane([&](unsigned lane) {
        const int32_t weight = std::max(kWholeWeight - std::abs(wanted[lane] - centre), 0);
        return (lanes_ & detail::kLaneBits[lane]) != 0 ? weight : 0;
      });
      if (weights != Each<int32_t>{})
        use(level, weights);
    }
  }

  AddressMode modeOf(unsigned axis) const {
    if (fetch_.integerCoordinates)
      return fetch_.level ? AddressMode::Clamp : AddressMode::Border;
    const AddressMode mode = sampling_.addressModes[axis];
    // A plain line is a plane of one row, whose border shows. Layers of lines are not.
    const bool absent = texture_.geometry == Geometry::Lines && axis == 1;
    return absent || seamless() || (repeats(mode) && !normalized_) ? AddressMode::Clamp : mode;
  }

  /// A normalized coordinate is cut to a multiple of the inverse of this.
  double normalizedSteps(unsigned level) const {
    const auto [width, height, depth] = texture_.levels[level].size;
    const uint32_t longest = std::max({width, height, volume() ? depth : 1});
    return longest > 1 << 16 ? 0x1p23 : longest > 1 << 13 ? 0x1p22 : 0x1p21;
  }

  /// In texels, and near enough for 32 bits.
  Each<double> scaledPositions(unsigned number, unsigned level, const Axis& axis) const {
    Each<double> x = forEachLane([&](unsigned lane) -> double {
      const float value = flush(fromBits<float>(position_[number][lane]));
      return isNan(value) ? 0 : std::min(std::max(value, -0x1p24F), 0x1p24F);
    });
    if (normalized_) {
      const double steps = normalizedSteps(level), step = axis.size / steps;
      const double period = repeats(axis.mode) ? 2 * steps : 0;
      x = forEachLane([&](unsigned lane) {
        return (std::floor(x[lane] * steps) - std::floor(x[lane] / 2) * period) * step;
      });
    }
    return forEachLane([&](unsigned lane) { return std::min(std::max(x[lane], -0x1p20), 0x1p20); });
  }

  Axis locate(unsigned number, unsigned level) const {
    Axis axis;
    axis.size = static_cast<int32_t>(texture_.levels[level].size[number]);
    axis.mode = modeOf(number);
    if (fetch_.integerCoordinates) {
      constexpr int32_t far = INT32_MAX - kWholeWeight;
      axis.fraction.fill(0);
      axis.index = forEachLane([&](unsigned lane) {
        return std::min(std::max(static_cast<int32_t>(position_[number][lane]), -far), far);
      });
    } else {
      // A texel's value lies at its centre, and a weight is rounded to the nearest.
      const double shift = linear_ ? 0.5 - kWholeWeight / 2.0 : 0;
      const int32_t fractionMask = linear_ ? kWholeWeight - 1 : 0;
      const Each<double> x = scaledPositions(number, level, axis);
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        const auto fixed =
            static_cast<int32_t>(std::floor(std::floor(x[lane] * (2 * kWholeWeight)) / 2 + shift));
        axis.index[lane] = fixed >> kWeightBits;
        axis.fraction[lane] = fixed & fractionMask;
      }
    }
    if (const uint32_t* offsets = fetch_.offsets[number]) {
      const Channel field{.bits = fetch_.gathered ? 6U : 4U};
      axis.index = forEachLane(
          [&](unsigned lane) { return axis.index[lane] + field.extendSign(offsets[lane]); });
    }
    if (linear_ && axis.mode == AddressMode::Clamp && !seamless()) {
      // Past an edge both texels are the same, and the first gets all the weight.
      const auto last = static_cast<uint32_t>(axis.size - 1);
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        axis.fraction[lane] &= static_cast<uint32_t>(axis.index[lane]) < last ? -1 : 0;
    }
    return axis;
  }

  /// Lanes that are not `wanted` read no memory.
  Pointers pointersTo(unsigned number, const Each<int32_t>& x, const Each<int32_t>& y,
                      const Each<int32_t>& z, const Each<int32_t>& wanted) const {
    Level level = texture_.levels[number];
    if (!binding_.levels.empty())
      level.address = reinterpret_cast<uintptr_t>(binding_.levels[number]);
    static constexpr Texel zeros{};
    const auto border =
        reinterpret_cast<uintptr_t>(fetch_.integerCoordinates ? &zeros : &binding_.border);
    const uint32_t bytes = texture_.format.bytes();
    const Each<int32_t> outside = forEachLane(
        [&](unsigned lane) { return (x[lane] | y[lane] | z[lane] | (wanted[lane] - 1)) >> 31; });
    Pointers pointers = forEachLane([&](unsigned lane) -> uintptr_t {
      const uint64_t address =
          level.addressOf(uint64_t{bytes} * static_cast<uint32_t>(x[lane]), y[lane], z[lane]);
      return outside[lane] != 0 ? border : address;
    });
    if (binding_.levels.empty()) [[unlikely]]
      checkEach(pointers, outside);
    return pointers;
  }

  [[gnu::noinline]] void checkEach(Pointers& addresses, const Each<int32_t>& outside) const {
    for (const unsigned lane : Lanes{lanes_}) {
      if (outside[lane] == 0) {
        addresses[lane] = reinterpret_cast<uintptr_t>(warp_.access(
            lane, ptx::Space::Global, addresses[lane], texture_.format.bytes(), 1, Access::Read));
      }
    }
  }

  template <class Stored> static Each<uint32_t> load(const Pointers& texels, unsigned channel) {
    Each<uint32_t> stored;
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      stored[lane] = reinterpret_cast<const Stored*>(texels[lane])[channel];
    return stored;
  }

  Each<uint32_t> load(const Pointers& texels, unsigned channel) const {
    const unsigned bytes = texture_.format.channelBytes;
    return bytes == 4   ? load<uint32_t>(texels, channel)
           : bytes == 2 ? load<uint16_t>(texels, channel)
                        : load<uint8_t>(texels, channel);
  }

  Quad<uint32_t> load(const Quad<uintptr_t>& quad, unsigned channel) const {
    Quad<uint32_t> stored;
    for (unsigned corner = 0; corner < 4; ++corner)
      stored[corner] = load(quad[corner], channel);
    return stored;
  }

  bool seamless() const { return sampling_.seamless && isCube(fetch_.geometry); }
  bool volume() const { return texture_.geometry == Geometry::Volume; }

  void readNearest(unsigned level, const Each<int32_t>& weights, Colours& colours) const {
    // Between two levels, integers come from the nearer.
    const Each<int32_t> wanted = forEachLane(
        [&](unsigned lane) -> int32_t { return weights[lane] >= kWholeWeight / 2 ? 1 : 0; });
    const Pointers texels =
        pointersTo(level, locate(0, level).texels(0), locate(1, level).texels(0),
                   volume() ? locate(2, level).texels(0) : slices_, wanted);
    for (unsigned channel = 0; channel < texture_.format.channels; ++channel) {
      const Each<uint32_t> values = decode(channelOf(texture_, channel), load(texels, channel));
      VGPU_INDEPENDENT_LANES
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        colours[channel][lane] = wanted[lane] != 0 ? values[lane] : colours[channel][lane];
    }
  }

  /// On a seamless cube, `weights` change where a corner of the quad has no texel.
  Quad<uintptr_t> quadAt(unsigned level, const Axis& x, const Axis& y, const Each<int32_t>& z,
                         Quad<int32_t>& weights) const {
    if (linear_ && seamless()) [[unlikely]]
      return seamlessQuadAt(level, x, y, weights);
    const std::array columns{x.texels(0), x.texels(1)}, rows{y.texels(0), y.texels(1)};
    Quad<uintptr_t> quad;
#pragma GCC unroll 1
    for (unsigned corner = 0; corner < 4; ++corner)
      quad[corner] = pointersTo(level, columns[corner % 2], rows[corner / 2], z, weights[corner]);
    return quad;
  }

  [[gnu::noinline]] Quad<uintptr_t> seamlessQuadAt(unsigned level, const Axis& x, const Axis& y,
                                                   Quad<int32_t>& weights) const {
    Quad<int32_t> columns{}, rows{}, slices{};
    for (const unsigned lane : Lanes{lanes_}) {
      const unsigned face = slices_[lane] % kCubeFaces;
      for (unsigned corner = 0; corner < 4; ++corner) {
        FaceTexel texel{std::clamp(x.index[lane] + static_cast<int32_t>(corner % 2), -1, x.size),
                        std::clamp(y.index[lane] + static_cast<int32_t>(corner / 2), -1, x.size),
                        face};
        const bool beside = texel.x < 0 || texel.x == x.size;
        const bool beyond = texel.y < 0 || texel.y == x.size;
        if (beside && beyond) {
          texel = {std::clamp(texel.x, 0, x.size - 1), std::clamp(texel.y, 0, x.size - 1), face};
          shareOut(weights, corner, lane);
        } else if (beside || beyond) {
          texel = acrossEdge(texel, x.size);
        }
        columns[corner][lane] = texel.x;
        rows[corner][lane] = texel.y;
        slices[corner][lane] = static_cast<int32_t>(slices_[lane] - face + texel.face);
      }
    }
    Quad<uintptr_t> quad;
    for (unsigned corner = 0; corner < 4; ++corner)
      quad[corner] =
          pointersTo(level, columns[corner], rows[corner], slices[corner], weights[corner]);
    return quad;
  }

  /// Only three texels meet at a cube's corner.
  static void shareOut(Quad<int32_t>& weights, unsigned missing, unsigned lane) {
    const int32_t weight = std::exchange(weights[missing][lane], 0), third = (weight + 1) / 3;
    weights[missing ^ 1][lane] += third;
    weights[missing ^ 2][lane] += third;
    weights[missing ^ 3][lane] += weight - 2 * third;
  }

  void addLevel(unsigned level, const Each<int32_t>& weights) {
    const Axis x = locate(0, level), y = locate(1, level);
    std::array<Each<int32_t>, 2> slices{slices_}, totals{weights};
    if (volume()) {
      const Axis z = locate(2, level);
      slices = {z.texels(0), z.texels(1)};
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        totals[0][lane] = shareOf(weights[lane], kWholeWeight - z.fraction[lane]);
        totals[1][lane] = weights[lane] - totals[0][lane];
      }
    }
    for (unsigned slice = 0; slice < (volume() ? 2 : 1); ++slice) {
      Quad<int32_t> shares = weightsOf(totals[slice], x.fraction, y.fraction);
      const Quad<uintptr_t> quad = quadAt(level, x, y, slices[slice], shares);
      for (unsigned channel = 0; channel < texture_.format.channels; ++channel)
        filters_[channel].add(shares, load(quad, channel));
    }
  }

  [[gnu::noinline]] void gather(Colours& colours) {
    const unsigned index = *fetch_.gathered;
    if (index >= texture_.format.channels)
      return;
    const Each<int32_t> whole =
        forEachLane([&](unsigned lane) { return (lanes_ >> lane & 1) != 0 ? kWholeWeight : 0; });
    const Axis x = locate(0, 0), y = locate(1, 0);
    // Counter-clockwise from the lower left, with the rows running downward.
    constexpr std::array<unsigned, 4> corners{2, 3, 1, 0};
    for (unsigned result = 0; result < corners.size(); ++result) {
      Quad<int32_t> weights{};
      weights[corners[result]] = whole;
      const Quad<uint32_t> stored = load(quadAt(0, x, y, slices_, weights), index);
      const Channel channel = channelOf(texture_, index);
      if (integer_) {
        colours[result] = decode(channel, stored[corners[result]]);
        continue;
      }
      Filter& filter = filters_[0];
      filter.start(channel);
      filter.add(weights, stored);
      colours[result] = filter.result();
    }
  }

  Warp& warp_;
  LaneMask lanes_;
  const Binding& binding_;
  const Texture& texture_;
  const Sampling& sampling_;
  const Fetch& fetch_;
  bool integer_, linear_, normalized_;
  std::array<Each<uint32_t>, 3> position_;
  Each<int32_t> slices_; ///< The layer and the face.
  std::array<Filter, kMaxChannels> filters_;
};

void runSampler(Warp& warp, LaneMask lanes, const Binding& binding, const Fetch& fetch,
                Colours& colours) {
  Sampler(warp, lanes, binding, fetch).run(colours);
}

} // namespace

void sample(Warp& warp, LaneMask lanes, const Binding& binding, const Fetch& fetch,
            Colours& colours) {
  // Channels that the texture lacks are zero, alpha too.
  colours = {};
  if (suits(fetch, binding.texture->geometry))
    compiledFor<runSampler>(warp.target())(warp, lanes, binding, fetch, colours);
}

} // namespace vgpu::vm
