"""Turns a Keras model's metrics into outputs that `troupe train` can merge.

A metric keeps its state in variables, which each worker would change differently. So a step gets
tensors in their place, and outputs what its own rows add to them. The program merges those outputs
over workers and batches, and the signature `metrics` computes the results from the totals.
"""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import keras
import tensorflow as tf

Tensors = dict[str, tf.Tensor]
# Traces a function of a batch.
Tracer = Callable[[Callable[[Tensors], Any]], Any]

SUMS, MAXIMA = "metric_sums", "metric_maxima"

# For each op that may update a variable, the output that merges it and the sign that it has there.
_MERGES = dict.fromkeys(("Add", "AddV2", "AddN", "BiasAdd", "Sub"), (SUMS, 1))
_MERGES |= {"Maximum": (MAXIMA, 1), "Minimum": (MAXIMA, -1)}
_COPIES = {"Identity", "Cast", "EnsureShape"}


@dataclass
class _Slot:
    """One variable of a metric."""

    variable: Any
    initial: Any
    output: str
    sign: int

    def neutral(self) -> tf.Tensor:
        """A value that changes nothing when it is merged."""
        initial = tf.constant(self.initial)
        return tf.zeros_like(initial) if self.output == SUMS else initial


@contextlib.contextmanager
def _as_tensors(variables: Sequence[Any], values: Iterable[tf.Tensor]) -> Iterator[set[int]]:
    """Has Keras variables hold tensors. Yields the ids of those that a loop or a branch assigns."""
    graph = tf.compat.v1.get_default_graph()
    assigned_within: set[int] = set()

    def assigner(variable: Any) -> Callable[[tf.Tensor], None]:
        def assign(value: tf.Tensor) -> None:
            if tf.compat.v1.get_default_graph() is graph:
                variable._value = tf.cast(value, variable._value.dtype)
            else:
                assigned_within.add(id(variable))

        return assign

    with contextlib.ExitStack() as stack:
        for variable, value in zip(variables, list(values), strict=True):
            stack.enter_context(mock.patch.object(variable, "_value", value))
            stack.enter_context(mock.patch.object(variable, "_direct_assign", assigner(variable)))
        yield assigned_within


@contextlib.contextmanager
def _replacing(metrics: Iterable[Any], method: str, make: Callable[[Any], Any]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for metric in metrics:
            stack.enter_context(mock.patch.object(metric, method, make(metric)))
        yield


def _unique(objects: Iterable[Any]) -> list[Any]:
    return list({id(each): each for each in objects}.values())


def _variables_of(metrics: Iterable[Any]) -> list[Any]:
    return _unique(variable for metric in metrics for variable in metric.variables)


def _metrics_of(model: Any) -> list[Any]:
    """Keras holds all compiled metrics in one."""
    return _unique(
        metric
        for each in model.metrics
        for metric in (each.metrics if each is model._compile_metrics else [each])
    )


def _calls_python(op: tf.Operation) -> bool:
    return "PyFunc" in op.type


def _descendants(graph: tf.Graph, is_source: Callable[[tf.Operation], bool]) -> set[tf.Operation]:
    reached: set[tf.Operation] = set()
    for op in graph.get_operations():
        if is_source(op) or any(tensor.op in reached for tensor in op.inputs):
            reached.add(op)
    return reached


def _merge_of(old: tf.Tensor, new: tf.Tensor, on_state: set[Any]) -> tuple[str, int] | None:
    """How a batch changes a variable, if that is by terms that depend on no metric's state."""
    merges = set()
    while new is not old:
        op = new.op
        sources = [tensor for tensor in op.inputs if tensor.op in on_state]
        if len(sources) != 1 or (op.type == "Sub" and sources[0] is not op.inputs[0]):
            return None
        if op.type not in _COPIES:
            merges.add(_MERGES.get(op.type))
        new = sources[0]
    return None if len(merges) > 1 else next(iter(merges), (SUMS, 1))


def _flattened(name: str, result: Any) -> Tensors:
    """Keras reports a result that is a dict under the dict's own keys."""
    if isinstance(result, dict):
        return {key: x for each in result.items() for key, x in _flattened(*each).items()}
    return {name: tf.cast(result, tf.float64)}


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


class MetricState:
    """The metrics of a compiled model that can be merged. It notes which cannot."""

    def __init__(self, model: Any) -> None:
        """Until `analyse` is called, all metrics are left as they are."""
        self._model = model
        self._kept: list[Any] = []
        self._slots: list[_Slot] = []
        self._reasons: dict[int, str] = {}

    def __bool__(self) -> bool:
        return bool(self._slots)

    def analyse(self, forward: Callable[[Tensors], Any], trace: Tracer) -> None:
        """`forward` returns the loss and then the arguments of the model's compute_metrics."""
        try:
            trace(lambda batch: self._build(forward(batch)[1:]))
            candidates = [each for each in self._reported() if self._has_result(each)]
            variables = _variables_of(candidates)
            merges: dict[int, Any] = {}
            trace(lambda batch: merges.update(self._merges(variables, lambda: forward(batch))))
        except Exception as error:
            print(f"note: the metrics are left out: {_first_line(error)}", file=sys.stderr)
            return
        for metric in candidates:
            if not all(merges[id(variable)] for variable in metric.variables):
                self._reasons[id(metric)] = "its state is no sum, maximum or minimum over batches"
        self._kept = [each for each in candidates if id(each) not in self._reasons]
        for name, metric in self._by_name().items():
            if reason := self._reasons.get(id(metric)):
                print(f"note: metric '{name}' is left out, because {reason}", file=sys.stderr)
        variables = _variables_of(self._kept)
        with _as_tensors(variables, (tf.constant(each.numpy()) for each in variables)):
            for metric in self._kept:
                metric.reset_state()
            self._slots = [_Slot(x, x.numpy(), *merges[id(x)]) for x in variables]

    @contextlib.contextmanager
    def collecting(self, rows: tf.Tensor) -> Iterator["Collection"]:
        """For the whole of a step, which has this many `rows`."""
        with _as_tensors(self._variables(), (slot.neutral() for slot in self._slots)):
            losses = getattr(self._model._compile_loss, "metrics", [])
            yield Collection(self._slots, _variables_of(losses), rows)

    def update(self, *arguments: Any) -> None:
        """Calls the model's compute_metrics, with only those metrics that can be merged."""
        if self:
            self._update(arguments, self._kept)

    def input_specs(self) -> list[tf.TensorSpec]:
        sizes: dict[str, int] = {}
        for slot in self._slots:
            sizes[slot.output] = sizes.get(slot.output, 0) + slot.initial.size
        return [tf.TensorSpec([size], tf.float64, name) for name, size in sizes.items()]

    def results(self, totals: Tensors) -> Tensors:
        values, ends = [], dict.fromkeys(totals, 0)
        for slot in self._slots:
            start = ends[slot.output]
            ends[slot.output] += slot.initial.size
            total = tf.reshape(totals[slot.output][start : ends[slot.output]], slot.initial.shape)
            total = total + slot.initial if slot.output == SUMS else total * slot.sign
            values.append(tf.cast(total, slot.variable.dtype))
        with _as_tensors(self._variables(), values):
            return {name: value for _, each in self._results() for name, value in each.items()}

    def directions(self) -> Tensors:
        """1 for each result of which Keras knows that more is better, and -1 if less is."""
        signs = {"up": 1, "down": -1}
        with _as_tensors(self._variables(), (slot.neutral() for slot in self._slots)):
            known = {
                name: tf.constant(signs[metric._direction])
                for metric, results in self._results()
                for name in results
                if getattr(metric, "_direction", None) in signs
            }
        return known | {"loss": tf.constant(-1)}

    def _variables(self) -> list[Any]:
        return [slot.variable for slot in self._slots]

    def _results(self) -> Iterator[tuple[Any, Tensors]]:
        for name, metric in self._by_name().items():
            if any(metric is each for each in self._kept):
                yield metric, _flattened(name, metric.result())

    def _by_name(self) -> dict[str, Any]:
        """Keras names each result, so each metric gives itself as its result."""
        with _replacing(_metrics_of(self._model), "result", lambda metric: lambda: metric):
            named = keras.Model.get_metrics_result(self._model)
        return {name: metric for name, metric in named.items() if name != "loss"}

    def _reported(self) -> list[Any]:
        return _unique(each for each in self._by_name().values() if id(each) not in self._reasons)

    def _update(self, arguments: Sequence[Any], wanted: Sequence[Any]) -> None:
        metrics = _metrics_of(self._model)
        others = [metric for metric in metrics if not any(metric is each for each in wanted)]
        with (
            _replacing(others, "update_state", lambda _: lambda *args, **kwargs: None),
            _replacing(metrics, "result", lambda _: lambda: tf.constant(0.0)),
        ):
            self._model.compute_metrics(*arguments)

    def _build(self, arguments: Sequence[Any]) -> None:
        """Some metrics make their variables in their first update."""

        def guarded(metric: Any) -> Any:
            update_state = metric.update_state

            def update(*args: Any, **kwargs: Any) -> None:
                with self._blaming(metric):
                    update_state(*args, **kwargs)

            return update

        compiled = self._model._compile_metrics
        if compiled is not None and not compiled.built:
            compiled.build(*arguments[1:3])
        with _replacing(_metrics_of(self._model), "update_state", guarded):
            self._update(arguments, _metrics_of(self._model))

    @contextlib.contextmanager
    def _blaming(self, metric: Any) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._reasons[id(metric)] = f"it cannot be traced: {_first_line(error)}"

    def _has_result(self, metric: Any) -> bool:
        """Whether its result follows from its Keras variables alone."""
        variables = _variables_of([metric])

        def result() -> Tensors:
            with _as_tensors(variables, (tf.zeros(x.shape, x.dtype) for x in variables)):
                return _flattened("result", metric.result())

        with self._blaming(metric):
            graph = tf.function(result, autograph=False).get_concrete_function().graph
            if not variables or graph.variables or _descendants(graph, _calls_python):
                self._reasons[id(metric)] = "its state is not in variables from add_variable"
        return id(metric) not in self._reasons

    def _merges(self, variables: Sequence[Any], forward: Callable[[], Any]) -> dict[int, Any]:
        """What `_merge_of` says of each variable, by its id."""
        starts = [tf.identity(tf.zeros(each.shape, each.dtype)) for each in variables]
        with _as_tensors(variables, starts) as assigned_within:
            loss, *arguments = forward()
            self._update(arguments, self._reported())
            ends = [each._value for each in variables]
        sources = {start.op for start in starts}
        on_state = _descendants(loss.graph, lambda op: op in sources or _calls_python(op))
        # A variable that the loss reads is a part of the model.
        is_read = loss.op in _descendants(loss.graph, sources.__contains__)
        return {
            id(variable): None
            if id(variable) in assigned_within
            or (is_read and loss.op in _descendants(loss.graph, {start.op}.__contains__))
            else _merge_of(start, end, on_state)
            for variable, start, end in zip(variables, starts, ends, strict=True)
        }


class Collection:
    """What one step adds to the metrics' variables."""

    def __init__(self, slots: Sequence[_Slot], losses: Sequence[Any], rows: tf.Tensor) -> None:
        self._slots = slots
        self._loss_ids = {id(variable) for variable in losses}
        self._rows = tf.cast(rows, tf.float64)
        self._parts: dict[int, tf.Tensor] = {}

    def take_forward_pass(self, share: tf.Tensor | float) -> None:
        """Losses and layers have seen the whole batch, of which this worker counts its `share`."""
        for i, slot in enumerate(self._slots):
            if slot.output == SUMS:
                # Keras counts each output's loss once for a batch whose size it does not know.
                is_loss = id(slot.variable) in self._loss_ids
                weight = self._rows if is_loss else tf.cast(share, tf.float64)
                self._parts[i] = tf.cast(slot.variable._value, tf.float64) * weight
                slot.variable._value = slot.neutral()

    def outputs(self) -> Tensors:
        vectors: dict[str, list[tf.Tensor]] = {}
        for i, slot in enumerate(self._slots):
            value = tf.cast(slot.variable._value, tf.float64)
            value = value + self._parts[i] if slot.output == SUMS else value * slot.sign
            vectors.setdefault(slot.output, []).append(tf.reshape(value, [-1]))
        return {name: tf.concat(parts, 0) for name, parts in vectors.items()}
