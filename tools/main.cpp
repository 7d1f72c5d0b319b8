// The command line of `vgpu`.

#include "runtime/toolchain/compile.h"
#include "tools/analysis.h"
#include "tools/commands.h"
#include "tools/console.h"
#include "tools/debug/debug.h"
#include "tools/support.h"

#include <CLI/CLI.hpp>

#include <cstdio>
#include <cstdlib>

namespace vgpu::tools {
namespace {

constexpr const char* kExamples = R"(Examples:
  vgpu run samples/saxpy/saxpy.ptx
  vgpu run app.cu -- 1024
  vgpu exec -- make test
  vgpu test samples

Exit status: 0 fine; 1 a kernel faulted or a result differs; 2 bad input or usage.
'vgpu COMMAND --help' says more.)";

constexpr const char* kRunExamples = R"(Arguments of a kernel:
  4096  2.5  0xff          a number of the parameter's type; 2:f32 names the type
  x=f32:4096               a buffer of zeros; 'x=' is optional, and a later 'x' passes it again
  x=f32:4096:fill:1.5      one value
  x=s32:4096:iota[:FIRST]  counted up
  x=f32:4096:random[:MIN:MAX[:SEED]]
  x=f32:1,2,3              listed
  x=a.npy  x=u8:@a.bin     from a NumPy file, or a raw one
  Types: f32 f64 f16 bf16 s32 s64 s16 s8 u32 u64 u16 u8

Examples:
  vgpu run saxpy.vgpu.json --save y=y.npy
  vgpu run saxpy.ptx --grid 16 --block 256 4096 2.5 x=f32:4096:iota y=f32:4096
  vgpu run app.cu util.cu -O2 -Iinclude -- --size 1024)";

constexpr const char* kExecExamples = R"(Examples:
  vgpu exec -- ./app
  vgpu exec -- make test
  vgpu exec --devices 2 --device a100 -- python train.py
  vgpu exec --capture goldens -- ./app)";

constexpr const char* kDebugExamples = R"(Examples:
  vgpu debug saxpy.vgpu.json
  vgpu debug app.cu -- 1024
  vgpu debug --check -- ./app
  vgpu debug app.cu --batch -ex 'break 12 if threadIdx.x == 3' -ex run -ex 'info locals'

At the prompt, 'help' lists the commands.)";

constexpr const char* kTestExamples = R"(Examples:
  vgpu test
  vgpu test --update kernels/scan.vgpu.json
  vgpu test --filter 'matmul|scan' --junit report.xml --shard 1/4
  vgpu test --driver libcuda.so.1)";

class CommandLine {
public:
  /// What follows the first `--` belongs to another program.
  explicit CommandLine(const Words& words)
      : own_(words.begin(), std::ranges::find(words, "--")),
        passedOn_(words.begin() + std::min(own_.size() + 1, words.size()), words.end()) {
    auto formatter = app_.get_formatter();
    formatter->enable_footer_formatting(false);
    formatter->column_width(30);
    app_.set_version_flag("--version", "vgpu " VGPU_VERSION);
    app_.footer(kExamples);
    app_.require_subcommand(0, 1);
    addRun();
    addExec();
    addDebug();
    addTest();
    addInfo();
    addInit();
    addDoctor();
  }

  int execute() {
    checkCommandName();
    try {
      app_.parse(Words(own_.rbegin(), own_.rend()));
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      throw badInput("{0}; see 'vgpu {1}--help'", error.what(),
                     chosen() ? chosen()->get_name() + " " : "");
    }
    if (!chosen()) {
      std::fputs(app_.help().c_str(), stderr);
      return kBadInput;
    }
    if (!passedOn_.empty() && !chosen()->get_allow_extras())
      throw badInput("'vgpu {0}' takes nothing after '--'", chosen()->get_name());
    device_.apply();
    const std::function<int()>& action = actions_.at(chosen());
    return chosen()->get_option_no_throw("--report") ? runAnalysed(analysis_, action) : action();
  }

private:
  CLI::App* chosen() const {
    return app_.get_subcommands().empty() ? nullptr : app_.get_subcommands().front();
  }

  void checkCommandName() const {
    Words names;
    for (const CLI::App* command : app_.get_subcommands({}))
      names.push_back(command->get_name());
    if (!own_.empty() && !own_[0].starts_with('-') && !llvm::is_contained(names, own_[0]))
      throw badInput("unknown command '{0}'{1}", own_[0], suggest(own_[0], names));
  }

  /// Catches a misspelt option before it is taken for a kernel's argument or a command.
  void refuseOption(const std::string& word) const {
    if (!word.starts_with("--"))
      return;
    Words names;
    for (const CLI::Option* option : chosen()->get_options())
      names.push_back(option->get_name());
    throw badInput("unknown option '{0}'{1}", word,
                   suggest(StringRef(word).split('=').first, names));
  }

  CLI::App& add(const char* name, const char* about, const char* examples,
                std::function<int()> action) {
    CLI::App* command = app_.add_subcommand(name, about)->footer(examples);
    actions_[command] = std::move(action);
    return *command;
  }

  void addDeviceOptions(CLI::App& command) {
    command.add_option("--device", device_.model, "The card whose limits apply [h100]")
        ->option_text("NAME");
    command.add_option("--devices", device_.count, "How many cards a program sees [1]")
        ->option_text("N")
        ->check(CLI::Range(1, 16));
    command.add_option("--threads", device_.threads, "Host threads that run blocks [all]")
        ->option_text("N")
        ->check(CLI::Range(1, 1024));
  }

  void addAnalysisOptions(CLI::App& command) {
    const auto addText = [&](const char* name, std::string& value, const char* form,
                             const char* about) {
      command.add_option(name, value, about)->option_text(form)->group("Analysis");
    };
    command.add_flag("--check", analysis_.check, "Find races, bad accesses and deadlocks")
        ->group("Analysis");
    addText("--suppress", analysis_.suppressions, "FILE", "Leave out the findings that it lists");
    addText("--sarif", analysis_.sarif, "FILE", "Check, and write the findings for code review");
    addText("--schedule", analysis_.schedule, "SEED", "Run warps and blocks in a random order");
    command.add_option("--explore", run_.explore, "Try seeds 1 to N, and compare the results")
        ->option_text("N")
        ->check(CLI::Range(2, 1'000'000))
        ->excludes("--schedule")
        ->group("Analysis");
    command.add_flag("--profile", analysis_.profile, "Count costs, and estimate times on a card")
        ->group("Analysis");
    addText("--html", analysis_.html, "FILE", "Profile, and write a visual report");
    addText("--compare", analysis_.baseline, "FILE", "In it, compare with an earlier --report");
    addText("--trace", analysis_.trace, "FILE", "Profile, and write the timeline for Perfetto");
    addText("--only-kernels", analysis_.kernels, "NAME,...", "Analyse these alone; * is any text");
    addText("--only-launches", analysis_.launches, "0,4-7", "Of their launches, these alone");
    addText("--only-blocks", analysis_.blocks, "0,4-7", "Of their blocks, these alone");
    addText("--report", analysis_.report, "FILE", "Write the launches and findings as JSON");
  }

  static void addTimeout(CLI::App& command, double& seconds, const char* about) {
    command.add_option("--timeout", seconds, about)
        ->option_text("SECONDS")
        ->check(CLI::Range(0.0, 1e8))
        ->check([](const std::string& text) {
          return StringRef(text).contains_insensitive("nan") ? "it is not a number" : "";
        });
  }

  int run() {
    run_.words = chosen()->remaining();
    run_.programArguments = passedOn_;
    if (run_.words.empty())
      throw badInput("name a launch file, a .ptx or a .cu file; see 'vgpu run --help'");
    if (llvm::any_of(run_.words, isSource) && !run_.describesLaunch())
      return runProgram(run_);
    for (const std::string& word : run_.words)
      refuseOption(word);
    llvm::append_range(run_.words, passedOn_);
    return runKernels(run_);
  }

  void addShapeOptions(CLI::App& command) {
    command.add_option("--kernel", run_.kernel, "The kernel, if the module has several")
        ->option_text("NAME");
    command.add_option("--grid", run_.grid, "Blocks [1]")->option_text("X[,Y[,Z]]");
    command.add_option("--block", run_.block, "Threads in a block [1]")->option_text("X[,Y[,Z]]");
    command.add_option("--cluster", run_.cluster, "Blocks in a cluster")->option_text("X[,Y[,Z]]");
    command.add_option("--shared", run_.sharedBytes, "Dynamic shared memory [0]")
        ->option_text("BYTES");
  }

  void addRun() {
    CLI::App& command = add("run", "Run a launch file, a kernel or a CUDA program", kRunExamples,
                            [this] { return run(); });
    command.allow_extras()->usage("vgpu run NAME.vgpu.json [OPTIONS]\n"
                                  "vgpu run NAME.ptx [OPTIONS] [ARGUMENTS]\n"
                                  "vgpu run NAME.cu [SOURCES] [NVCC FLAGS] [-- ARGUMENTS]");
    addShapeOptions(command);
    command.add_option("--save", run_.saves, "Write a buffer to a .npy or raw file")
        ->option_text("NAME=FILE")
        ->allow_extra_args(false);
    command.add_option("--print", run_.prints, "Print this buffer, in full")
        ->option_text("NAME")
        ->allow_extra_args(false);
    command.add_flag("--quiet", run_.quiet, "Do not print the buffers that changed");
    addTimeout(command, run_.timeout, "Stop after this long [never]");
    addDeviceOptions(command);
    addAnalysisOptions(command);
  }

  void addExec() {
    CLI::App& command =
        add("exec", "Run any command with vgpu's CUDA libraries in place", kExecExamples, [this] {
          Words words = chosen()->remaining();
          if (!words.empty())
            refuseOption(words[0]);
          if (!words.empty() && !passedOn_.empty())
            words.emplace_back("--");
          llvm::append_range(words, passedOn_);
          if (run_.explore != 0)
            return exploreCommand(words, run_.explore, run_.timeout);
          return captureFolder_.empty() ? execCommand(words, run_.timeout)
                                        : captureCommand(words, captureFolder_, run_.timeout);
        });
    command.allow_extras()->prefix_command()->usage("vgpu exec [OPTIONS] -- COMMAND [ARGUMENTS]");
    command.add_option("--capture", captureFolder_, "Save each launch there as a golden test")
        ->option_text("DIR");
    addTimeout(command, run_.timeout, "Kill it, and all that it started, after this long [never]");
    addDeviceOptions(command);
    addAnalysisOptions(command);
  }

  int debug() {
    const bool namesFile = !chosen()->remaining().empty();
    if (!namesFile && passedOn_.empty())
      throw badInput("name a launch file, a .ptx or a .cu file, or a command after '--'");
    const auto program = [&] { return namesFile ? run() : execCommand(passedOn_); };
    return runAnalysed(analysis_, [&] { return debugProgram(debug_, program); });
  }

  void addDebug() {
    CLI::App& command = add("debug", "Step through kernels, forwards and backwards", kDebugExamples,
                            [this] { return debug(); });
    command.allow_extras()->allow_non_standard_option_names()->usage(
        "vgpu debug FILE [OPTIONS] [ARGUMENTS], as for 'vgpu run'\n"
        "vgpu debug [OPTIONS] -- COMMAND [ARGUMENTS]");
    const auto addCommands = [&](const char* names, const char* prefix, const char* form,
                                 const char* about) {
      const auto queue = [this, prefix](const std::string& text) {
        debug_.commands.push_back(prefix + text);
      };
      command.add_option_function<std::string>(names, queue, about)
          ->option_text(form)
          ->trigger_on_parse();
    };
    addCommands("-ex,--ex", "", "COMMAND", "Run this command first");
    addCommands("-x,--script", "source ", "FILE", "Run the commands in this file first");
    command.add_flag("--batch", debug_.batch, "Quit after those");
    command.add_flag("--optimised", debug_.optimised, "Compile CUDA source without -G");
    addShapeOptions(command);
    addDeviceOptions(command);
    command.add_flag("--check", analysis_.check, "Stop at the checker's findings");
    command.add_option("--only-kernels", analysis_.kernels, "Debug these alone; * is any text")
        ->option_text("NAME,...");
    command.add_option("--only-launches", analysis_.launches, "Of their launches, these alone")
        ->option_text("0,4-7");
  }

  void addTest() {
    CLI::App& command = add("test", "Compare kernels and programs with their golden outputs",
                            kTestExamples, [this] { return runTests(test_); });
    command.add_option("paths", test_.paths, "Tests, or folders to search [.]")->option_text("...");
    command.add_flag("--update", test_.update, "Write the golden files that are missing or differ");
    command.add_flag("--no-check", test_.unchecked, "Do not look for races and other hidden bugs");
    command.add_option("--suppress", test_.suppressions, "Leave out the findings that it lists")
        ->option_text("FILE");
    command.add_flag("--list", test_.list, "Print the tests' paths and run nothing");
    command.add_option("--filter", test_.filter, "Keep the tests whose path matches")
        ->option_text("REGEX");
    command.add_option("--shard", test_.shard, "Run part I of N, counted from 1")
        ->option_text("I/N");
    command.add_option("--junit", test_.junit, "Write a JUnit XML report")->option_text("FILE");
    command.add_option("--driver", test_.driver, "Run on this CUDA driver, not on vgpu")
        ->option_text("LIBRARY");
    command.add_option("-j,--jobs", test_.jobs, "Tests at a time [one for each CPU]")
        ->option_text("N")
        ->check(CLI::Range(1, 1024));
    addTimeout(command, test_.timeout, "The limit for each test, or 0 for none [60]");
    addDeviceOptions(command);
  }

  void addInfo() {
    add("info", "List a module's kernels, parameters and memory", "Example:\n  vgpu info saxpy.ptx",
        [this] { return describeModule(path_); })
        .add_option("module", path_, "PTX, a fatbin, a cubin or CUDA source")
        ->required();
  }

  void addInit() {
    CLI::App& command = add("init", "Start a launch file from a kernel's signature",
                            "Example:\n  vgpu init saxpy.ptx && vgpu test --update saxpy.vgpu.json",
                            [this] { return initLaunchFile(init_); });
    command.add_option("module", init_.module, "PTX or CUDA source")->required();
    command.add_option("--kernel", init_.kernel, "The kernel, if the module has several")
        ->option_text("NAME");
    command.add_option("-o,--output", init_.output, "The new file [NAME.vgpu.json, beside it]")
        ->option_text("FILE");
  }

  void addDoctor() {
    add("doctor", "Check the set-up, and whether a program can run on vgpu",
        "Examples:\n  vgpu doctor\n  vgpu doctor ./app", [this] { return doctor(path_); })
        .add_option("program", path_, "An executable or a shared library");
  }

  Words own_, passedOn_;
  CLI::App app_{"A virtual NVIDIA H100 that runs on any CPU.", "vgpu"};
  std::map<const CLI::App*, std::function<int()>> actions_;
  DeviceChoice device_;
  AnalysisChoice analysis_;
  RunOptions run_;
  DebugOptions debug_;
  TestOptions test_;
  InitOptions init_;
  std::string path_, captureFolder_;
};

} // namespace
} // namespace vgpu::tools

int main(int count, char** arguments) {
  using namespace vgpu::tools;
  return reportingErrors([&] {
    const int status = CommandLine(Words(arguments + 1, arguments + count)).execute();
    if (std::fflush(stdout) != 0 || std::ferror(stdout))
      throw badInput("cannot write to standard output");
    return status;
  });
}
