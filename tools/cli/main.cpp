#include <CLI/CLI.hpp>
#include <iostream>

#include "config.hpp"
#include "flag_values.hpp"
#include "reference/command_specs.hpp"
#include "support/flags.hpp"
#include "support/op_libraries.hpp"
#include "support/printable.hpp"
#include "support/worker_process.hpp"

namespace troupe::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

const CLI::Range positive_count(1, std::numeric_limits<int>::max(), "POSITIVE");

CLI::Option* add_bindings(CLI::App& command, const std::string& flag, Bindings& bindings,
                          const std::string& help, bool is_bytes = false) {
  const auto parse = [&bindings, flag, is_bytes](const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      const std::size_t sign = value.find('=');
      if (sign == std::string::npos || sign == 0 || sign + 1 == value.size()) {
        throw CLI::ValidationError(flag, "'" + value + "' is not KEY=FILE");
      }
      const std::string key = value.substr(0, sign);
      if (std::ranges::count(bindings, key, &Binding::key) > 0) {
        throw CLI::ValidationError(flag, "'" + key + "' is given twice");
      }
      bindings.push_back({key, value.substr(sign + 1), is_bytes});
    }
  };
  return command.add_option_function<std::vector<std::string>>(flag, parse, help)
      ->type_name("KEY=FILE");
}

/// Unlike a binding's, the key may be repeated or left out.
CLI::Option* add_data(CLI::App& command, const std::string& flag, Bindings& bindings,
                      const std::string& help) {
  const auto parse = [&bindings, flag](const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      const std::size_t sign = value.find('=');
      if (value.empty() || sign == 0 || sign + 1 == value.size()) {
        throw CLI::ValidationError(flag, "'" + value + "' is not FILE or KEY=FILE");
      }
      // A path may have the sign too, as in split=train/0.tfrecord.
      std::error_code absent;
      const bool is_path = sign == std::string::npos || value.starts_with('/') ||
                           value.starts_with('.') || std::filesystem::exists(value, absent);
      bindings.push_back(is_path ? Binding{"", value}
                                 : Binding{value.substr(0, sign), value.substr(sign + 1)});
    }
  };
  return command.add_option_function<std::vector<std::string>>(flag, parse, help)
      ->type_name("[KEY=]FILE");
}

void add_threads(CLI::App& command, int& threads, const std::string& help) {
  command.add_option("--threads", threads, help)->check(positive_count);
}

void add_op_libraries(CLI::App& command) {
  command
      .add_option_function<std::vector<std::string>>(
          "--load-ops", [](const auto& paths) { std::ranges::for_each(paths, load_ops); },
          "A shared library of your own ops")
      ->type_name("FILE.so")
      ->allow_extra_args(false);
}

void add_model_flags(CLI::App& command, ModelFlags& flags) {
  command.add_option("MODEL", flags.model, "A SavedModel folder or a GraphDef file")->required();
  command.add_option("--tags", flags.tags, "The tags of the graph to load [serve]")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--device", flags.device, "Such as GPU:0 [CPU:0]");
}

void add_timeout(CLI::App& command, ModelFlags& flags) {
  command.add_option("--timeout", flags.timeout_s, "Seconds that one call may take [300]")
      ->check(CLI::PositiveNumber);
}

void add_trace(CLI::App& command, std::string& trace) {
  command.add_option("--trace", trace, "Write a trace of all nodes, for Perfetto")
      ->type_name("FILE.json");
}

void add_peer_flags(CLI::App& command, std::string& tls, double& peer_timeout_s) {
  command.add_option("--peer-timeout", peer_timeout_s,
                     "Seconds of silence that end a connection [4]");
  command.add_option("--tls", tls, "Credentials from `troupe certs`")->type_name("FILE.pem");
}

void add_node_flags(CLI::App& command, NodeFlags& flags) {
  command
      .add_option("--listen", flags.listen, "Port 0 picks a free one [TF_CONFIG's, or 127.0.0.1:0]")
      ->type_name("HOST:PORT");
  command.add_option("--advertise", flags.advertise, "Where other nodes reach this one")
      ->type_name("HOST:PORT");
  command.add_option("--join", flags.join, "A training job to take part in")
      ->type_name("HOST:PORT");
  command.add_option("--metrics", flags.metrics, "Serve /metrics and /health over HTTP")
      ->type_name("HOST:PORT");
  command.add_flag("--local-worker", flags.is_local_worker)->group("");
  add_peer_flags(command, flags.tls, flags.peer_timeout_s);
  command.add_flag("--insecure", flags.insecure, "Admit other users and hosts without TLS");
  add_threads(command, flags.threads, "Cores to use [all]");
  command
      .add_option("--drain-timeout", flags.drain_timeout_s,
                  "Seconds for running calls after SIGTERM [10]")
      ->check(CLI::PositiveNumber);
  const auto add_size = [&](const char* name, std::size_t& bytes, const char* meaning) {
    command.add_option(name, bytes, meaning)
        ->transform(CLI::AsSizeValue(true).description(""))
        ->type_name("SIZE");
  };
  add_size("--session-memory", flags.session_memory,
           "What one client may hold, as in 8GiB [half of the memory]");
  add_size("--weight-cache", flags.weight_cache, "Weights to remember for later clients [1GiB]");
  command.add_flag("--quiet", flags.quiet, "Write no log");
}

void add_run_flags(CLI::App& command, RunFlags& flags) {
  add_model_flags(command, flags);
  command.add_option("--signature", flags.signature, "What to call [serving_default]");
  add_bindings(command, "--input", flags.inputs,
               "An input, from a .npy, .npz or IDX file, or a string from any file")
      ->allow_extra_args(false);
  add_bindings(command, "--input-bytes", flags.inputs,
               "A string input, from a file's bytes, even an array file's", /*is_bytes=*/true)
      ->allow_extra_args(false);
  add_bindings(command, "--output", flags.outputs,
               "An output to save as .npy or .npz, a string as any other file, or - to print it")
      ->allow_extra_args(false);
  command.add_option("--connect", flags.connect, "Compute on this node")->type_name("HOST:PORT");
  add_peer_flags(command, flags.tls, flags.peer_timeout_s);
  add_threads(command, flags.threads, "Cores to use [all]");
  add_timeout(command, flags);
}

void add_class_weights(CLI::App& command, ClassWeights& weights) {
  const auto parse = [&weights](const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      const auto [number, weight] = class_weight_in(value);
      if (!weights.emplace(number, weight).second) {
        throw CLI::ValidationError("--class-weights",
                                   "class " + std::to_string(number) + " is given twice");
      }
    }
  };
  command
      .add_option_function<std::vector<std::string>>("--class-weights", parse,
                                                     "Weights in the loss, as in 0=1,1=20 [1]")
      ->type_name("CLASS=WEIGHT,...")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void add_evaluation_flags(CLI::App& command, TrainFlags& flags) {
  CLI::Option* eval = add_data(command, "--eval", flags.eval,
                               "Rows for the evaluate signature, run after each epoch");
  command.add_option("--monitor", flags.monitor, "The metric that picks the best epoch [val_loss]")
      ->type_name("NAME")
      ->needs(eval);
  command
      .add_option("--monitor-mode", flags.monitor_mode,
                  "Whether its lowest or highest value is best [as in Keras]")
      ->check(CLI::IsMember({"min", "max"}))
      ->needs(eval);
  command.add_option("--min-delta", flags.min_delta, "A gain up to this is no improvement [0]")
      ->check(CLI::NonNegativeNumber)
      ->needs(eval);
  command.add_option("--patience", flags.patience, "Stop after N epochs without improvement")
      ->check(CLI::Range(0, std::numeric_limits<int>::max(), "NONNEGATIVE"))
      ->needs(eval);
}

void add_etcd_flags(CLI::App& command, TrainFlags& flags) {
  CLI::Option* etcd =
      command.add_option("--etcd", flags.etcd, "Elect the coordinator in this etcd cluster")
          ->type_name("HOST:PORT,...")
          ->delimiter(',')
          ->allow_extra_args(false);
  const auto add_file = [&](const char* name, std::string& path, const char* help) {
    command.add_option(name, path, help)->type_name("FILE.pem")->needs(etcd);
  };
  add_file("--etcd-cacert", flags.etcd_cacert, "The CA of etcd's certificates [$ETCDCTL_CACERT]");
  add_file("--etcd-cert", flags.etcd_cert, "A client certificate for etcd [$ETCDCTL_CERT]");
  add_file("--etcd-key", flags.etcd_key, "That certificate's key [$ETCDCTL_KEY]");
}

void add_launcher_flags(CLI::App& command, TrainFlags& flags) {
  const auto add = [&](const char* name, std::string& value, const char* type, const char* help) {
    command.add_option(name, value, help)->type_name(type)->excludes("--workers", "--connect");
  };
  add("--coordinator", flags.coordinator, "HOST:PORT", "Rank 0's address [from the launcher]");
  add("--advertise", flags.advertise, "HOST:PORT", "Where other ranks reach this one");
  add("--job", flags.job, "NAME", "The name that this job's ranks share [from the launcher]");
}

void add_train_flags(CLI::App& command, TrainFlags& flags) {
  add_model_flags(command, flags);
  command.add_option("--signature", flags.signature, "The training step [train]");
  add_data(command, "--data", flags.data, "Arrays, TFRecord files, globs or a folder of images")
      ->required();
  add_class_weights(command, flags.class_weights);
  add_evaluation_flags(command, flags);
  command.add_option("--batch", flags.batch, "Rows per step, over all workers")
      ->required()
      ->check(positive_count);
  CLI::App& length = *command.add_option_group("Length")->require_option(1);
  length.add_option("--epochs", flags.epochs, "Passes over the data")->check(positive_count);
  length.add_option("--steps", flags.steps, "Steps")->check(positive_count);
  CLI::Option* workers =
      command.add_option("--workers", flags.workers, "Processes to train on [1]")
          ->check(CLI::Range(0, 256))
          ->each([&flags](const std::string&) { flags.has_workers_flag = true; });
  command.add_option("--connect", flags.connect, "Running nodes to train on")
      ->type_name("HOST:PORT,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(workers);
  command.add_option("--listen", flags.listen, "Where nodes ask to join [127.0.0.1:0]")
      ->type_name("HOST:PORT");
  command.add_flag("--insecure", flags.insecure, "Admit other users and hosts without TLS");
  command.add_option("--min-workers", flags.min_workers, "With fewer, wait for more [1]")
      ->check(CLI::Range(1, 256));
  add_peer_flags(command, flags.tls, flags.peer_timeout_s);
  add_launcher_flags(command, flags);
  add_etcd_flags(command, flags);
  CLI::Option* save =
      command.add_option("--save", flags.save, "Write the trained SavedModel")->type_name("DIR");
  command.add_option("--checkpoint-every", flags.checkpoint_every, "Also save every N steps")
      ->check(positive_count)
      ->needs(save);
  command
      .add_option("--checkpoint-seconds", flags.checkpoint_seconds,
                  "Save this often, unless that costs over 2% [60]")
      ->check(CLI::PositiveNumber)
      ->needs(save);
  CLI::Option* resume =
      command.add_flag("--resume", flags.resume, "Go on from the last save, if any")->needs(save);
  command.add_flag("--overwrite", flags.overwrite, "Replace whatever model the folder holds")
      ->needs(save)
      ->excludes(resume);
  CLI::Option* seed = command.add_option("--seed", flags.seed,
                                         "For shuffling, and for random ops without a seed [0]");
  command.add_flag("--no-shuffle", flags.no_shuffle, "Take rows in the files' order")
      ->excludes(seed);
  command.add_option("--log", flags.log, "Write one JSON line per step")->type_name("FILE.jsonl");
  add_trace(command, flags.trace);
  add_threads(command, flags.threads, "Cores to divide among the workers [all]");
  add_timeout(command, flags);
}

void add_bench_flags(CLI::App& command, double& seconds, bool& json) {
  command.add_option("--seconds", seconds, "How long to measure [3]")
      ->check(CLI::Range(0.0, 3600.0));
  command.add_flag("--json", json, "Print JSON");
}

/// A worker leaves it to its parent to report that the system has denied it something.
template <class Command>
int exit_status_of(bool is_worker, const Command& command) {
  try {
    command();
    return 0;
  } catch (const Error& error) {
    if (!is_worker || error.code() != Code::resource_exhausted) throw;
    return WorkerProcess::exit_resource_exhausted;
  }
}

void add_allreduce_flags(CLI::App& command, AllReduceFlags& flags) {
  command.add_option("--workers", flags.workers, "Processes to sum across")
      ->required()
      ->check(CLI::Range(1, 256));
  command.add_option("--bytes", flags.bytes, "Of each one's float32 tensor")
      ->required()
      ->check(CLI::Range(std::size_t{4}, std::size_t{1} << 36U));
  command.add_option("--link", flags.link, "[shm]")->check(CLI::IsMember({"shm", "tcp"}));
  command.add_option("--device", flags.device, "[CPU:0]");
  add_bench_flags(command, flags.seconds, flags.json);
  command.add_option("--rank", flags.rank)->group("");
  command.add_option("--coordinator", flags.coordinator)->group("");
}

void add_client_flags(CLI::App& command, ClientFlags& flags, const std::string& nodes_help) {
  command.add_option("--connect", flags.connect, nodes_help)
      ->type_name("HOST:PORT,...")
      ->delimiter(',')
      ->allow_extra_args(false);
  add_peer_flags(command, flags.tls, flags.peer_timeout_s);
}

void add_shell_flags(CLI::App& command, ShellFlags& flags) {
  command.add_option("SCRIPT", flags.script, "A file of statements, or - for standard input");
  // CLI11 would take a value in square brackets for a list of several.
  command
      .add_option(
          "-c", [&flags](const CLI::results_t& all) { return !(flags.commands = all).empty(); },
          "A statement to run, before any script")
      ->type_name("STATEMENT")
      ->take_all();
  add_client_flags(command, flags, "Nodes, as tasks 0, 1, ... of job worker");
  add_threads(command, flags.threads, "Cores to use [all]");
  command.add_option("--cpu-devices", flags.cpu_devices, "CPU devices, which share the cores [1]")
      ->check(CLI::Range(1, 256));
  command.add_option("--timeout", flags.timeout_s, "Seconds that one call may take [300]")
      ->check(CLI::PositiveNumber);
}

void add_doctor_flags(CLI::App& command, DoctorFlags& flags) {
  add_client_flags(command, flags, "Nodes to check");
  command.add_option("--timeout", flags.timeout_s, "Seconds that one check may take [10]")
      ->check(CLI::PositiveNumber);
  command.add_flag("--json", flags.json, "Print JSON");
}

void add_reference_commands(CLI::App& app) {
  CLI::App& completions = *app.add_subcommand("completions", "Print a shell's completion script");
  const CLI::Option* shell = completions.add_option("SHELL", "The shell that is to read it")
                                 ->required()
                                 ->check(CLI::IsMember({"bash", "fish", "zsh"}));
  completions.callback(
      [&app, shell] { std::cout << completion_script(spec_of(app), shell->results().at(0)); });
  // For the build, which installs the page.
  app.add_subcommand("man-page")->group("")->callback([&app] {
    std::cout << man_page(spec_of(app));
  });
}

/// Parses the command line, and runs the command that it names.
int dispatch(int argc, char** argv) {
  CLI::App app("Runs and trains TensorFlow models, without TensorFlow.", "troupe");
  app.set_version_flag("--version", "troupe " TROUPE_VERSION);
  app.require_subcommand(1);

  ModelFlags inspect_flags;
  CLI::App& inspect_command =
      *app.add_subcommand("inspect", "Show a model, and whether it can run");
  add_model_flags(inspect_command, inspect_flags);
  inspect_command.add_flag("--json", inspect_flags.json, "Print JSON");
  inspect_command.callback([&] { inspect(inspect_flags); });

  RunFlags run_flags;
  CLI::App& run_command = *app.add_subcommand("run", "Call a model's signature once");
  add_run_flags(run_command, run_flags);
  add_trace(run_command, run_flags.trace);
  run_command.callback([&] { run(run_flags); });

  TrainFlags train_flags;
  CLI::App& train_command =
      *app.add_subcommand("train", "Repeat a model's training step over data");
  add_train_flags(train_command, train_flags);
  train_command.callback([&] { train(train_flags); });

  int status = 0;
  NodeFlags node_flags;
  std::string node_config;
  CLI::App& node_command = *app.add_subcommand("node", "Offer this machine's devices to others");
  add_node_flags(node_command, node_flags);
  node_command.add_option("--config", node_config, "Settings, which flags override")
      ->type_name("FILE.json");
  node_command.callback([&] {
    if (!node_config.empty()) apply_config(node_config, node_command);
    status = exit_status_of(node_flags.is_local_worker, [&] { serve_node(node_flags); });
  });

  CertsFlags certs_flags;
  CLI::App& certs_command = *app.add_subcommand("certs", "Make a cluster's CA and credentials");
  certs_command
      .add_option("FOLDER", certs_flags.folder, "The CA in its authority.pem is used, or created")
      ->required();
  certs_command.add_option("NAME", certs_flags.members, "Each gets FOLDER/NAME.pem")->required();
  certs_command.add_option("--days", certs_flags.days, "How long they are valid [825]")
      ->check(CLI::Range(1, 36500));
  certs_command.callback([&] { make_certificates(certs_flags); });

  ShellFlags shell_flags;
  CLI::App& shell_command = *app.add_subcommand("shell", "Try ops, models and nodes interactively");
  add_shell_flags(shell_command, shell_flags);
  shell_command.callback([&] { status = run_shell(shell_flags) ? 0 : exit_failure; });

  DoctorFlags doctor_flags;
  CLI::App& doctor_command = *app.add_subcommand("doctor", "Check versions, devices and nodes");
  add_doctor_flags(doctor_command, doctor_flags);
  doctor_command.callback([&] { doctor(doctor_flags); });

  CLI::App& bench = *app.add_subcommand("bench", "Measure speed")->require_subcommand(1);
  CLI::App& bench_command = *bench.add_subcommand("model", "Time calls of a model's signature");
  add_run_flags(bench_command, run_flags);
  add_bench_flags(bench_command, run_flags.seconds, run_flags.json);
  bench_command.add_option("--callers", run_flags.callers, "Threads that call at once [1]")
      ->check(CLI::Range(1, 256));
  bench_command.add_flag("--profile", run_flags.profile, "Print the time of each op and node")
      ->excludes("--callers");
  bench_command
      .add_option("--requests", run_flags.requests,
                  "Time one call for each .npz, first calls included; with --seconds, repeat them")
      ->type_name("FOLDER")
      ->excludes("--callers", "--profile");
  bench_command.callback([&] {
    run_flags.repeats_requests = bench_command.count("--seconds") > 0;
    bench_model(run_flags);
  });

  DispatchFlags dispatch_flags;
  CLI::App& dispatch_command = *bench.add_subcommand("dispatch", "Time a chain of small eager ops");
  dispatch_command.add_flag("--async", dispatch_flags.is_async, "Use an async executor");
  dispatch_command.add_option("--device", dispatch_flags.device,
                              "Such as CPU:0 [the best there is]");
  dispatch_command.add_option("--connect", dispatch_flags.connect, "Compute on this node")
      ->type_name("HOST:PORT");
  dispatch_command.add_option("--tls", dispatch_flags.tls, "Credentials from `troupe certs`")
      ->type_name("FILE.pem");
  dispatch_command.add_option("--link", dispatch_flags.link, "To a node on this host [shm]")
      ->check(CLI::IsMember({"shm", "tcp"}));
  add_bench_flags(dispatch_command, dispatch_flags.seconds, dispatch_flags.json);
  dispatch_command.callback([&] { bench_dispatch(dispatch_flags); });

  AllReduceFlags allreduce_flags;
  CLI::App& allreduce_command = *bench.add_subcommand("allreduce", "Time a sum across processes");
  add_allreduce_flags(allreduce_command, allreduce_flags);
  allreduce_command.callback([&] {
    status = exit_status_of(allreduce_flags.rank > 0, [&] { bench_allreduce(allreduce_flags); });
  });

  for (CLI::App* command :
       {&inspect_command, &run_command, &train_command, &node_command, &shell_command,
        &doctor_command, &bench_command, &dispatch_command, &allreduce_command}) {
    add_op_libraries(*command);
  }
  add_reference_commands(app);
  read_values_strictly(app);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_usage;
  }
  if (!std::cout.flush()) throw Error(Code::unknown, "cannot write to standard output");
  return status;
}

}  // namespace
}  // namespace troupe::cli

int main(int argc, char** argv) {
  try {
    return troupe::cli::dispatch(argc, argv);
  } catch (const troupe::Error& error) {
    std::cerr << "error: " << troupe::cli::printable(error.what()) << '\n';
  } catch (const std::bad_alloc&) {
    std::cerr << "error: ResourceExhausted: out of memory\n";
  } catch (const std::system_error& error) {
    const bool lacks_thread = error.code() == std::errc::resource_unavailable_try_again;
    std::cerr << (lacks_thread ? "error: ResourceExhausted: cannot start a thread: "
                               : "error: Internal: ")
              << error.what() << '\n';
  } catch (const std::exception& error) {
    std::cerr << "error: Internal: " << error.what() << '\n';
  }
  return troupe::cli::exit_failure;
}
