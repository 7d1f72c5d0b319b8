#include "runtime/launch_file/npy.h"

#include "runtime/launch_file/input.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <cstring>

namespace vgpu::launch {
namespace {

using Kind = ElementType::Kind;
using llvm::StringRef;

constexpr StringRef kMagic = "\x93NUMPY";
constexpr size_t kMostDimensions = 64; // NumPy's own limit.

Error badHeader() { return badInput("its .npy header is damaged"); }

/// The header is a Python dictionary of three keys. Returns the text from `key`'s value on.
StringRef valueOfKey(StringRef header, StringRef key) {
  const size_t position = header.find(key);
  if (position == StringRef::npos)
    throw badHeader();
  StringRef rest = header.drop_front(position + key.size()).ltrim("'\" ");
  if (!rest.consume_front(":"))
    throw badHeader();
  return rest.ltrim();
}

StringRef descriptionIn(StringRef header) {
  const StringRef value = valueOfKey(header, "descr");
  if (value.starts_with("["))
    throw badInput("it holds a structured array; save array.view(numpy.uint8) instead");
  return value.substr(1).take_until([](char c) { return c == '\'' || c == '"'; });
}

ElementType typeDescribedBy(StringRef description) {
  const StringRef code = description.ltrim("<>|=");
  if (code == "b1")
    return {Kind::Unsigned, 1};
  unsigned size = 0;
  if (!code.substr(1).getAsInteger(10, size) && size <= 8 && llvm::isPowerOf2_32(size)) {
    if (code[0] == 'u' || code[0] == 'i')
      return {code[0] == 'u' ? Kind::Unsigned : Kind::Signed, size};
    if (code[0] == 'f' && size > 1)
      return {Kind::Float, size};
  }
  throw badInput("it holds {0}elements of NumPy's type '{1}'; vgpu reads booleans, integers and "
                 "floats of up to 64 bits",
                 code.starts_with("c") ? "complex " : "", description);
}

std::vector<uint64_t> shapeIn(StringRef header) {
  StringRef rest = valueOfKey(header, "shape");
  if (!rest.consume_front("("))
    throw badHeader();
  std::vector<uint64_t> shape;
  for (rest = rest.ltrim(); !rest.starts_with(")"); rest = rest.ltrim("L, ")) // Python 2 wrote 3L.
    if (shape.size() == kMostDimensions || rest.consumeInteger(10, shape.emplace_back()))
      throw badHeader();
  return shape;
}

bool isFortranOrder(StringRef header) {
  const StringRef value = valueOfKey(header, "fortran_order");
  if (!value.starts_with("True") && !value.starts_with("False"))
    throw badHeader();
  return value.starts_with("True");
}

Bytes toRowMajor(const Bytes& columns, const std::vector<uint64_t>& shape, unsigned size) {
  Bytes rows(columns.size());
  for (uint64_t from = 0; from < columns.size() / size; ++from) {
    uint64_t rest = from, to = 0;
    for (const uint64_t extent : shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&rows[to * size], &columns[from * size], size);
  }
  return rows;
}

Bytes bytesOf(StringRef text) {
  const auto bytes = std::as_bytes(std::span(text.data(), text.size()));
  return {bytes.begin(), bytes.end()};
}

/// Takes the header off the front of `contents`.
StringRef takeHeader(StringRef& contents) {
  if (contents.starts_with("PK"))
    throw badInput("it is a .npz archive; save one array with numpy.save");
  if (!contents.consume_front(kMagic))
    throw badInput("it is not a .npy file");
  if (contents.size() < 6)
    throw badHeader();
  const unsigned version = static_cast<uint8_t>(contents[0]);
  if (version < 1 || version > 3)
    throw badInput("it has .npy version {0}, and vgpu reads 1 to 3", version);
  const size_t lengthBytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, contents.data() + 2, lengthBytes);
  contents = contents.drop_front(2 + lengthBytes);
  if (length > contents.size())
    throw badHeader();
  const StringRef header = contents.take_front(length);
  contents = contents.drop_front(length);
  return header;
}

bool canHold(ElementType stored, ElementType wanted) {
  return stored.size == wanted.size && (stored.kind == Kind::Float) == (wanted.kind == Kind::Float);
}

Array parseAs(StringRef contents, std::optional<ElementType> type) {
  Array array = parseNpy(contents);
  if (type && !canHold(array.type, *type))
    throw badInput("it holds {0} elements, not {1}{2}", array.type.name(), type->name(),
                   type->kind == Kind::BFloat ? " (which is stored as u16)" : "");
  array.type = type.value_or(array.type);
  return array;
}

Array parseRaw(StringRef contents, std::optional<ElementType> type) {
  if (!type)
    throw badInput("it is not a .npy file, so the type of its elements must be given");
  if (contents.size() % type->size != 0)
    throw badInput("its {0} bytes are not a whole number of {1} elements", contents.size(),
                   type->name());
  return {*type, bytesOf(contents)};
}

std::string headerFor(ArrayView array) {
  constexpr size_t kAlignment = 64, kPrefixBytes = 10;
  constexpr std::array kCodes = {'u', 'i', 'f', 'u'};
  std::string header =
      llvm::formatv("{{'descr': '{0}{1}{2}', 'fortran_order': False, 'shape': ({3},), }",
                    array.type.size == 1 ? '|' : '<', kCodes[static_cast<size_t>(array.type.kind)],
                    array.type.size, array.size());
  header.resize(llvm::alignTo(kPrefixBytes + header.size() + 1, kAlignment) - kPrefixBytes, ' ');
  header.back() = '\n';
  return kMagic.str() + std::string{1, 0, static_cast<char>(header.size()), 0} + header;
}

} // namespace

Array parseNpy(std::string_view contents) {
  StringRef data = contents;
  const StringRef header = takeHeader(data);
  const StringRef description = descriptionIn(header);
  const ElementType type = typeDescribedBy(description);
  const std::vector<uint64_t> shape = shapeIn(header);

  uint64_t size = type.size;
  for (const uint64_t extent : shape)
    size = llvm::SaturatingMultiply(size, extent);
  if (size != data.size())
    throw badInput("its shape needs {0} of data, but it has {1}", counted(size, "byte"),
                   data.size());

  Array array{type, bytesOf(data)};
  if (description.starts_with(">"))
    for (auto element = array.bytes.begin(); element != array.bytes.end(); element += type.size)
      std::reverse(element, element + type.size);
  if (isFortranOrder(header))
    array.bytes = toRowMajor(array.bytes, shape, type.size);
  return array;
}

Array readArray(const std::string& path, std::optional<ElementType> type) {
  const auto file = readFile(path);
  const StringRef contents = file->getBuffer();
  const bool isNumPy =
      contents.starts_with(kMagic) || path.ends_with(".npy") || path.ends_with(".npz");
  return withPlace("cannot use '" + path + "'",
                   [&] { return isNumPy ? parseAs(contents, type) : parseRaw(contents, type); });
}

void writeArray(const std::string& path, ArrayView array) {
  writeFile(path, [&](llvm::raw_ostream& out) {
    if (path.ends_with(".npy"))
      out << headerFor(array);
    out.write(reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size());
  });
}

} // namespace vgpu::launch
