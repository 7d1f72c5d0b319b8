#include "vm/profile/listing.h"

#include "vm/program.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>

namespace vgpu::vm::profile {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::Space;

constexpr size_t kLongestText = 240;

template <class Use> void visit(const Operand& operand, bool written, const Use& use) {
  written = (written || operand.written) && operand.kind != Operand::Kind::Address;
  use(operand, written);
  for (const Operand& element : operand.elements)
    visit(element, written, use);
}

/// Calls `use(index, written)` for each operand of that kind, also in lists and addresses.
template <class Use> void forEach(Operand::Kind kind, const Instruction& instruction, Use use) {
  const auto filter = [&](const Operand& operand, bool written) {
    if (operand.kind == kind)
      use(operand.index, written);
  };
  visit(instruction.guard, false, filter);
  for (const Operand& operand : instruction.operands)
    visit(operand, false, filter);
}

/// The kernel, and all that it may call.
std::vector<const ptx::Function*> reachableFunctions(const ptx::Module& module, uint32_t kernel) {
  std::vector<const ptx::Function*> functions;
  llvm::SetVector<uint32_t> found;
  found.insert(kernel);
  for (size_t next = 0; next < found.size(); ++next) {
    const ptx::Function& function = module.function(found[next]);
    // A pointer cannot lead to such a function, or the kernel would have been refused.
    if (std::ranges::count(function.body, Instruction::kUnsupported, &Instruction::form) != 0)
      continue;
    functions.push_back(&function);
    for (const Instruction& instruction : function.body) {
      if (instruction.opcode() != "call")
        continue;
      if (const Operand& target = instruction.operands[1]; target.kind == Operand::Kind::Function)
        found.insert(target.index);
      else
        found.insert_range(module.addressTakenFunctions());
    }
  }
  return functions;
}

bool endsStretch(const Instruction& instruction) {
  const std::string_view opcode = instruction.opcode();
  return opcode == "bra" || opcode == "brx" || opcode == "call" || opcode == "ret" ||
         opcode == "exit" || (opcode.starts_with("bar") && !instruction.has("warp"));
}

Style styleOfAtomic(const Instruction& instruction, bool returnsValue) {
  if (instruction.has("cas"))
    return Style::CompareSwap;
  if (!instruction.has("add"))
    return Style::Plain;
  if (isFloat(instruction.type()))
    return Style::FloatAdd;
  const Operand& amount = instruction.operands[instruction.opcode() == "atom" ? 2 : 1];
  const bool one = amount.kind == Operand::Kind::Immediate && amount.value == 1;
  return one && !returnsValue && bitsOf(instruction.type()) == 32 ? Style::Increment : Style::Plain;
}

Style styleOf(const Instruction& instruction, const Site& site) {
  const std::string_view opcode = instruction.opcode();
  if (site.cost.category != Category::Memory ||
      instruction.which({"mbarrier", "commit_group", "wait_group", "wait_all"}))
    return Style::Untracked;
  if (site.cost.pipe == Resource::Texture)
    return Style::Texture;
  if (opcode == "cp")
    return instruction.has("bulk") ? Style::Bulk : Style::AsyncCopy;
  if (opcode == "atom" || opcode == "red")
    return styleOfAtomic(instruction, site.returnsValue);
  return opcode == "wmma" ? Style::Rows : opcode.ends_with("matrix") ? Style::Matrix : Style::Plain;
}

/// Finds the longest chain of dependent instructions in a stretch. ptxas starts a load as early as
/// it can, but not before a store to the same space, which may be to the same address.
class Chain {
public:
  explicit Chain(uint32_t& batches) : batches_(batches) {}

  void add(const Instruction& instruction, Site& site) {
    Point start;
    forEach(Operand::Kind::Register, instruction, [&](uint32_t index, bool written) {
      if (!written)
        start.follow(ready_.lookup(index));
    });
    const bool shared = instruction.space() == Space::Shared;
    const bool touchesMemory = site.access != kNone && instruction.space() != Space::Const;
    if (touchesMemory && !instruction.has("nc"))
      start.follow(stores_[shared]);
    if (touchesMemory && !site.returnsValue) {
      stores_[shared].follow(start);
      end_.follow(start);
      return;
    }
    if (touchesMemory && !shared)
      joinBatch(site, start.loads++);
    if (endsStretch(instruction))
      start.follow(end_);
    if (site.cost.branches)
      start.follow(lastBranch_);
    start.cycles += site.cost.latency;
    if (site.cost.branches)
      lastBranch_ = start;
    forEach(Operand::Kind::Register, instruction, [&](uint32_t index, bool written) {
      if (written)
        ready_[index] = start;
    });
    end_.follow(start);
  }

  uint32_t cycles() const { return end_.cycles; }

private:
  struct Point {
    uint32_t cycles = 0, loads = 0;

    void follow(const Point& other) {
      cycles = std::max(cycles, other.cycles);
      loads = std::max(loads, other.loads);
    }
  };

  void joinBatch(Site& site, uint32_t loadsBefore) {
    const auto [batch, added] = batchAfter_.try_emplace(loadsBefore, batches_);
    site.batch = batch->second;
    site.opensBatch = added;
    batches_ += added;
  }

  uint32_t& batches_;
  llvm::DenseMap<uint32_t, Point> ready_;
  llvm::DenseMap<uint32_t, uint32_t> batchAfter_;
  std::array<Point, 2> stores_;
  Point lastBranch_, end_;
};

void markWideningLoads(std::span<const Instruction> code, std::span<Site> sites) {
  // The base register and the 16 bytes, and which of their words are loaded.
  llvm::DenseMap<std::pair<uint32_t, uint64_t>, unsigned> words;
  const auto forEachLoad = [&](auto use) {
    for (size_t index = 0; index < code.size(); ++index) {
      const Instruction& load = code[index];
      if (load.opcode() != "ld" || load.space() != Space::Shared || load.has("volatile") ||
          bytesOf(load.type()) * load.vectorLength() != 4)
        continue;
      const Operand& address = load.operands[1];
      use(sites[index], words[{address.elements.at(0).index, address.value / 16}],
          address.value / 4 % 4);
    }
  };
  forEachLoad([](Site&, unsigned& loaded, unsigned word) { loaded |= 1U << word; });
  forEachLoad([](Site& site, unsigned loaded, unsigned) { site.widens = loaded == 0xf; });
}

class Builder {
public:
  Builder(Listing& listing, const ptx::Module& module) : listing_(listing), module_(module) {}

  void add(const ptx::Function& function) {
    llvm::DenseSet<uint32_t> read, labelled;
    for (const Instruction& instruction : function.body) {
      forEach(Operand::Kind::Register, instruction, [&](uint32_t index, bool written) {
        if (!written)
          read.insert(index);
      });
      forEach(Operand::Kind::Label, instruction, [&](uint32_t at, bool) { labelled.insert(at); });
    }
    const std::span body(function.body);
    for (uint32_t first = 0, next = 0; next < body.size();) {
      addSite(body[next++], read);
      if (next == body.size() || labelled.contains(next) || endsStretch(body[next - 1])) {
        closeStretch(body.subspan(first, next - first));
        first = next;
      }
    }
  }

  uint32_t siteOf(const Instruction* instruction) const {
    return instruction ? sites_.lookup_or(instruction, kNone) : kNone;
  }

private:
  void addSite(const Instruction& instruction, const llvm::DenseSet<uint32_t>& read) {
    sites_[&instruction] = listing_.sites.size();
    const llvm::StringRef text = module_.lineAt(instruction.range, kLongestText);
    Site site{.text = text.trim().take_front(kLongestText).str(),
              .ptxLine = module_.position(instruction.range).line,
              .file = fileOf(instruction.source),
              .line = instruction.source.line,
              .cost = costOf(instruction),
              .stretch = static_cast<uint32_t>(listing_.stretches.size()),
              .guarded = instruction.guard.present(),
              .branches = instruction.opcode() == "bra",
              .bypassesL1 = instruction.which({"cg", "cv", "volatile", "gpu", "sys"}).has_value()};
    forEach(Operand::Kind::Register, instruction, [&](uint32_t index, bool written) {
      site.returnsValue = site.returnsValue || (written && read.contains(index));
    });
    site.style = styleOf(instruction, site);
    if (site.style != Style::Untracked)
      site.access = listing_.accesses++;
    listing_.sites.push_back(std::move(site));
  }

  uint32_t fileOf(const ptx::SourceLine& source) {
    const std::string_view path = module_.sourceFile(source.file);
    if (source.line == 0 || path.empty())
      return kNone;
    const auto [file, added] = files_.try_emplace(source.file, listing_.files.size());
    if (added)
      listing_.files.emplace_back(path);
    return file->second;
  }

  void closeStretch(std::span<const Instruction> code) {
    const std::span sites = std::span(listing_.sites).last(code.size());
    sites.front().leads = true;
    markWideningLoads(code, sites);
    Chain chain(listing_.batches);
    Load busy{};
    double latencies = 0;
    for (size_t index = 0; index < code.size(); ++index) {
      chain.add(code[index], sites[index]);
      const InstructionCost& cost = sites[index].cost;
      busy[Resource::Issue] += cost.slots / h100::kSchedulers;
      busy[cost.pipe] += cost.pipeCycles;
      latencies += cost.latency + 1;
    }
    // One warp has one scheduler, and its part of each pipe.
    const double issue = std::ranges::max(busy);
    const auto latency = std::max(chain.cycles(), static_cast<uint32_t>(issue * h100::kSchedulers));
    for (Site& site : sites)
      site.latency = static_cast<float>(latency * (site.cost.latency + 1) / latencies);
    const uint32_t end = listing_.sites.size();
    listing_.stretches.push_back(
        {static_cast<uint32_t>(end - code.size()), end, latency, static_cast<float>(issue)});
  }

  Listing& listing_;
  const ptx::Module& module_;
  llvm::DenseMap<const Instruction*, uint32_t> sites_;
  llvm::DenseMap<uint64_t, uint32_t> files_;
};

} // namespace

Listing::Listing(const Kernel& kernel) {
  const ptx::Module& module = kernel.image->module();
  Builder builder(*this, module);
  for (const ptx::Function* function : reachableFunctions(module, kernel.index))
    builder.add(*function);
  for (const Step& step : kernel.program->steps)
    siteOfStep.push_back(builder.siteOf(step.origin));
}

} // namespace vgpu::vm::profile
