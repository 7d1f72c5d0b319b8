#include "runtime/module.h"

#include "runtime/context.h"
#include "runtime/status.h"
#include "vm/image.h"

#include <algorithm>
#include <cstdlib>

namespace vgpu::rt {
namespace {

/// ptxas would keep a kernel within what lets its largest block start, or nearly always does, so
/// an estimate must never refuse a launch.
uint32_t plausibleRegisters(const vm::Kernel& kernel, uint32_t threads) {
  constexpr uint32_t kFewest = 8, kMost = 255;
  const uint32_t fitting = kRegistersPerSm / roundUp(threads, 4 * kWarpThreads) / 8 * 8;
  const uint32_t most = std::min({kMost, fitting, kernel.function->maxRegisters.value_or(kMost)});
  return std::min(std::max(kernel.registers, kFewest), most);
}

uint32_t declaredMaxThreads(const ptx::Function& function) {
  const auto& bound = function.requiredThreads ? function.requiredThreads : function.maxThreads;
  return bound ? std::clamp<uint64_t>(toDim3(*bound).count(), 1, kMaxBlockThreads)
               : kMaxBlockThreads;
}

std::string show(Dim3 size) { return text("(", size.x, ",", size.y, ",", size.z, ")"); }

bool fits(Dim3 size, Dim3 limit) {
  return size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

bool hasZero(Dim3 size) { return size.x == 0 || size.y == 0 || size.z == 0; }

[[noreturn]] void refuse(const Kernel& kernel, Status status, const std::string& reason) {
  throw Failure(status, text("cannot launch '", plainName(kernel.name()), "': ", reason));
}

void checkExtent(const Kernel& kernel, const char* what, Dim3 size, Dim3 limit) {
  if (hasZero(size))
    refuse(kernel, Status::InvalidValue, text("the ", what, " ", show(size), " is empty"));
  if (!fits(size, limit)) {
    refuse(kernel, Status::InvalidValue,
           text("the ", what, " ", show(size), " is beyond the limit of ", show(limit)));
  }
}

} // namespace

Kernel::Kernel(std::shared_ptr<const Module> module, uint32_t function)
    : module_(std::move(module)) {
  try {
    compiled_ = &module_->image().kernel(function);
  } catch (const ptx::Error& error) {
    throw Failure(error);
  }
  const std::optional<KernelUsage> usage = module_->code().usageOf(name());
  registers_ = usage ? usage->registers
                     : plausibleRegisters(*compiled_, declaredMaxThreads(*compiled_->function));
}

const Model& Kernel::model() const { return module_->context().hardware().model(); }

const std::string& Kernel::name() const { return compiled_->function->name; }

uint32_t Kernel::localBytes() const {
  const std::optional<KernelUsage> usage = module_->code().usageOf(name());
  return usage ? usage->localBytes : compiled_->localBytes;
}

uint32_t Kernel::maxThreads() const {
  return std::min(declaredMaxThreads(*compiled_->function), model().maxThreads(registers_));
}

uint32_t Kernel::maxDynamicSharedBytes(const KernelSettings& settings) const {
  return settings.maxDynamicSharedBytes.value_or(
      kDefaultSharedPerBlock - std::min(compiled_->staticSharedBytes, kDefaultSharedPerBlock));
}

std::optional<Dim3> Kernel::requiredCluster(const KernelSettings& settings) const {
  if (const auto& declared = compiled_->function->requiredCluster)
    return toDim3(*declared);
  return settings.cluster && !hasZero(*settings.cluster) ? settings.cluster : std::nullopt;
}

KernelSettings Kernel::widestSettings() const {
  const uint32_t all = model().sharedPerBlock;
  return {.maxDynamicSharedBytes = all - std::min(compiled_->staticSharedBytes, all),
          .nonPortableClusters = true};
}

uint32_t Kernel::residentBlocks(const KernelSettings& settings, uint32_t threads,
                                uint64_t dynamicSharedBytes) const {
  if (dynamicSharedBytes > maxDynamicSharedBytes(settings))
    return 0;
  return model().residentBlocks(
      {threads, registers_, compiled_->staticSharedBytes + dynamicSharedBytes, settings.carveout});
}

void Kernel::checkBlock(const Shape& shape, const KernelSettings& settings) const {
  const ptx::Function& function = *compiled_->function;
  const uint64_t threads = shape.block.count();
  checkExtent(*this, "block", shape.block, kMaxBlock);
  if (function.requiredThreads && toDim3(*function.requiredThreads) != shape.block) {
    refuse(*this, Status::InvalidValue,
           text("it requires the block ", show(toDim3(*function.requiredThreads)), ", not ",
                show(shape.block)));
  }
  if (const uint32_t most = declaredMaxThreads(function); threads > most) {
    refuse(*this, Status::InvalidValue,
           text("the block has ", threads, " threads, but ",
                most < kMaxBlockThreads ? "the kernel's launch bounds allow " : "the limit is ",
                most));
  }
  if (threads > maxThreads()) {
    refuse(*this, Status::LaunchOutOfResources,
           text("with ", registers_, " registers a thread, a block can have ", maxThreads(),
                " threads, not ", threads));
  }
  if (compiled_->staticSharedBytes > model().sharedPerBlock) {
    refuse(*this, Status::LaunchOutOfResources,
           text("it declares ", compiled_->staticSharedBytes,
                " bytes of shared memory, but a block can have ", model().sharedPerBlock));
  }
  if (const uint32_t most = maxDynamicSharedBytes(settings); shape.sharedBytes > most) {
    const bool canOptIn = shape.sharedBytes <= maxDynamicSharedBytes(widestSettings());
    refuse(*this, Status::InvalidValue,
           text(shape.sharedBytes, " bytes of dynamic shared memory are beyond its limit of ", most,
                canOptIn ? "; raise cudaFuncAttributeMaxDynamicSharedMemorySize" : ""));
  }
}

void Kernel::checkCluster(Shape& shape, const KernelSettings& settings) const {
  const ptx::Function& function = *compiled_->function;
  const auto reject = [this](const std::string& reason) {
    refuse(*this, Status::InvalidClusterSize, reason);
  };
  if (const auto required = requiredCluster(settings)) {
    if (shape.cluster && shape.cluster != required)
      reject(text("it requires the cluster ", show(*required), ", not ", show(*shape.cluster)));
    shape.cluster = required;
  }
  if (!shape.cluster) {
    if (function.explicitCluster)
      reject("it must be given a cluster size");
    return;
  }
  if (!model().hasClusters())
    reject(text("the ", model().name, " has no clusters"));
  const Dim3 cluster = *shape.cluster, grid = shape.grid;
  if (hasZero(cluster) || grid.x % cluster.x || grid.y % cluster.y || grid.z % cluster.z)
    reject(text("the grid ", show(grid), " is not a multiple of the cluster ", show(cluster)));
  const uint32_t most =
      std::min(settings.nonPortableClusters ? kMaxClusterBlocks : kPortableClusterBlocks,
               function.maxClusterRank.value_or(kMaxClusterBlocks));
  if (cluster.count() > most)
    reject(text("the cluster has ", cluster.count(), " blocks, but the limit is ", most));
}

Shape Kernel::checked(Shape shape, const KernelSettings& settings) const {
  checkExtent(*this, "grid", shape.grid, kMaxGrid);
  checkBlock(shape, settings);
  checkCluster(shape, settings);
  if (!shape.cooperative)
    return shape;
  const uint64_t resident =
      residentBlocks(settings, shape.block.count(), shape.sharedBytes) * model().multiprocessors;
  if (shape.grid.count() > resident) {
    refuse(*this, Status::CooperativeLaunchTooLarge,
           text("a cooperative grid must fit the device at once, which holds ", resident,
                " such blocks, not ", shape.grid.count()));
  }
  return shape;
}

Module::Module(std::shared_ptr<Context> context, Code code, ManagedVariables& managed)
    : context_(std::move(context)), code_(std::move(code)) {
  // A managed variable that exists already keeps its value: the image initialises a stand-in.
  std::vector<Lease> standIns;
  const auto place = [&](const ptx::Variable* variable, uint64_t size, uint32_t alignment) {
    const bool isManaged = variable && variable->managed;
    Lease lease = context_->hardware().memory().allocate(
        {.size = size,
         .kind = isManaged ? MemoryKind::Managed : MemoryKind::Device,
         .device = context_->device(),
         .name = variable ? text("variable '", plainName(variable->name), "'") : "constant memory",
         .alignment = alignment,
         .zeroed = true,
         .permission = variable ? Permission::ReadWrite : Permission::Read});
    std::byte* initialised = lease->host;
    if (isManaged) {
      standIns.push_back(lease);
      lease = managed.try_emplace(variable->name, lease).first->second;
    }
    memory_.push_back(lease);
    return vm::Image::Placement{lease->address, initialised};
  };
  try {
    image_ = std::make_unique<vm::Image>(code_.ptx, place, context_->hostFunctions());
  } catch (const ptx::Error& error) {
    throw Failure(error);
  }
}

Module::~Module() = default;

std::optional<Allocation> Module::variable(std::string_view name) const {
  const std::span<const ptx::Variable> variables = code_.ptx->variables();
  const auto found = std::ranges::find(variables, name, &ptx::Variable::name);
  if (found == variables.end() || found->linkage == ptx::Linkage::Extern ||
      (found->space != ptx::Space::Global && found->space != ptx::Space::Const))
    return std::nullopt;
  const uint64_t address = image_->addressOf(found - variables.begin());
  return Allocation{found->managed ? MemoryKind::Managed : MemoryKind::Device, context_->device(),
                    address, found->size,
                    context_->hardware().memory().hostBytes(address, found->size)};
}

} // namespace vgpu::rt
