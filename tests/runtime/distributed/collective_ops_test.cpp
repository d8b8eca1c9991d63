#include <complex>
#include <cstring>

#include "tests/support/ranks.hpp"
#include "tests/support/test_ops.hpp"

// Collective ops among the CPU devices of one context, which form their groups by themselves.
namespace troupe::test {
namespace {

Attributes merging(const char* merge_op = "Add", const char* final_op = "Id") {
  return {{"merge_op", merge_op}, {"final_op", final_op}};
}

Attributes with(Attributes attributes, const Attributes& more) {
  for (const auto& [name, value] : more.entries()) attributes.set(name, value);
  return attributes;
}

template <class T>
Tensor tensor_of(DType dtype, const std::vector<T>& values) {
  return Tensor::build(dtype, {std::ssize(values)}, [&](void* memory) {
    std::memcpy(memory, values.data(), values.size() * sizeof(T));
  });
}

struct ThreeDevices {
  TensorHandle run(int rank, const std::string& op, const Handles& inputs,
                   const Attributes& attributes = {}, CallOptions options = {}) const {
    options.device = cpu(rank);
    return context.execute("Collective" + op, inputs, attributes, options).at(0);
  }

  Tensor reduce(int rank, const Tensor& value, int size = 3,
                const Attributes& attributes = merging(), const CallOptions& options = {}) const {
    return run(rank, "ReduceV2", {value, size, 1, 1}, attributes, options).get();
  }

  void check_sum_works(int size = 3) const {
    for (const auto& sum :
         on_ranks(size, [&](int rank) { return reduce(rank, {1 << rank}, size); })) {
      CHECK_SAME(sum.get(), ints({(1 << size) - 1}));
    }
  }

  TensorHandle communicator(int device, int rank) const {
    return run(device, "InitializeCommunicator", {1, rank, 3});
  }

  Context context{three_cpus(), {.timeout = 60s}};
  Tensor no_assignment = ints({});
};

TEST_CASE_FIXTURE(ThreeDevices, "every merge_op and final_op, whatever the subdivision") {
  const auto check = [&](const Attributes& attributes, const Tensor& expected) {
    const auto body = [&](int rank) { return reduce(rank, {rank + 2, -4 * rank}, 3, attributes); };
    for (const auto& result : on_ranks(3, body)) CHECK_SAME(result.get(), expected);
  };
  check(merging("Add"), ints({9, -12}));
  check(merging("Add", "Div"), ints({3, -4}));
  check(merging("Mul"), ints({24, 0}));
  check(merging("Mul", "Div"), ints({8, 0}));
  check(merging("Min"), ints({2, -8}));
  check(with(merging("Max"), {{"max_subdivs_per_device", 4}, {"communication_hint", "nccl"}}),
        ints({4, 0}));
  CHECK_ERROR(reduce(0, {1}, 3, merging("Xor")), invalid_argument, R"(got "Xor")");
  CHECK_ERROR(reduce(0, {1}, 3, merging("Add", "Root")), invalid_argument, R"(got "Root")");
  CHECK_ERROR(reduce(0, {1}, 0), invalid_argument, "group_size must be from 1");
  CHECK_ERROR(run(0, "ReduceV2", {1, Tensor{3}, 1, 1}, merging()), invalid_argument, "int32[1]");
}

TEST_CASE_FIXTURE(ThreeDevices, "all numeric dtypes reduce, and others are refused by name") {
  const auto check_mean = [&](const Tensor& first, const Tensor& second, const Tensor& expected) {
    INFO(to_string(expected.dtype()));
    for (const auto& mean : on_ranks(2, [&](int rank) {
           return reduce(rank, rank == 0 ? first : second, 2, merging("Add", "Div"));
         })) {
      REQUIRE(mean.get().dtype() == expected.dtype());
      CHECK(std::memcmp(mean.get().data(), expected.data(), expected.byte_size()) == 0);
    }
  };
  for (const DType dtype : {DType::int8, DType::int16, DType::int32, DType::int64, DType::uint8,
                            DType::uint16, DType::uint32, DType::uint64}) {
    check_mean(ints({1, 60}).converted(dtype), ints({4, 20}).converted(dtype),
               ints({2, 40}).converted(dtype));
  }
  check_mean({1.0}, {4.0}, {2.5});
  // 1, 4 and 2.5
  using Bits = std::vector<std::uint16_t>;
  const auto half = [](std::uint16_t bits) { return tensor_of(DType::float16, Bits{bits}); };
  check_mean(half(0x3c00), half(0x4400), half(0x4100));
  // The second mean lies halfway between two neighbours, and goes to the even one.
  const auto brain = [](const Bits& bits) { return tensor_of(DType::bfloat16, bits); };
  check_mean(brain({0x3f80, 0x3f81}), brain({0x4080, 0x3f82}), brain({0x4020, 0x3f82}));
  const auto complex = [](float real, float imaginary) {
    return tensor_of(DType::complex64, std::vector{std::complex(real, imaginary)});
  };
  check_mean(complex(1, 2), complex(4, -6), complex(2.5, -2));
  CHECK_ERROR(reduce(0, complex(1, 2), 2, merging("Max")), invalid_argument, "of complex64");
  CHECK_ERROR(reduce(0, {true}, 2), invalid_argument, "of bool");
}

TEST_CASE_FIXTURE(ThreeDevices, "a gather goes by the devices' order, not their arrival") {
  const Executor third(context, Executor::Mode::async);
  const Executor second(context, Executor::Mode::async);
  const auto gather = [&](int rank, const Executor* executor) {
    return run(rank, "GatherV2", {Tensor{{rank, -rank}}, 3, 1, 1}, {}, {.executor = executor});
  };
  for (const TensorHandle& result : {gather(2, &third), gather(1, &second), gather(0, nullptr)}) {
    CHECK_SAME(result.get(), ints({0, 0, 1, -1, 2, -2}, {3, 2}));
  }
  CHECK_ERROR(run(0, "GatherV2", {1.0, 3, 1, 1}), invalid_argument, "needs a dimension");
}

TEST_CASE_FIXTURE(ThreeDevices, "a broadcast needs one sender, whose tensor all get") {
  const auto broadcast = [&](unsigned senders, const Tensor& value) {
    return on_ranks(3, [&](int rank) {
      if (((senders >> rank) & 1U) != 0) return run(rank, "BcastSendV2", {value, 3, 1, 1}).get();
      const Tensor shape = Tensor::from(Ints(value.shape().begin(), value.shape().end()));
      return run(rank, "BcastRecvV2", {3, 1, 1, shape}, {{"T", value.dtype()}}).get();
    });
  };
  for (const auto& result : broadcast(0b000, {1})) {
    CHECK_ERROR(result.get(), invalid_argument, "no member sends the broadcast of int32[1]");
  }
  for (const auto& result : broadcast(0b101, {1})) {
    CHECK_ERROR(result.get(), invalid_argument, "both /device:CPU:0 and /device:CPU:2 send");
  }
  for (const Tensor& value : {Tensor{true, false}, Tensor::scalar(1.5), noise({301, 1000})}) {
    for (const auto& result : broadcast(0b010, value)) CHECK_SAME(result.get(), value);
  }
}

TEST_CASE_FIXTURE(ThreeDevices, "slice j of rank i's all-to-all is slice i of rank j") {
  const auto results = on_ranks(3, [&](int rank) {
    return run(rank, "AllToAllV2", {Tensor{10 * rank, (10 * rank) + 1, (10 * rank) + 2}, 3, 1, 1})
        .get();
  });
  for (int i = 0; i < 3; ++i) CHECK_SAME(results[i].get(), ints({i, 10 + i, 20 + i}));
  CHECK_ERROR(run(0, "AllToAllV2", {Tensor{1, 2}, 3, 1, 1}), invalid_argument, "one row for each");
}

TEST_CASE_FIXTURE(ThreeDevices, "rank i keeps block i of a reduce-scatter") {
  const auto results = on_ranks(3, [&](int rank) {
    return run(rank, "ReduceScatterV2", {Tensor{rank, 1, 2, 3, 4, 5}, 3, 1, 1}, merging()).get();
  });
  CHECK_SAME(results[0].get(), ints({3, 3}));
  CHECK_SAME(results[1].get(), ints({6, 9}));
  CHECK_SAME(results[2].get(), ints({12, 15}));
  CHECK_ERROR(run(0, "ReduceScatterV2", {Tensor{1, 2}, 3, 1, 1}, merging()), invalid_argument,
              "does not divide among 3");
}

TEST_CASE_FIXTURE(ThreeDevices, "a device gets the size and the key of its row") {
  const auto assign = [&](int device, int base_key) {
    return context.execute("CollectiveAssignGroupV2", {Tensor{{0, 3}, {2, 1}}, device, base_key});
  };
  CHECK(assign(1, 10)[0].item<int>() == 2);
  CHECK(assign(1, 10)[1].item<int>() == 11);
  CHECK_ERROR(assign(4, 10), invalid_argument, "device 4 is in no group");
  CHECK_ERROR(assign(1, -1), invalid_argument, "0 cannot be a group's key");
}

TEST_CASE_FIXTURE(ThreeDevices, "a communicator refuses ranks that are out of range or twice") {
  CHECK_ERROR(communicator(0, 3), invalid_argument, "rank 3 is outside a group of 3");
  for (const auto& made :
       on_ranks(3, [&](int device) { return communicator(device, device / 2); })) {
    CHECK_ERROR(made.get(), invalid_argument, "two members gave rank 0");
  }
}

TEST_CASE_FIXTURE(ThreeDevices, "a communicator's ops meet in order, and follow its ranks") {
  const auto results = on_ranks(3, [&](int device) {
    const int rank = (device + 1) % 3;
    const TensorHandle own = communicator(device, rank);
    const Tensor row{10 * rank, (10 * rank) + 1, (10 * rank) + 2};
    return Handles{run(device, "ReduceV3", {row, own, no_assignment}, {{"reduction", "Max"}}),
                   run(device, "AllToAllV3", {row, own, no_assignment}), own};
  });
  for (int device = 0; device < 3; ++device) {
    const int rank = (device + 1) % 3;
    CHECK_SAME(results[device].get()[0].get(), ints({20, 21, 22}));
    CHECK_SAME(results[device].get()[1].get(), ints({rank, 10 + rank, 20 + rank}));
  }
  CHECK_ERROR(run(0, "AllToAllV3", {Tensor{1, 2, 3}, results[0].get()[2], Tensor{0}}), not_found,
              "group_assignment must be empty");
  CHECK_ERROR(run(0, "AllToAllV3", {Tensor{1, 2, 3}, 1, no_assignment}), invalid_argument,
              "not a communicator");
}

TEST_CASE("all collective ops run as TensorFlow has exported them") {
  Context context(three_cpus());
  const SavedModel saved(fixture("models/collectives"));
  const auto results = on_ranks(2, [&](int rank) {
    const auto first = static_cast<float>(10 * rank);
    return Model(context, saved, "CPU:" + std::to_string(rank))
        .signature("exchange")(
            {{"x", floats({first, 1, 2, first + 3}, {2, 2})}, {"rank", Tensor::scalar(rank)}});
  });
  const Tensor sum{{10.0F, 2.0F}, {4.0F, 16.0F}};
  const Tensor both = floats({0, 1, 2, 3, 10, 1, 2, 13}, {4, 2});
  const std::array swapped{floats({0, 1, 10, 1}, {2, 2}), floats({2, 3, 2, 13}, {2, 2})};
  for (int rank = 0; rank < 2; ++rank) {
    const NamedTensors& outputs = results[rank].get();
    for (const char* name : {"reduce_1", "reduce_2", "reduce_3"}) CHECK_SAME(outputs.at(name), sum);
    for (const char* name : {"gather_1", "gather_2"}) CHECK_SAME(outputs.at(name), both);
    for (const char* name : {"broadcast_1", "broadcast_2"})
      CHECK_SAME(outputs.at(name), both.rows(2, 2));
    for (const char* name : {"all_to_all_2", "all_to_all_3"})
      CHECK_SAME(outputs.at(name), swapped.at(rank));
    CHECK_SAME(outputs.at("reduce_scatter_2"), sum.rows(rank, 1));
  }
}

TEST_CASE_FIXTURE(ThreeDevices, "a timeout ends one epoch, and keeps its code on all") {
  // Of only two, the late one might finish with the other's term before it hears of the end.
  check_sum_works();
  CHECK_ERROR(reduce(0, {1}, 3, with(merging(), {{"timeout_seconds", 0.05F}})), deadline_exceeded,
              "group 1 did not complete instance 1");
  for (const int rank : {1, 2}) {
    CHECK_ERROR(reduce(rank, {1}), deadline_exceeded, "/device:CPU:0 gave up");
  }
  check_sum_works();
}

TEST_CASE_FIXTURE(ThreeDevices, "ordering tokens are taken, and never read") {
  const Variable token = context.variable(Tensor{0});
  const GraphFunction twice = context.trace("twice", [&](const TensorHandle& x) {
    const auto once = [&](const TensorHandle& value) {
      return context.execute("CollectiveReduceV2", {value, 2, 1, 1, token.handle()}, merging())[0];
    };
    return Handles{once(x), once(x * 10)};
  });
  for (const auto& sums :
       on_ranks(2, [&](int rank) { return twice({Tensor{rank + 1}}, {.device = cpu(rank)}); })) {
    CHECK_SAME(sums.get()[0].get(), ints({3}));
    CHECK_SAME(sums.get()[1].get(), ints({30}));
  }
  CHECK_SAME(
      run(0, "GatherV2", {Tensor{5}, 1, 1, 1, token.handle()}, {{"is_stateless", true}}).get(),
      ints({5}));
}

TEST_CASE_FIXTURE(ThreeDevices,
                  "the parts of one call meet each other, in each iteration of a loop") {
  const GraphFunction both = context.trace("both", [&](const TensorHandle& x) {
    // The second member's term comes from the first one's device, after that has used its sum.
    const TensorHandle used = negative(run(0, "ReduceV2", {x, 2, 1, 1}, merging()), cpu(0));
    return Handles{negative(used, cpu(0)),
                   run(1, "ReduceV2", {multiply(x, 2, cpu(0)), 2, 1, 1}, merging())};
  });
  for (const TensorHandle& sum : both({Tensor{5}})) CHECK_SAME(sum.get(), ints({15}));

  const GraphFunction loop = context.trace("loop", [&](const TensorHandle& x) {
    return while_loop([](const Handles& values) { return less(values[0], 1000); },
                      [&](const Handles& values) {
                        return context.execute("CollectiveReduceV2", {values[0], 2, 1, 1},
                                               merging());
                      },
                      {x});
  });
  for (const auto& end :
       on_ranks(2, [&](int rank) { return loop({Tensor::scalar(rank)}, {.device = cpu(rank)}); })) {
    CHECK(end.get()[0].item<int>() == 1024);
  }
}

TEST_CASE_FIXTURE(ThreeDevices, "a key serves groups of 3, 2 and 3, but no surplus device") {
  for (const int size : {3, 2, 2, 3, 2}) check_sum_works(size);
  CHECK_ERROR(reduce(2, {1}, 2), invalid_argument, "CPU:2 cannot join group 1, which has its 2");
  CHECK_ERROR(reduce(0, {1}, 4), failed_precondition, "needs 4 members");
  check_sum_works(2);
}

TEST_CASE_FIXTURE(ThreeDevices, "members that give different sizes both learn of it") {
  for (const auto& result : on_ranks(2, [&](int rank) { return reduce(rank, {1}, 2 + rank); })) {
    CHECK_ERROR(result.get(), invalid_argument, "gave group_size");
  }
  check_sum_works();
}

TEST_CASE_FIXTURE(ThreeDevices, "a member that waits for its group can be cancelled") {
  const Executor executor(context, Executor::Mode::async);
  const std::stop_source source;
  const TensorHandle waiting = run(0, "ReduceV2", {1, 3, 1, 1}, merging(),
                                   {.stop = source.get_token(), .executor = &executor});
  CHECK_ERROR(waiting.get({.timeout = 20ms}), deadline_exceeded, "");
  source.request_stop();
  CHECK_ERROR(waiting.get(), cancelled, "");
}

TEST_CASE_FIXTURE(ThreeDevices, "the keys of different contexts never collide") {
  const Context other(context.environment());
  const auto sums = on_ranks(4, [&](int i) {
    return (i < 2 ? context : other)
        .execute("CollectiveReduceV2", {1 << i, 2, 1, 1}, merging(), {.device = cpu(i % 2)})[0]
        .item<int>();
  });
  for (int i = 0; i < 4; ++i) CHECK(sums[i].get() == (i < 2 ? 3 : 12));
}

TEST_CASE_FIXTURE(ThreeDevices, "ranks may launch their collectives in opposite orders") {
  const auto reduce_under = [&](int key, const TensorHandle& value) {
    const Attributes keys{{"group_size", 2},
                          {"group_key", 1},
                          {"instance_key", key},
                          {"wait_for", key == 2 ? Ints{1} : Ints{}}};
    return context.execute("CollectiveReduce", {value}, with(merging(), keys))[0];
  };
  const std::array functions{context.trace("up",
                                           [&](const TensorHandle& x) {
                                             return Handles{reduce_under(1, x),
                                                            reduce_under(2, x * 10)};
                                           }),
                             context.trace("down", [&](const TensorHandle& x) {
                               const TensorHandle second = reduce_under(2, x * 10);
                               return Handles{reduce_under(1, x), second};
                             })};
  for (int round = 0; round < 2; ++round) {
    for (const auto& sums : on_ranks(2, [&](int rank) {
           return functions.at(rank)({Tensor{rank + 1}}, {.device = cpu(rank)});
         })) {
      CHECK_SAME(sums.get()[0].get(), ints({3}));
      CHECK_SAME(sums.get()[1].get(), ints({30}));
    }
  }
}

}  // namespace
}  // namespace troupe::test
