"""Makes TensorFlow code for a whole batch compute the same from the rows of each worker.

While the code is traced, each sum, mean or extreme over the rows is completed by an all-reduce, and
so is each count of rows that enters the arithmetic. That covers batch norm, masks, sample weights
and losses of the user's own, without knowing any of them. The rows' axis is followed from the
inputs through transposes. Where that fails, it is taken to be the first of unknown size.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_callbacks
from tensorflow.python.ops import control_flow_util_v2

# How the workers' results of each reduction combine.
_MERGES = {"Sum": "Add", "Mean": "Add", "Max": "Max", "Min": "Min", "Any": "Max", "All": "Min"}
_OTHER_REDUCTIONS = {"Prod", "EuclideanNorm", "ArgMax", "ArgMin"}
# They add up the rows if these are gone from their result.
_CONTRACTIONS = {"MatMul", "Einsum", "L2Loss", "UnsortedSegmentSum"}
# They pair each row with every other if their result has two axes of rows.
_PAIRINGS = {"MatMul", "Einsum", "AddV2", "Sub", "Mul", "SquaredDifference", "Equal", "NotEqual"}
# Where a sum over the rows meets them in one of these, it is a number and no size.
_ARITHMETIC = {"AddV2", "Sub", "Mul", "FloorDiv", "FloorMod", "Maximum", "Minimum", "Equal"}
_ARITHMETIC |= {"NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual", "SelectV2"}
# The input with the axis along which they move or combine elements. Without one it is the last.
_AXIS_INPUTS = {"Cumsum": 1, "Cumprod": 1, "ReverseV2": 1, "Roll": 2}
_ALONG_LAST_AXIS = {"Softmax", "LogSoftmax", "TopKV2"}
# Their candidates do not depend on the rows. Only the true classes' expected counts do.
_FIXED_SAMPLERS = {
    f"{kind}CandidateSampler" for kind in ("All", "Uniform", "LogUniform", "FixedUnigram")
}
# The input through which each op passes on the candidates of a sampled loss.
_CANDIDATE_INPUTS = {"Identity": 0, "Cast": 0, "StopGradient": 0, "ConcatV2": -2}
_CANDIDATE_INPUTS |= {"GatherV2": 1, "ResourceGather": 1}
# A smaller table's gradient is summed sooner as a whole than by rows.
_MIN_SPARSE_ELEMENTS = 2**18


class Group:
    """The workers, as one trace sees them."""

    def __init__(self, size: tf.Tensor, key: tf.Tensor) -> None:
        self.size = size
        self._key = key
        self._first_instance = key * 1000
        self._instances = itertools.count()

    def reduce(self, value: tf.Tensor, merge: str = "Add") -> tf.Tensor:
        return tf.raw_ops.CollectiveReduceV2(
            input=value,
            group_size=self.size,
            group_key=self._key,
            instance_key=self._first_instance + next(self._instances),
            ordering_token=[],
            merge_op=merge,
            final_op="Id",
        )

    def gather(self, vector: tf.Tensor) -> tf.Tensor:
        """All workers' natural numbers. Shorter vectors are filled up with their largest."""
        missing = self.reduce(tf.size(vector), "Max") - tf.size(vector)
        filler = tf.fill([missing], tf.maximum(tf.reduce_max(vector), 0))
        return tf.raw_ops.CollectiveGatherV2(
            input=tf.concat([vector, filler], 0),
            group_size=self.size,
            group_key=self._key,
            instance_key=self._first_instance + next(self._instances),
            ordering_token=[],
        )

    def sum_rows(self, part: tf.IndexedSlices, shape: tf.TensorShape) -> tf.IndexedSlices:
        """Each index occurs once, because Keras's optimizers would square its parts one by one."""
        everyone = tf.reshape(self.gather(part.indices), [-1])
        indices, places = tf.unique(tf.concat([everyone, part.indices], 0))
        own = tf.math.unsorted_segment_sum(
            part.values, places[tf.size(everyone) :], tf.size(indices)
        )
        rows = tf.ensure_shape(self.reduce(own), [None, *shape[1:]])
        return tf.IndexedSlices(rows, indices, tf.constant(shape.as_list()))


def _unknown_axes(tensor: tf.Tensor) -> list[int]:
    if tensor.shape.rank is None:
        return [0]
    return [axis for axis, size in enumerate(tensor.shape) if size is None]


def _names_axis(tensor: tf.Tensor, axes: tf.Tensor, axis: int) -> bool:
    named = tf.get_static_value(axes)
    rank = tensor.shape.rank or 0
    return named is not None and any(axis in (each, each + rank) for each in named.flat)


def _reduces_rows(op: tf.Operation, row_axis: int | None = None) -> bool:
    if op.type not in _MERGES and op.type not in _OTHER_REDUCTIONS:
        return False
    unknown = _unknown_axes(op.inputs[0])
    if not unknown:
        return False
    axis = unknown[0] if row_axis is None else row_axis
    return op.outputs[0].shape.rank == 0 or _names_axis(op.inputs[0], op.inputs[1], axis)


def _bodies(op: tf.Operation) -> dict[str, tf.Graph]:
    skipped = 1 if op.type.endswith(("If", "Case")) else 0
    shapes = [tensor.shape for tensor in op.inputs[skipped:]]
    return {
        f"{key}{i or ''}": control_flow_util_v2.get_func_graph(op, shapes, function.name)
        for key, value in op.node_def.attr.items()
        for i, function in enumerate([value.func] if value.HasField("func") else value.list.func)
    }


def _reduces_rows_within(op: tf.Operation) -> bool:
    return any(
        (_reduces_rows(inner) and inner.outputs[0].dtype.is_floating) or _reduces_rows_within(inner)
        for body in _bodies(op).values()
        for inner in body.get_operations()
    )


def _loop_invariants(op: tf.Operation) -> set[int]:
    """The outputs that a While only passes through, such as weights."""
    if not op.type.endswith("While"):
        return set()
    body = _bodies(op)["body"]
    return {
        i
        for i, (given, result) in enumerate(zip(body.inputs, body.outputs, strict=True))
        if result is given or (result.op.type == "Identity" and result.op.inputs[0] is given)
    }


def _pairs_rows(op: tf.Operation) -> bool:
    have_rows = all(x.shape.rank is not None and len(_unknown_axes(x)) == 1 for x in op.inputs)
    return op.type in _PAIRINGS and have_rows and len(_unknown_axes(op.outputs[0])) > 1


def _works_along(op: tf.Operation, axis: int) -> bool:
    """Whether it moves, drops or combines elements along that axis of its first input."""
    first = op.inputs[0]
    if op.type in _AXIS_INPUTS:
        return _names_axis(first, op.inputs[_AXIS_INPUTS[op.type]], axis)
    if op.type == "StridedSlice" and axis == 0:
        strides = tf.get_static_value(op.inputs[3])
        masks = {kind: op.get_attr(f"{kind}_mask") & 1 for kind in ("begin", "end", "ellipsis")}
        is_whole = masks["begin"] and masks["end"] and strides is not None and strides[0] == 1
        return not (is_whole or masks["ellipsis"] or op.get_attr("new_axis_mask") & 1)
    return op.type in _ALONG_LAST_AXIS and axis + 1 == first.shape.rank


def _sliced_candidates(op: tf.Operation) -> int:
    """How many candidates' weights it slices off the end of a lookup, or 0.

    A sampled loss looks up the labels' classes and the candidates together, and then parts them.
    """
    size = tf.get_static_value(op.inputs[2]) if op.type == "Slice" else None
    if size is None or any(size != -1):
        return 0
    source = op.inputs[0]
    while source.op.type in _CANDIDATE_INPUTS:
        source = source.op.inputs[_CANDIDATE_INPUTS[source.op.type]]
    is_sampled = source.op.type in _FIXED_SAMPLERS and source.value_index == 0
    return source.op.get_attr("num_sampled") if is_sampled else 0


def _axis_in_result(
    op: tf.Operation, result: tf.Tensor, source: tf.Tensor, axis: int
) -> int | None:
    """Where the rows of `source` have gone, if that can be told."""
    if op.type == "Transpose":
        order = tf.get_static_value(op.inputs[1])
        return None if order is None else order.tolist().index(axis)
    is_opaque = op.type.startswith("TensorList") or op.type.endswith(("While", "If", "Call"))
    keeps_axes = result.shape.rank == source.shape.rank and op.type != "Reshape"
    return (
        axis
        if not is_opaque and (axis == 0 or keeps_axes) and axis in _unknown_axes(result)
        else None
    )


def _repeated(op: tf.Operation, inputs: Sequence[tf.Tensor]) -> Any:
    dtypes = [tensor.dtype for tensor in op.outputs]
    return op.graph.create_op(op.type, inputs, dtypes, attrs=dict(op.node_def.attr)).outputs


class WholeBatch:
    """Follows the tensors of one trace that are computed from a worker's rows."""

    def __init__(self, group: Group, inputs: Sequence[tf.Tensor]) -> None:
        self._group = group
        self._graph = inputs[0].graph
        self._is_paused = False
        self._is_per_worker = False
        self._rows = {tensor.ref() for tensor in inputs}
        self._axes = dict.fromkeys(self._rows, 0)
        # Row numbers, as from tf.range, which start at 0 on every worker.
        self._positions: set[Any] = set()
        # Integers that count rows stay local, because shapes are made of them. Each has a function
        # for its value in the whole batch.
        self._counts: dict[Any, Callable[[], tf.Tensor]] = {}
        # Those of them that come from the rows' values or from a test, and so are no sizes.
        self._reduced: set[Any] = set()
        # What is computed from statistics that stay per worker, and the variables that get it.
        self._local: set[Any] = set()
        self._local_variables: list[tuple[tf.Tensor, tf.DType]] = []
        # For each tensor that no all-reduce can complete, the op that is to blame.
        self._obstacles: dict[Any, tf.Operation] = {}
        self._obstacles_written: list[tf.Operation] = []
        rows = tf.shape(inputs[0])[0]
        # This worker's fraction of the rows.
        self.share = rows / group.reduce(rows)

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        op_callbacks.add_op_callback(self._on_op)
        try:
            yield
        finally:
            op_callbacks.remove_op_callback(self._on_op)
        for handle, dtype in self._local_variables:
            value = tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)
            mean = self._group.reduce(value * tf.cast(self.share, dtype))
            tf.raw_ops.AssignVariableOp(resource=handle, value=mean)

    @contextlib.contextmanager
    def per_worker(self) -> Iterator[None]:
        """Leaves reductions local. Variables that are written from them are averaged."""
        self._is_per_worker = True
        try:
            yield
        finally:
            self._is_per_worker = False

    def obstacle(self, loss: tf.Tensor) -> tf.Operation | None:
        """An op that keeps several workers from computing one process's loss and variables."""
        return next(iter(self._obstacles_written), self._obstacle_in(loss))

    def gradients(
        self, loss: tf.Tensor, variables: Sequence[tf.Variable], dense: bool
    ) -> list[Any]:
        """Each worker has the whole loss, so each follows its share of it back to the variables."""
        parts = tf.gradients(loss, variables, tf.cast(self.share, loss.dtype))

        def summed(part: Any, shape: tf.TensorShape) -> Any:
            is_large = shape.num_elements() >= _MIN_SPARSE_ELEMENTS
            if isinstance(part, tf.IndexedSlices) and is_large and not dense:
                return self._group.sum_rows(part, shape)
            return None if part is None else self._group.reduce(tf.convert_to_tensor(part))

        return [summed(part, each.shape) for part, each in zip(parts, variables, strict=True)]

    def _on_op(
        self, _type: str, _inputs: Any, _attrs: Any, outputs: Any, op_name: str, graph: Any = None
    ) -> Any:
        if self._is_paused or graph is not self._graph:
            return None
        self._is_paused = True
        try:
            op = outputs[0].op if outputs else graph.get_operation_by_name(op_name)
            return self._follow(op)
        finally:
            self._is_paused = False

    def _obstacle_in(self, tensor: tf.Tensor) -> tf.Operation | None:
        # An integer without rows is local bookkeeping, such as the shape of a sparse tensor.
        if tensor.ref() in self._rows and tensor.dtype.is_floating and not _unknown_axes(tensor):
            return tensor.op
        return self._obstacles.get(tensor.ref())

    def _follow(self, op: tf.Operation) -> Any:
        """Returns other outputs for `op`, or None."""
        inputs = {tensor.ref() for tensor in op.inputs}
        if "Assign" in op.type or op.type.startswith("ResourceScatter"):
            return self._follow_write(op)
        if op.type in ("Rank", "RngReadAndSkip"):
            return None
        if obstacle := next(filter(None, map(self._obstacle_in, op.inputs)), None):
            self._obstacles |= {tensor.ref(): obstacle for tensor in op.outputs}
        elif not inputs.isdisjoint(self._rows):
            return self._follow_rows(op)
        elif not inputs.isdisjoint(self._counts):
            return self._follow_counts(op)
        elif not inputs.isdisjoint(self._local):
            self._local |= {tensor.ref() for tensor in op.outputs}
        return None

    def _follow_write(self, op: tf.Operation) -> None:
        for value in op.inputs[1:]:
            if value.ref() in self._local:
                self._local_variables.append((op.inputs[0], value.dtype))
            elif obstacle := self._obstacle_in(value):
                self._obstacles_written.append(obstacle)
            elif value.ref() in self._rows or value.ref() in self._counts:
                self._obstacles_written.append(op)

    def _row_axis(self, tensor: tf.Tensor) -> int:
        return self._axes.get(tensor.ref(), _unknown_axes(tensor)[0])

    def _relates_rows(self, op: tf.Operation) -> bool:
        """Whether it gives a row something of another's, in a way that cannot be split."""
        first = op.inputs[0]
        if op.type.endswith("Shuffle") or _pairs_rows(op) or _reduces_rows_within(op):
            return True
        if first.ref() not in self._rows or not _unknown_axes(first):
            return False
        if _reduces_rows(op, self._row_axis(first)):
            return True
        is_position = first.ref() in self._positions
        if is_position and (op.type == "FloorMod" or op.outputs[0].dtype.is_floating):
            return op.type in ("FloorMod", "Cast")
        is_certain = first.ref() in self._axes or (
            first.shape.rank and not _unknown_axes(first)[1:]
        )
        # Other integers are sliced and summed up to describe a worker's own ragged rows.
        is_data = first.dtype.is_floating or is_position
        return bool(is_certain and is_data and _works_along(op, self._row_axis(first)))

    def _combines_rows(self, op: tf.Operation) -> bool:
        """Whether an all-reduce can complete it."""
        first = op.inputs[0]
        if op.type in _CONTRACTIONS:
            return not _unknown_axes(op.outputs[0])
        has_rows = first.ref() in self._rows and bool(_unknown_axes(first))
        return op.type in _MERGES and has_rows and _reduces_rows(op, self._row_axis(first))

    def _is_histogram(self, op: tf.Operation) -> bool:
        """A Bincount that counts something for each row has a size that follows the rows."""
        if op.type not in ("Bincount", "DenseBincount") or op.outputs[0].shape.rank != 1:
            return False
        size = op.inputs[1].ref()
        return size not in self._rows and (size in self._reduced or size not in self._counts)

    def _with_whole_counts(self, op: tf.Operation) -> Any:
        inputs = [self._counts[x.ref()]() if x.ref() in self._counts else x for x in op.inputs]
        return _repeated(op, inputs)

    def _follow_rows(self, op: tf.Operation) -> Any:
        if not op.outputs:
            return None
        first, result = op.inputs[0], op.outputs[0]
        if op.type in ("Shape", "Size"):
            if _unknown_axes(first):
                self._counts[result.ref()] = lambda: self._whole_size(op)
        elif self._combines_rows(op):
            if self._is_per_worker:
                self._local.add(result.ref())
            elif result.dtype.is_integer:
                self._counts[result.ref()] = lambda: self._completed(op)
                self._reduced.add(result.ref())
            else:
                return [self._completed(op)]
        elif self._is_histogram(op):
            local = self._with_whole_counts(op)[0]
            return [self._sum(local) if local.dtype.is_floating else self._group.reduce(local)]
        elif op.type in _FIXED_SAMPLERS:
            self._keep_rows(op, [op.outputs[1]])
        elif candidates := _sliced_candidates(op):
            return [tf.ensure_shape(result, [candidates, *first.shape[1:]])]
        elif self._relates_rows(op):
            self._obstacles |= {tensor.ref(): op for tensor in op.outputs}
        elif op.type == "RaggedTensorToTensor" and len(_unknown_axes(result)) > 1:
            return self._keep_rows(op, [self._padded_like_all(result, op.inputs[2])])
        elif op.type in _ARITHMETIC and any(x.ref() in self._reduced for x in op.inputs):
            return self._keep_rows(op, self._with_whole_counts(op))
        else:
            invariants = _loop_invariants(op)
            self._keep_rows(op, [x for i, x in enumerate(op.outputs) if i not in invariants])
        return None

    def _keep_rows(self, op: tf.Operation, results: Sequence[tf.Tensor]) -> Sequence[tf.Tensor]:
        sources = [tensor for tensor in op.inputs if tensor.ref() in self._rows]
        known = next((tensor for tensor in sources if tensor.ref() in self._axes), None)
        for result in results:
            self._rows.add(result.ref())
            if all(tensor.ref() in self._positions for tensor in sources) and (
                result.dtype.is_integer
            ):
                self._positions.add(result.ref())
            if known is not None:
                axis = _axis_in_result(op, result, known, self._axes[known.ref()])
                self._axes |= {} if axis is None else {result.ref(): axis}
        return results

    def _follow_counts(self, op: tf.Operation) -> Any:
        are_reduced = all(x.ref() in self._reduced for x in op.inputs if x.ref() in self._counts)
        if any(_unknown_axes(tensor) or tensor.dtype == tf.variant for tensor in op.outputs):
            self._rows |= {tensor.ref() for tensor in op.outputs}
            if op.type == "Range" and not are_reduced:
                self._positions.add(op.outputs[0].ref())
                if op.outputs[0].dtype.is_floating:
                    self._obstacles[op.outputs[0].ref()] = op
            return None
        if any(tensor.dtype.is_floating for tensor in op.outputs):
            return self._with_whole_counts(op)
        for i, tensor in enumerate(op.outputs):
            if not self._is_other_axis(op, i):
                self._counts[tensor.ref()] = functools.partial(self._whole_count, op, i)
                if are_reduced or tensor.dtype == tf.bool:
                    self._reduced.add(tensor.ref())
        return None

    def _whole_count(self, op: tf.Operation, output: int) -> tf.Tensor:
        return self._with_whole_counts(op)[output]

    def _is_other_axis(self, op: tf.Operation, output: int) -> bool:
        """Whether it takes sizes from a shape that are the same on all workers."""
        source = op.inputs[0].op
        if source.type != "Shape" or op.inputs[0].ref() not in self._counts:
            return False
        rank, row_axis = source.inputs[0].shape.rank, self._row_axis(source.inputs[0])
        if op.type == "Unpack":
            return output != row_axis
        begin = tf.get_static_value(op.inputs[1]) if op.type == "StridedSlice" else None
        if begin is None or rank is None:
            return False
        axis = int(begin[0]) % rank
        return bool(axis != row_axis if op.get_attr("shrink_axis_mask") else axis > row_axis)

    def _whole_size(self, op: tf.Operation) -> tf.Tensor:
        """Of a Shape or a Size."""
        local, total = op.outputs[0], self._group.reduce(op.outputs[0])
        if op.type == "Size":
            return total
        return tf.where(tf.range(tf.size(local)) == self._row_axis(op.inputs[0]), total, local)

    def _padded_like_all(self, tensor: tf.Tensor, padding: tf.Tensor) -> tf.Tensor:
        """One process would pad ragged rows to the longest of the whole batch."""
        shape = tf.shape(tensor)
        missing = (self._group.reduce(shape, "Max") - shape)[1:]
        margins = tf.pad(missing[:, None], [[1, 0], [1, 0]])
        return tf.ensure_shape(tf.pad(tensor, margins, constant_values=padding), tensor.shape)

    def _completed(self, op: tf.Operation) -> tf.Tensor:
        """The result that a reduction over this worker's rows would have over the batch."""
        local, merge = op.outputs[0], _MERGES.get(op.type, "Add")
        if not local.dtype.is_floating and op.type != "Mean":
            return tf.cast(self._group.reduce(tf.cast(local, tf.int64), merge), local.dtype)
        wide = tf.cast(local, tf.float64 if local.dtype == tf.float64 else tf.float32)
        if op.type == "Mean":
            # Sums and count travel together. A worker's count may be 0, and its mean then NaN.
            count = tf.cast(tf.size(op.inputs[0]) // tf.maximum(tf.size(local), 1), wide.dtype)
            sums = tf.where(count > 0, tf.reshape(wide, [-1]) * count, 0)
            totals = self._sum(tf.concat([sums, [count]], 0))
            whole = tf.reshape(totals[:-1] / tf.stop_gradient(totals[-1]), tf.shape(local))
        elif merge == "Add":
            whole = self._sum(wide)
        else:
            # The workers that hold the extreme share its gradient.
            holds = wide == self._group.reduce(tf.stop_gradient(wide), merge)
            holders = self._group.reduce(tf.cast(holds, wide.dtype))
            whole = self._sum(tf.where(holds, wide, 0)) / holders
        whole = tf.cast(whole, local.dtype)
        whole.set_shape(local.shape)
        return whole

    def _sum(self, value: tf.Tensor) -> tf.Tensor:
        """An all-reduce whose gradient is another."""

        @tf.custom_gradient
        def summed(part: tf.Tensor) -> Any:
            return self._group.reduce(part), gradient

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            upstream = tf.convert_to_tensor(upstream)
            if self._reaches_rows(total):
                return self._group.reduce(upstream)
            # All workers have the same gradient here, each scaled by its share.
            return upstream / tf.cast(self.share, upstream.dtype)

        total = summed(value)
        return total

    def _reaches_rows(self, tensor: tf.Tensor) -> bool:
        pending, seen = [tensor], set()
        while pending:
            each = pending.pop()
            if each.ref() in self._rows:
                return True
            if each.ref() not in seen:
                seen.add(each.ref())
                pending += [result for op in each.consumers() for result in op.outputs]
        return False
