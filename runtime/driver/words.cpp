// Stream memory operations: a stream writes a word, or waits until one has some value.
#include "runtime/driver/allocations.h"
#include "runtime/driver/operation.h"
#include "runtime/driver/shared_file.h"
#include "runtime/driver/streams.h"

namespace vgpu::driver {
namespace {

/// A write is described with the same fields as a wait.
using WordDescription = decltype(CUstreamBatchMemOpParams::waitValue);

/// 0 for a fence, which needs nothing here.
unsigned bytesOf(CUstreamBatchMemOpType type) {
  switch (type) {
  case CU_STREAM_MEM_OP_WAIT_VALUE_32:
  case CU_STREAM_MEM_OP_WRITE_VALUE_32:
    return 4;
  case CU_STREAM_MEM_OP_WAIT_VALUE_64:
  case CU_STREAM_MEM_OP_WRITE_VALUE_64:
    return 8;
  case CU_STREAM_MEM_OP_BARRIER:
  case CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES:
    return 0;
  default:
    fail(CUDA_ERROR_INVALID_VALUE);
  }
}

template <class Word> bool satisfies(Word seen, Word value, unsigned flags) {
  switch (flags & ~CU_STREAM_WAIT_VALUE_FLUSH) {
  case CU_STREAM_WAIT_VALUE_EQ:
    return seen == value;
  case CU_STREAM_WAIT_VALUE_AND:
    return (seen & value) != 0;
  case CU_STREAM_WAIT_VALUE_NOR:
    return Word(~(seen | value)) != 0;
  default:
    return static_cast<std::make_signed_t<Word>>(seen - value) >= 0; // Counters may wrap around.
  }
}

template <class Word>
void performOn(std::byte* place, const WordDescription& description, const Session& session) {
  const std::atomic_ref word(*reinterpret_cast<Word*>(place));
  const Word value = sizeof(Word) == 4 ? description.value : description.value64;
  if (description.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 ||
      description.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64) {
    word.store(value);
    return;
  }
  session.pollUntil([&] { return satisfies(word.load(), value, description.flags); });
}

void submitOne(CUstream stream, CUstreamBatchMemOpType type, CUdeviceptr address, uint64_t value,
               unsigned flags) {
  CUstreamBatchMemOpParams description{};
  description.waitValue = {.operation = type, .address = address, .value64 = value, .flags = flags};
  driver::cuStreamBatchMemOp_v2(stream, 1, &description, 0);
}

} // namespace

WordOperations makeWordOperations(std::span<const CUstreamBatchMemOpParams> descriptions) {
  WordOperations operations{{descriptions.begin(), descriptions.end()}};
  for (const CUstreamBatchMemOpParams& description : descriptions) {
    const unsigned bytes = bytesOf(description.operation);
    const CUdeviceptr address = description.waitValue.address;
    std::byte* word = bytes ? memory().hostBytes(address, bytes) : nullptr;
    require(bytes == 0 || (word && address % bytes == 0));
    operations.words.push_back(word);
    noteWrittenOutside(address);
  }
  instruments().order().complete = false;
  return operations;
}

void perform(const WordOperations& operations, const Session& session) {
  for (size_t index = 0; index < operations.words.size(); ++index) {
    const WordDescription& description = operations.descriptions[index].waitValue;
    std::byte* word = followExport(operations.words[index]);
    if (bytesOf(description.operation) == 4)
      performOn<uint32_t>(word, description, session);
    else if (bytesOf(description.operation) == 8)
      performOn<uint64_t>(word, description, session);
  }
}

void cuStreamBatchMemOp_v2(CUstream handle, unsigned count, CUstreamBatchMemOpParams* descriptions,
                           unsigned flags) {
  Stream& stream = streamOf(handle);
  require(flags == 0 && (descriptions || count == 0));
  submit(stream, {makeWordOperations({descriptions, count})});
}

void cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                            unsigned flags) {
  submitOne(stream, CU_STREAM_MEM_OP_WAIT_VALUE_32, address, value, flags);
}

void cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                            unsigned flags) {
  submitOne(stream, CU_STREAM_MEM_OP_WAIT_VALUE_64, address, value, flags);
}

void cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                             unsigned flags) {
  submitOne(stream, CU_STREAM_MEM_OP_WRITE_VALUE_32, address, value, flags);
}

void cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                             unsigned flags) {
  submitOne(stream, CU_STREAM_MEM_OP_WRITE_VALUE_64, address, value, flags);
}

} // namespace vgpu::driver
