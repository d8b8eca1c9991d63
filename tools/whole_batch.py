"""Makes TensorFlow code that was written for a whole batch compute the same from each worker's rows.

While the code is traced, each sum, mean or extreme over the rows is completed by an all-reduce, and
so is each count of rows that enters the arithmetic. That covers batch norm, masks, sample weights
and losses of the user's own, without knowing any of them. A tensor's rows are taken to run along
its first axis of unknown size.
"""

import contextlib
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
# The input with the axis along which they move or combine elements. Without one it is the last.
_AXIS_INPUTS = {"Cumsum": 1, "Cumprod": 1, "ReverseV2": 1, "Roll": 2}
_ALONG_LAST_AXIS = {"Softmax", "LogSoftmax", "TopKV2"}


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


def _unknown_axes(tensor: tf.Tensor) -> list[int]:
    if tensor.shape.rank is None:
        return [0]
    return [axis for axis, size in enumerate(tensor.shape) if size is None]


def _names_row_axis(tensor: tf.Tensor, axes: tf.Tensor) -> bool:
    named = tf.get_static_value(axes)
    if named is None or not _unknown_axes(tensor):
        return False
    rank = tensor.shape.rank or 0
    return any(_unknown_axes(tensor)[0] in (axis, axis + rank) for axis in named.flat)


def _reduces_rows(op: tf.Operation) -> bool:
    if op.type not in _MERGES and op.type not in _OTHER_REDUCTIONS:
        return False
    is_all = bool(_unknown_axes(op.inputs[0])) and op.outputs[0].shape.rank == 0
    return is_all or _names_row_axis(op.inputs[0], op.inputs[1])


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


def _relates_rows(op: tf.Operation) -> bool:
    """Whether an op on rows gives a row something of another's, in a way that cannot be split."""
    if op.type.endswith("Shuffle") or _reduces_rows(op) or _reduces_rows_within(op):
        return True
    first = op.inputs[0]
    # With a second axis of unknown size, such as time, the rows might run along either.
    if first.shape.rank is None or len(_unknown_axes(first)) != 1:
        return False
    if op.type in _PAIRINGS:
        have_rows = all(len(_unknown_axes(tensor)) == 1 for tensor in op.inputs)
        return have_rows and len(_unknown_axes(op.outputs[0])) > 1
    if not first.dtype.is_floating:
        return False
    if op.type in _AXIS_INPUTS:
        return _names_row_axis(first, op.inputs[_AXIS_INPUTS[op.type]])
    if op.type == "StridedSlice" and first.shape[0] is None:
        strides = tf.get_static_value(op.inputs[3])
        masks = {kind: op.get_attr(f"{kind}_mask") & 1 for kind in ("begin", "end", "ellipsis")}
        is_whole = masks["begin"] and masks["end"] and strides is not None and strides[0] == 1
        return not (is_whole or masks["ellipsis"] or op.get_attr("new_axis_mask") & 1)
    return op.type in _ALONG_LAST_AXIS and first.shape[-1] is None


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
        # Integers that count rows stay local, because shapes are made of them. Each has a function
        # for its value in the whole batch.
        self._counts: dict[Any, Callable[[], tf.Tensor]] = {}
        # What is computed from statistics that stay per worker, and the variables that get it.
        self._local: set[Any] = set()
        self._local_variables: list[tuple[tf.Tensor, tf.DType]] = []
        # For each tensor that no all-reduce can complete, the op that is to blame.
        self._obstacles: dict[Any, tf.Operation] = {}
        self._obstacles_written: list[tf.Operation] = []
        rows = tf.shape(inputs[0])[0]
        self._share = rows / group.reduce(rows)

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        op_callbacks.add_op_callback(self._on_op)
        try:
            yield
        finally:
            op_callbacks.remove_op_callback(self._on_op)
        for handle, dtype in self._local_variables:
            value = tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)
            mean = self._group.reduce(value * tf.cast(self._share, dtype))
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

    def gradients(self, loss: tf.Tensor, variables: Sequence[tf.Variable]) -> list[Any]:
        """Each worker has the whole loss, so each follows its share of it back to the variables."""
        parts = tf.gradients(loss, variables, tf.cast(self._share, loss.dtype))
        # Dense, because Keras's optimizers would square the parts of a repeated index one by one.
        return [
            None if part is None else self._group.reduce(tf.convert_to_tensor(part))
            for part in parts
        ]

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

    def _follow_rows(self, op: tf.Operation) -> Any:
        if not op.outputs:
            return None
        first, result = op.inputs[0], op.outputs[0]
        is_contraction = op.type in _CONTRACTIONS and not _unknown_axes(result)
        if op.type in ("Shape", "Size") and not _unknown_axes(first):
            return None
        if op.type == "Shape":
            self._counts[result.ref()] = lambda: self._whole_shape(first, result)
        elif op.type == "Size":
            self._counts[result.ref()] = lambda: self._group.reduce(result)
        elif is_contraction or (op.type in _MERGES and _reduces_rows(op)):
            if self._is_per_worker:
                self._local.add(result.ref())
            elif result.dtype.is_floating:
                return [self._completed(op)]
            else:
                self._counts[result.ref()] = lambda: self._completed(op)
        elif _relates_rows(op):
            self._obstacles |= {tensor.ref(): op for tensor in op.outputs}
        elif op.type == "RaggedTensorToTensor" and len(_unknown_axes(result)) > 1:
            padded = self._padded_like_all(result, op.inputs[2])
            self._rows.add(padded.ref())
            return [padded]
        else:
            invariants = _loop_invariants(op)
            self._rows |= {each.ref() for i, each in enumerate(op.outputs) if i not in invariants}
        return None

    def _follow_counts(self, op: tf.Operation) -> Any:
        if any(_unknown_axes(tensor) or tensor.dtype == tf.variant for tensor in op.outputs):
            self._rows |= {tensor.ref() for tensor in op.outputs}
            return None

        def whole() -> Any:
            counts = self._counts
            return _repeated(op, [counts.get(x.ref(), lambda x=x: x)() for x in op.inputs])

        if any(tensor.dtype.is_floating for tensor in op.outputs):
            return whole()
        for i, tensor in enumerate(op.outputs):
            if not self._is_other_axis(op, i):
                self._counts[tensor.ref()] = lambda i=i: whole()[i]  # type: ignore[misc]
        return None

    @staticmethod
    def _is_other_axis(op: tf.Operation, output: int) -> bool:
        """Whether it takes sizes from a shape that are the same on all workers."""
        source = op.inputs[0].op
        if source.type != "Shape" or source.inputs[0].shape.rank is None:
            return False
        rank, row_axis = source.inputs[0].shape.rank, _unknown_axes(source.inputs[0])[0]
        if op.type == "Unpack":
            return output != row_axis
        begin = tf.get_static_value(op.inputs[1]) if op.type == "StridedSlice" else None
        if begin is None:
            return False
        axis = int(begin[0]) % rank
        return bool(axis != row_axis if op.get_attr("shrink_axis_mask") else axis > row_axis)

    def _whole_shape(self, tensor: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
        is_row_axis = tf.range(tf.size(shape)) == _unknown_axes(tensor)[0]
        return tf.where(is_row_axis, self._group.reduce(shape), shape)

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
            return upstream / tf.cast(self._share, upstream.dtype)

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
