#include "tools/kernels/shell_arguments.h"

#include "runtime/launch_file/npy.h"
#include "tools/kernels/signature.h"
#include "tools/support.h"

namespace vgpu::tools {
namespace {

using namespace launch;

using Fields = llvm::SmallVector<StringRef>;

Dim3 parseShape(const char* option, StringRef text) {
  std::array<uint32_t, 3> extents = {1, 1, 1};
  Fields fields;
  text.split(fields, text.contains(',') ? ',' : 'x');
  for (size_t axis = 0; axis < fields.size(); ++axis)
    if (axis == extents.size() || fields[axis].trim().getAsInteger(10, extents[axis]) ||
        extents[axis] == 0)
      throw badInput("{0} takes 1 to 3 positive numbers, such as 256 or 16,16, and not '{1}'",
                     option, text);
  return {extents[0], extents[1], extents[2]};
}

bool isName(StringRef text) {
  return !text.empty() && !llvm::isDigit(text[0]) &&
         llvm::all_of(text, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

Random parseRandom(ElementType type, llvm::ArrayRef<StringRef> fields) {
  if (fields.empty())
    return {1, Integer{0}, Integer{type.isFloat() ? 1 : 99}};
  Random random{1, parseNumber(fields[0]), parseNumber(fields[1])};
  if (fields.size() == 3 && fields[2].getAsInteger(10, random.seed))
    throw badInput("'{0}' is not a seed", fields[2]);
  return random;
}

/// `text` is COUNT, and perhaps how to fill the buffer.
BufferSpec parseGenerated(const std::string& name, ElementType type, StringRef text) {
  Fields fields;
  text.split(fields, ':');
  BufferSpec buffer{name, type};
  if (fields[0].getAsInteger(10, buffer.count) || buffer.count > kMostElements)
    throw badInput("'{0}' is not a count of elements; a list of one value ends in a comma, and a "
                   "raw file's name starts with @",
                   fields[0]);
  if (fields.size() == 1)
    return buffer;

  const StringRef how = fields[1];
  const auto numbers = llvm::ArrayRef(fields).drop_front(2);
  if (how == "fill" && numbers.size() == 1)
    buffer.contents = Fill{parseNumber(numbers[0])};
  else if (how == "iota" && numbers.size() <= 1)
    buffer.contents = numbers.empty() ? Iota{} : Iota{parseNumber(numbers[0])};
  else if (how == "random" && numbers.size() != 1 && numbers.size() <= 3)
    buffer.contents = parseRandom(type, numbers);
  else
    throw badInput("after the count comes fill:VALUE, iota[:FIRST] or random[:MIN:MAX[:SEED]]");
  buffer.check();
  return buffer;
}

BufferSpec parseBuffer(const std::string& name, StringRef text) {
  auto [typeName, rest] = text.split(':');
  if (text.ends_with(".npy") && !rest.starts_with("@"))
    return BufferSpec::holding(name, readArray(text.str(), std::nullopt));
  if (rest.empty())
    throw badInput("expected a buffer, such as f32:1024, f32:1,2,3, a.npy or u8:@a.bin");
  const ElementType type = ElementType::named(typeName);
  if (rest.consume_front("@"))
    return BufferSpec::holding(name, readArray(rest.str(), type));
  if (!rest.contains(','))
    return parseGenerated(name, type, rest);

  Array array{type};
  for (const StringRef value : llvm::split(rest.rtrim(','), ','))
    append(array.bytes, encode(type, parseNumber(value.trim())), type.size);
  return BufferSpec::holding(name, std::move(array));
}

ArgumentSpec parseScalar(StringRef text, const ParameterInfo& parameter) {
  const auto [digits, typeName] = text.split(':');
  const Number number = parseNumber(digits);
  ArgumentSpec argument;
  argument.scalar = typeName.empty() ? scalarTypeOf(parameter) : ElementType::named(typeName);
  if (!argument.scalar)
    throw badInput("the parameter is a struct ({0}), which needs a launch file; 'vgpu init' "
                   "starts one",
                   typeOf(parameter));
  // Some compilers declare a float as plain bits, and then only the number's spelling tells.
  if (typeName.empty() && parameter.type[0] == 'b' && parameter.size > 1 &&
      std::holds_alternative<double>(number))
    argument.scalar->kind = ElementType::Kind::Float;
  append(argument.bytes, encode(*argument.scalar, number), argument.scalar->size);
  return argument;
}

bool looksLikeNumber(StringRef text) {
  const StringRef digits = text.ltrim("+-.").split(':').first;
  return !text.ends_with(".npy") && !digits.empty() &&
         (llvm::isDigit(digits[0]) || digits == "inf" || digits == "nan");
}

ArgumentSpec parseArgument(StringRef text, const ParameterInfo& parameter,
                           const std::string& defaultName, LaunchFile& file) {
  if (looksLikeNumber(text))
    return parseScalar(text, parameter);
  ArgumentSpec argument;
  if (isName(text)) {
    argument.addPointer(file.bufferNamed(text));
    return argument;
  }
  const auto [before, after] = text.split('=');
  if (isName(before) && looksLikeNumber(after))
    return parseScalar(after, parameter);
  const std::string name = isName(before) ? before.str() : defaultName;
  if (llvm::is_contained(llvm::map_range(file.buffers, std::mem_fn(&BufferSpec::name)), name))
    throw badInput("there is a buffer '{0}' already; write just {0} to pass it again", name);
  argument.addPointer(file.buffers.size());
  file.buffers.push_back(parseBuffer(name, isName(before) ? after : text));
  return argument;
}

} // namespace

LaunchFile launchFromShell(const RunOptions& options, const KernelInfo& kernel) {
  LaunchFile file{options.words[0], options.words[0]};
  LaunchSpec launch{file.path, kernel.name};
  launch.grid = options.grid.empty() ? kernel.requiredCluster.value_or(Dim3{})
                                     : parseShape("--grid", options.grid);
  launch.block = options.block.empty() ? kernel.requiredBlock.value_or(Dim3{})
                                       : parseShape("--block", options.block);
  if (!options.cluster.empty())
    launch.cluster = parseShape("--cluster", options.cluster);
  launch.sharedBytes = options.sharedBytes.value_or(0);

  checkArgumentCount(kernel, options.words.size() - 1);
  for (size_t position = 1; position < options.words.size(); ++position) {
    const std::string& word = options.words[position];
    launch.arguments.push_back(withPlace(formatv("argument {0} ('{1}')", position, word), [&] {
      return parseArgument(word, kernel.parameters[position - 1], "arg" + std::to_string(position),
                           file);
    }));
  }
  file.launches.push_back(std::move(launch));
  return file;
}

std::string suggestCommand(const std::string& path, const KernelInfo& kernel) {
  using Kind = Guess::Argument::Kind;
  const Guess guess(kernel);
  const std::string subject = shellQuoted(path) + " --kernel " + shellQuoted(kernel.name);
  std::string command = formatv("vgpu run {0} --grid {1} --block {2}", subject,
                                shapeText(guess.grid), shapeText(guess.block));
  for (const Guess::Argument& argument : guess.arguments) {
    if (argument.kind == Kind::Struct)
      return "vgpu init " + subject;
    if (argument.kind == Kind::Number)
      command += formatv(" {0}{1}", argument.value, argument.type.isFloat() ? ".0" : "");
    else
      command +=
          formatv(" {0}={1}:{2}:iota", argument.name, argument.type.name(), Guess::kBufferElements);
  }
  return command;
}

} // namespace vgpu::tools
