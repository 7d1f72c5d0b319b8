#include "vgpu/vgpu.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using Catch::Matchers::ContainsSubstring;
using namespace vgpu;

namespace {

using Ints = std::vector<int>;

constexpr std::string_view kModule = R"ptx(
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
.global .b8 greeting[3] = {104, 105, 0};
.const .u32 bias = 100;
.entry _Z5scalePii(.param .u64 values, .param .u32 factor) .maxntid 64, 1, 1 {
  .reg .b64 %at; .reg .b32 %i, %value, %factor, %bias;
  ld.param.u64 %at, [values]; ld.param.u32 %factor, [factor]; ld.const.u32 %bias, [bias];
  mov.u32 %i, %tid.x; mad.wide.u32 %at, %i, 4, %at;
  ld.global.u32 %value, [%at];
  mad.lo.u32 %value, %value, %factor, %bias; st.global.u32 [%at], %value;
}
.entry greet() {
  .reg .b64 %text; .param .b64 format, values; .param .b32 count;
  cvta.global.u64 %text, greeting; st.param.b64 [format], %text; st.param.b64 [values], 0;
  call (count), vprintf, (format, values);
}
.entry spin() {
  .reg .b64 %count; .reg .pred %more; mov.u64 %count, 0;
  again: nanosleep.u32 100; add.u64 %count, %count, 1; setp.ne.u64 %more, %count, 0;
  @%more bra again;
}
)ptx";

Error errorOf(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  FAIL("nothing was thrown");
  std::terminate();
}

struct Loaded {
  Device device{DeviceOptions{}};
  Module module = device.load(kModule, "test.ptx");
  Kernel scale = module.kernel("scale");
  Buffer values = device.upload(Ints{1, 2, 3}, "values");
};

} // namespace

TEST_CASE_METHOD(Loaded, "a kernel works on buffers and module variables", "[api]") {
  scale.launch({.block = {3}}, {values, 2});
  CHECK(values.read<int>() == Ints{102, 104, 106});
  module.variable("bias").write(Argument(0).bytes());
  scale.launch({.block = {2}}, {values, -1});
  CHECK(values.read<int>() == Ints{-102, -104, 106});
}

TEST_CASE_METHOD(Loaded, "a module describes itself", "[api]") {
  CHECK(module.kernelNames() == std::vector<std::string>{"_Z5scalePii", "greet", "spin"});
  CHECK(module.variables().at(1).space == "const");
  const ParameterInfo& factor = scale.info().parameters.at(1);
  CHECK((factor.name == "factor" && factor.type == "u32" && factor.offset == 8));
  CHECK(scale.info().maxBlock == Dim3{64});
  CHECK_THROWS_WITH(module.kernel("scael"), ContainsSubstring("it has '_Z5scalePii', 'greet'"));
}

TEST_CASE_METHOD(Loaded, "a fault names its place and leaves the device usable", "[api]") {
  const Error error = errorOf([&] { scale.launch({.block = {4}}, {values, 1}); });
  CHECK(error.kind == ErrorKind::Fault);
  CHECK(error.code == "out-of-bounds");
  CHECK(error.site.value().thread[0] == 3);
  CHECK_THAT(error.what(), ContainsSubstring("test.ptx:9") && ContainsSubstring("buffer 'values'"));
  const Buffer fresh = device.allocate(sizeof(int));
  scale.launch({}, {fresh, 1});
  CHECK(fresh.read<int>() == Ints{100});
}

TEST_CASE_METHOD(Loaded, "an impossible launch is refused with the reason", "[api]") {
  CHECK_THROWS_WITH(scale.check({.block = {0}}), ContainsSubstring("(0,1,1) is empty"));
  CHECK_THROWS_WITH(scale.check({.block = {65}}), ContainsSubstring("launch bounds allow 64"));
  CHECK_THROWS_WITH(scale.check({.grid = {1, 65536}}), ContainsSubstring("beyond the limit"));
  CHECK_THROWS_WITH(scale.check({.sharedBytes = 232449}), ContainsSubstring("limit of 232448"));
  CHECK_THROWS_WITH(scale.check({.grid = {3}, .cluster = Dim3{2}}), ContainsSubstring("multiple"));
  CHECK_THROWS_WITH(scale.launch({}, {values}), ContainsSubstring("takes 2 arguments, not 1"));
  CHECK_THROWS_WITH(scale.launch({}, {values, 2.0}), ContainsSubstring("'factor' has 4"));
}

TEST_CASE_METHOD(Loaded, "errors have kinds", "[api]") {
  CHECK(errorOf([&] { device.load(".entry k() { frobnicate; }"); }).kind ==
        ErrorKind::InvalidModule);
  CHECK(errorOf([&] { device.loadFile("no/such.ptx"); }).kind == ErrorKind::NotFound);
  CHECK(errorOf([&] { device.allocate(SIZE_MAX); }).kind == ErrorKind::OutOfMemory);
  CHECK(errorOf([&] { values.write(values.bytes(), 1); }).kind == ErrorKind::InvalidArgument);
  CHECK(errorOf([] { Device({.model = "h1000"}); }).kind == ErrorKind::InvalidArgument);
}

TEST_CASE_METHOD(Loaded, "a watcher sees progress and can stop the launch", "[api][concurrency]") {
  Progress seen;
  const auto stop = [&](const Progress& progress) {
    seen = progress;
    return false;
  };
  const Error error = errorOf([&] { module.kernel("spin").launch({.grid = {3}, .watch = stop}); });
  CHECK(error.kind == ErrorKind::Stopped);
  CHECK(seen.totalBlocks == 3);
}

TEST_CASE("what kernels print can be captured, and a kernel keeps its device alive", "[api]") {
  std::string printed;
  const Kernel greet = Device({.output = [&](std::string_view text) { printed += text; }})
                           .load(kModule)
                           .kernel("greet");
  greet.launch({.block = {2}});
  CHECK(printed == "hihi");
}

TEST_CASE("devices work side by side and cannot reach each other", "[api][concurrency]") {
  const Loaded one, other;
  const auto work = [](const Loaded& loaded) {
    for (int round = 0; round < 100; ++round)
      loaded.scale.launch({.block = {3}}, {loaded.values, 1});
  };
  std::thread thread(work, std::cref(one));
  work(other);
  thread.join();
  CHECK(one.values.read<int>() == Ints{10001, 10002, 10003});
  CHECK(other.values.read<int>() == one.values.read<int>());
  CHECK(errorOf([&] { one.scale.launch({}, {other.values, 1}); }).code == "out-of-bounds");
}

TEST_CASE("a forked child is refused its parent's device, and can drop it", "[api]") {
  std::optional<Kernel> kernel = Device({.threads = 2}).load(".entry k() { ret; }").kernel("k");
  const LaunchOptions options{.grid = {100000}, .watch = [](const Progress&) { return true; }};
  kernel->launch(options, {});
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    try {
      kernel->launch(options, {});
    } catch (const Error& error) {
      kernel.reset();
      _exit(std::string_view(error.what()).find("forked") == std::string_view::npos ? 1 : 0);
    }
    _exit(2);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}
