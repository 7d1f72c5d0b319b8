// Memory and events that processes share. A handle names a SharedFile of the exporting process,
// which the importer opens through /proc.
#include "runtime/driver/allocations.h"
#include "runtime/driver/shared_file.h"
#include "runtime/driver/streams.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace vgpu::driver {
namespace {

struct Export {
  pid_t process;
  int descriptor;
  uint64_t inode; ///< Tells the file from a later one with the same descriptor.
  uint64_t bytes;
  uint64_t pool; ///< The inode of its token.
};

template <class Handle>
Handle handleFor(const SharedFile& file, uint64_t bytes, uint64_t pool = 0) {
  const Export named{getpid(), file.descriptor(), file.inode(), bytes, pool};
  Handle handle{};
  std::memcpy(handle.reserved, &named, sizeof named);
  return handle;
}

template <class Handle> Export exportIn(const Handle& handle) {
  Export named{};
  std::memcpy(&named, handle.reserved, sizeof named);
  require(named.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
  return named;
}

std::shared_ptr<SharedFile> openExport(const Export& named) {
  const std::string path = text("/proc/", named.process, "/fd/", named.descriptor);
  struct stat status{};
  require(stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
              status.st_ino == named.inode && named.bytes != 0 &&
              named.bytes <= static_cast<uint64_t>(status.st_size),
          CUDA_ERROR_INVALID_HANDLE);
  return std::make_shared<SharedFile>(open(path.c_str(), O_RDWR | O_CLOEXEC));
}

} // namespace

/// A SharedFile with a place in this process.
struct Sharing {
  explicit Sharing(std::shared_ptr<SharedFile> shared)
      : file(std::move(shared)), place(memory().reserve(file->size(), getpagesize())),
        host(reinterpret_cast<std::byte*>(place->backing.start)), mapping(file->mapAt(host)) {}

  std::shared_ptr<SharedFile> file;
  std::shared_ptr<const rt::Reservation> place;
  std::byte* host;
  std::shared_ptr<void> mapping;
  unsigned opens = 1;
};

/// Counts the event's records in all processes, and how many of those the device has reached.
struct SharedEvent {
  std::atomic_ref<uint64_t> counter(unsigned index) const {
    return std::atomic_ref(reinterpret_cast<uint64_t*>(sharing.host)[index]);
  }
  auto recorded() const { return counter(0); }
  auto reached() const { return counter(1); }

  Sharing sharing;
  uint64_t followed = 0;
  std::shared_ptr<rt::Queue> follower = std::make_shared<rt::Queue>();
};

namespace {

std::shared_ptr<SharedFile> fileFor(size_t bytes) {
  return SharedFile::create(rt::roundUp(bytes, getpagesize()));
}

/// Exported allocations, by the first place of their bytes.
class Moves {
public:
  /// Remembers it until the result goes.
  std::shared_ptr<const void> add(const std::byte* before, const rt::Allocation& now) {
    const std::lock_guard lock(mutex_);
    moved_[before] = now;
    any_ = true;
    return {before, [this](const std::byte* place) {
              const std::lock_guard lock(mutex_);
              moved_.erase(place);
            }};
  }

  std::byte* follow(std::byte* host) const {
    if (!any_)
      return host;
    const std::lock_guard lock(mutex_);
    const auto above = moved_.upper_bound(host);
    if (above == moved_.begin())
      return host;
    const auto& [before, now] = *std::prev(above);
    return host < before + now.size ? now.host + (host - before) : host;
  }

private:
  mutable std::mutex mutex_;
  std::map<const std::byte*, rt::Allocation> moved_;
  std::atomic<bool> any_ = false;
};

Moves& moves() {
  static auto& all = *new Moves;
  return all;
}

void attach(Block& block, std::shared_ptr<Sharing> sharing, std::shared_ptr<const void> move = {}) {
  // The file must outlast the allocation, and its move must be forgotten before the first place
  // can go to another.
  struct Kept {
    std::shared_ptr<Sharing> sharing;
    rt::Lease memory;
    std::shared_ptr<const void> move;
  };
  block.memory = {std::make_shared<Kept>(sharing, block.memory, std::move(move)),
                  block.memory.get()};
  block.sharing = std::move(sharing);
}

template <class Handle> Handle exportMemory(CUdeviceptr address, uint64_t pool = 0) {
  currentContext();
  noteWrittenOutside(address);
  const auto exportable = [address]() -> Block& {
    Block& block = given(blockAt(allocationAt(address).address));
    require(block.memory->kind == rt::MemoryKind::Device);
    return block;
  };
  if (!exportable().sharing)
    drainAllContexts();
  Block& block = exportable();
  if (!block.sharing) {
    const auto sharing = std::make_shared<Sharing>(fileFor(block.memory->size));
    const std::byte* before = block.memory->host;
    memory().move(block.memory->address, sharing->host);
    attach(block, sharing, moves().add(before, *block.memory));
  }
  return handleFor<Handle>(*block.sharing->file, block.memory->size, pool);
}

Block& importMemory(const Export& named) {
  const Context& context = currentContext();
  const auto sharing = std::make_shared<Sharing>(openExport(named));
  const rt::Allocation allocation{rt::MemoryKind::Mapped, context.device,
                                  sharing->place->addresses.start, named.bytes, sharing->host};
  Block& block = addBlock(&context, memory().adopt(allocation, rt::Permission::ReadWrite));
  attach(block, sharing);
  return block;
}

/// By the file's inode: opening one handle twice gives one address.
std::map<uint64_t, std::weak_ptr<Sharing>>& openedMemory() {
  static auto& opened = *new std::map<uint64_t, std::weak_ptr<Sharing>>;
  return opened;
}

void shareEvent(Event& event, std::shared_ptr<SharedFile> file) {
  event.shared = std::make_shared<SharedEvent>(Sharing(std::move(file)));
}

} // namespace

std::byte* followExport(std::byte* host) { return moves().follow(host); }

void requireFileDescriptors(CUmemAllocationHandleType type) {
  if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
    fail(CUDA_ERROR_NOT_SUPPORTED, "memory can be shared only through file descriptors");
}

std::shared_ptr<SharedFile> SharedFile::create(size_t size) {
  auto file = std::make_shared<SharedFile>(memfd_create("vgpu", MFD_CLOEXEC));
  require(ftruncate(file->descriptor_, static_cast<off_t>(size)) == 0, CUDA_ERROR_OUT_OF_MEMORY);
  file->size_ = size;
  return file;
}

std::shared_ptr<SharedFile> SharedFile::import(void* descriptor) {
  return std::make_shared<SharedFile>(
      fcntl(static_cast<int>(addressOf(descriptor)), F_DUPFD_CLOEXEC, 0));
}

SharedFile::SharedFile(int descriptor) : descriptor_(descriptor) {
  struct stat status{};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) {
    fail(CUDA_ERROR_OPERATING_SYSTEM,
         text("cannot open the file behind shareable memory: ", std::strerror(errno)));
  }
  size_ = status.st_size;
  inode_ = status.st_ino;
}

SharedFile::~SharedFile() { close(descriptor_); }

int SharedFile::duplicate() const {
  const int copy = dup(descriptor_);
  require(copy >= 0, CUDA_ERROR_OPERATING_SYSTEM);
  return copy;
}

std::shared_ptr<void> SharedFile::mapAt(std::byte* host) const {
  constexpr int kAccess = PROT_READ | PROT_WRITE;
  require(mmap(host, size_, kAccess, MAP_SHARED | MAP_FIXED, descriptor_, 0) == host,
          CUDA_ERROR_OUT_OF_MEMORY);
  const auto replace = [size = size_](void* start) {
    if (mmap(start, size, kAccess, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1,
             0) != start)
      std::abort(); // The arena would hand out pages that another process still has.
  };
  return {host, replace};
}

void announceRecord(Event& event, Stream& stream) {
  const uint64_t number = event.shared->followed = ++event.shared->recorded();
  event.ticket = stream.enqueueOrDo([shared = event.shared, number] {
    uint64_t reached = shared->reached();
    while (reached < number && !shared->reached().compare_exchange_weak(reached, number)) {
    }
  });
}

void followOtherProcesses(Event& event) {
  const std::shared_ptr<SharedEvent>& shared = event.shared;
  const uint64_t latest = shared->recorded();
  if (shared->reached() >= latest && latest != 0) {
    event.ticket = {};
  } else if (std::exchange(shared->followed, latest) != latest) {
    event.ticket = platform().scheduler.submit(
        *shared->follower, {.run = [shared, latest, session = event.context->session] {
          session->pollUntil([&] { return shared->reached() >= latest; });
        }});
  }
}

void cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  given(handle) = exportMemory<CUipcMemHandle>(address);
}

void cuIpcOpenMemHandle_v2(CUdeviceptr* result, CUipcMemHandle handle, unsigned flags) {
  require(result != nullptr && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  const Export named = exportIn(handle);
  std::erase_if(openedMemory(), [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Sharing>& opened = openedMemory()[named.inode];
  if (const auto sharing = opened.lock())
    ++sharing->opens;
  else
    opened = importMemory(named).sharing;
  *result = opened.lock()->place->addresses.start;
}

void cuIpcCloseMemHandle(CUdeviceptr address) {
  currentContext().drain();
  const Block& block = given(blockAt(address));
  require(block.memory->kind == rt::MemoryKind::Mapped);
  if (--block.sharing->opens == 0)
    removeBlock(block);
}

void cuMemPoolExportPointer(CUmemPoolPtrExportData* handle, CUdeviceptr address) {
  const Pool* pool = given(blockAt(address)).pool.get();
  require(pool != nullptr);
  given(handle) = exportMemory<CUmemPoolPtrExportData>(address, tokenOf(*pool).inode());
}

void cuMemPoolImportPointer(CUdeviceptr* result, CUmemoryPool pool,
                            CUmemPoolPtrExportData* handle) {
  Pool& into = poolOf(pool);
  const Export named = exportIn(given(handle));
  require(result != nullptr && named.pool == tokenOf(into).inode());
  Block& block = importMemory(named);
  addToPool(into, block);
  *result = block.memory->address;
}

void cuIpcGetEventHandle(CUipcEventHandle* handle, CUevent eventHandle) {
  Event& event = eventOf(eventHandle);
  require((event.flags & CU_EVENT_INTERPROCESS) != 0, CUDA_ERROR_INVALID_HANDLE);
  if (!event.shared) {
    // Other processes will see no record that came before now, so it must be past.
    const auto kept = share(event);
    event.context->wait(event.ticket);
    shareEvent(event, fileFor(2 * sizeof(uint64_t)));
  }
  given(handle) =
      handleFor<CUipcEventHandle>(*eventOf(eventHandle).shared->sharing.file, 2 * sizeof(uint64_t));
}

void cuIpcOpenEventHandle(CUevent* result, CUipcEventHandle handle) {
  std::shared_ptr<SharedFile> file = openExport(exportIn(handle));
  driver::cuEventCreate(result, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
  shareEvent(eventOf(*result), std::move(file));
}

} // namespace vgpu::driver
