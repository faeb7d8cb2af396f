"""Drives the network's kernels. Every shape and index that reaches them is checked here."""

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_RawCalloc, PyMem_RawFree
from libc.stdint cimport INT32_MAX

from .buffers cimport address
from .dispatch cimport active_kernels

cdef dict ACTIVATIONS = {
    "identity": FM_IDENTITY, "logistic": FM_LOGISTIC, "tanh": FM_TANH, "relu": FM_RELU,
    "step": FM_STEP, "sign": FM_SIGN,
}
cdef dict NORMALIZATIONS = {None: FM_PLAIN, "batch": FM_BATCH_NORM, "layer": FM_LAYER_NORM}
cdef dict HEADS = {
    "softmax": FM_SOFTMAX, "sigmoid": FM_SIGMOID, "squared": FM_SQUARED, "poisson": FM_POISSON,
    "crf": FM_CRF,
}
cdef dict RULES = {
    "gradient": FM_GRADIENT, "sgd": FM_SGD, "momentum": FM_MOMENTUM, "nesterov": FM_NESTEROV,
    "adagrad": FM_ADAGRAD, "adam": FM_ADAM, "row_adagrad": FM_ROW_ADAGRAD,
}
# Checking this many ids takes long enough to let other threads run.
cdef size_t MANY_IDS = 1 << 16
cdef object FLOAT = np.dtype(np.float32), INT32 = np.dtype(np.int32), INT64 = np.dtype(np.int64)
cdef object BOOL = np.dtype(bool), UINT16 = np.dtype(np.uint16), UINT32 = np.dtype(np.uint32)


cdef void *zeroed(size_t count, size_t size) except NULL:
    cdef void *memory = PyMem_Calloc(count + 1, size)
    if not memory:
        raise MemoryError
    return memory


cdef size_t id_bound(const int32_t *ids, size_t n) noexcept nogil:
    """Return one more than the largest id. A negative one gives more than any table has."""
    cdef uint32_t largest = 0
    cdef size_t p
    for p in range(n):
        largest = max(largest, <uint32_t>ids[p])
    return <size_t>largest + 1 if n else 0


cdef class Examples:
    """Inputs, with targets and weights if there are any. Nothing is copied, and threads share it.

    `entries` has a (starts, ids, values) for each lookup, as csrc/network/batches.h describes.
    `targets` is int32 labels, or a float32 matrix. For a CRF, `follows` says which examples
    continue the chain of the one before.
    """

    cdef readonly size_t n_rows
    cdef readonly object dense, entries, targets, weights, follows
    cdef fm_examples view
    cdef readonly tuple extents  # for each lookup: slots, rows of the table needed, longest example
    cdef size_t n_labels

    def __cinit__(
        self, size_t n_rows, dense=None, entries=(), targets=None, weights=None, follows=None
    ):
        if not n_rows:
            raise ValueError("there are no examples")
        self.n_rows, self.dense, self.entries = n_rows, dense, tuple(map(tuple, entries))
        self.targets, self.weights, self.follows = targets, weights, follows
        if follows is not None:
            self.view.follows = <uint8_t *>address(follows, BOOL, (n_rows,))
        if dense is not None:
            self.view.dense = <float *>address(dense, FLOAT, (n_rows, dense.shape[1]))
        if weights is not None:
            self.view.weights = <float *>address(weights, FLOAT, (n_rows,))
        if targets is not None and targets.ndim == 1:
            self.view.labels = <int32_t *>address(targets, INT32, (n_rows,))
            self.n_labels = id_bound(self.view.labels, n_rows)
        elif targets is not None:
            self.view.targets = <float *>address(targets, FLOAT, (n_rows, targets.shape[1]))
        cdef fm_entries *views = <fm_entries *>zeroed(len(self.entries), sizeof(fm_entries))
        cdef size_t k
        self.view.entries, self.extents = views, ()
        for k, (starts, ids, values) in enumerate(self.entries):
            self.extents += (self.check(views + k, starts, ids, values),)

    def __dealloc__(self):
        PyMem_Free(<void *>self.view.entries)

    cdef tuple check(self, fm_entries *view, starts, ids, values):
        cdef size_t size = len(ids), bags = size if starts is None else max(len(starts) - 1, 0)
        cdef size_t slots = bags // self.n_rows, longest = slots, i, bound
        cdef bint broken = not slots or bags % self.n_rows
        view.ids = <int32_t *>address(ids, INT32, (size,))
        if values is not None:
            view.values = <float *>address(values, FLOAT, (size,))
        if starts is not None and not broken:
            view.starts = <int64_t *>address(starts, INT64, (bags + 1,))
            broken = view.starts[0] < 0 or <uint64_t>view.starts[bags] > size
            for i in range(bags):
                broken |= view.starts[i] > view.starts[i + 1]
            for i in range(0 if broken else self.n_rows):
                bound = view.starts[(i + 1) * slots] - view.starts[i * slots]
                longest = max(longest, bound)
        if broken:
            raise ValueError("the entries do not fit the examples")
        if size < MANY_IDS:
            return slots, id_bound(view.ids, size), longest
        with nogil:
            bound = id_bound(view.ids, size)
        return slots, bound, longest


cdef class Runner:
    """One thread's view of a network: shared parameters and state, and buffers of its own.

    It predicts, and with a `rule` it also trains, keeping the rule's state in `state`. With
    `copies`, as network/_copies.py makes them, it trains those in place of what they copy.
    """

    cdef fm_network net
    cdef const fm_kernels *kernels
    cdef Examples examples
    cdef dict parameters, state, own
    cdef fm_copies copies
    cdef list kept  # the other arrays that `copies` points to
    cdef object design
    cdef int rule
    cdef int64_t *steps
    cdef char *block
    cdef bint busy

    def __cinit__(
        self, design, parameters, Examples examples not None, size_t batch, rule=None, state=None,
        copies=None
    ):
        cdef size_t k
        self.design, self.kernels = design, active_kernels()
        # Copies of the dicts keep the arrays alive.
        self.parameters, self.state = dict(parameters), dict(state or {})
        self.own, self.kept = dict(copies.arrays) if copies else {}, []
        self.rule = -1 if rule is None else RULES[rule]
        if rule is not None:
            self.steps = <int64_t *>address(self.state["steps"], INT64, (1,), True)
        self.net.max_rows, self.net.head = batch, HEADS[design.head]
        self.net.n_layers, self.net.n_lookups = len(design.layers) + 1, len(design.lookups)
        if not batch or self.net.n_layers < 2:
            raise ValueError("a network needs a layer, and a batch a row")
        self.net.layers = <fm_layer *>zeroed(self.net.n_layers, sizeof(fm_layer))
        self.net.lookups = <fm_lookup *>zeroed(2 * self.net.n_lookups, sizeof(fm_lookup))
        self.net.layers.width = design.n_inputs
        self.net.layers.dropout = design.input_dropout if design.n_inputs else 0
        for k in range(1, self.net.n_layers):
            self.bind_layer(self.net.layers + k, design.layers[k - 1], k - 1)
        for k in range(self.net.n_lookups):
            self.bind_lookup(self.net.lookups + k, design.lookups[k])
        cdef fm_layer *last = self.net.layers + self.net.n_layers - 1
        if (weights := design.positive_weights) is not None:
            self.net.positive_weights = <float *>address(weights, FLOAT, (last.width,))
        if self.net.head == FM_CRF:
            self.bind(&self.net.transitions, "transitions", (last.width, last.width))
        if rule is not None and design.sampling is not None:
            self.bind_sampling(last, design.sampling)
        if copies:
            self.bind_copies(copies)
        self.use(examples)

    def __dealloc__(self):
        PyMem_Free(self.net.layers)
        PyMem_Free(self.net.lookups)
        PyMem_Free(self.copies.each)
        PyMem_RawFree(self.block)

    cdef float *floats(self, dict arrays, name, tuple shape, bint to_write) except? NULL:
        return <float *>address(arrays[name], FLOAT, shape, to_write)

    cdef int bind(self, fm_tensor *tensor, name, tuple shape, bint is_table=False) except -1:
        if not is_table:  # a table is copied in part, into a lookup of its own
            tensor.is_own = name in self.own
        cdef dict parameters = self.own if tensor.is_own else self.parameters
        cdef dict state = self.own if tensor.is_own else self.state
        tensor.rate = self.design.rate(name) if self.rule >= 0 else 0
        cdef bint learns = tensor.rate != 0
        tensor.values = self.floats(parameters, name, shape, learns)
        if learns:
            tensor.decay = self.design.decay(name)
            if is_table and self.rule == FM_ROW_ADAGRAD:
                shape = shape[:1]
            if self.rule != FM_SGD:
                tensor.first = self.floats(state, f"{name}.first", shape, True)
            if self.rule == FM_ADAM:
                tensor.second = self.floats(state, f"{name}.second", shape, True)
        return 0

    cdef int bind_layer(self, fm_layer *layer, spec, size_t number) except -1:
        cdef size_t inputs = (layer - 1).width
        cdef tuple shape = (spec.width,)
        layer.width, layer.slope, layer.dropout = spec.width, spec.slope, spec.dropout
        layer.activation, layer.residual = ACTIVATIONS[spec.activation], spec.residual
        layer.normalization = NORMALIZATIONS[spec.normalization]
        if not 0 < layer.width <= INT32_MAX:
            raise ValueError(f"layer {number} has {layer.width} units")
        if layer.residual and (not number or inputs != layer.width):
            raise ValueError(f"layer {number} cannot be skipped")
        if inputs:
            self.bind(&layer.weights, f"weights{number}", (inputs, layer.width))
        if spec.bias:
            self.bind(&layer.bias, f"bias{number}", shape)
        if layer.normalization:
            self.bind(&layer.gain, f"gain{number}", shape)
        if layer.normalization == FM_BATCH_NORM:
            layer.mean = self.floats(self.parameters, f"mean{number}", shape, self.rule >= 0)
            layer.variance = self.floats(
                self.parameters, f"variance{number}", shape, self.rule >= 0
            )
        return 0

    cdef int bind_lookup(self, fm_lookup *lookup, spec) except -1:
        cdef dict parameters = self.own if lookup.table.is_own else self.parameters
        cdef dict state = self.own if lookup.table.is_own else self.state
        lookup.n_rows, lookup.width = len(parameters[spec.name]), spec.width
        lookup.slots, lookup.offset, lookup.dropout = spec.slots, spec.offset, spec.dropout
        lookup.layer = spec.layer + 1
        end = spec.offset + spec.slots * spec.width
        if not 0 < lookup.layer < self.net.n_layers or not (
            spec.offset < end <= self.net.layers[lookup.layer].width and lookup.n_rows <= INT32_MAX
        ):
            raise ValueError(f"{spec.name} does not fit its layer")
        if spec.bits != 32:
            return self.bind_codes(lookup, spec)
        self.bind(&lookup.table, spec.name, (lookup.n_rows, lookup.width), True)
        if lookup.table.rate != 0 and self.rule != FM_GRADIENT:
            lookup.last_step = <int64_t *>address(
                state[f"{spec.name}.last_step"], INT64, (lookup.n_rows,), True
            )
        return 0

    cdef int bind_codes(self, fm_lookup *lookup, spec) except -1:
        if spec.bits not in (4, 8) or self.rule >= 0:
            raise ValueError("a quantised table has 4 or 8 bits a weight, and only predicts")
        lookup.bits = spec.bits
        shape = (lookup.n_rows, FM_SCALE_BYTES + (lookup.width * lookup.bits + 7) // 8)
        lookup.codes = <uint8_t *>address(self.parameters[spec.name], np.uint8, shape)
        return 0

    cdef int bind_sampling(self, fm_layer *last, sampling) except -1:
        cdef bint plain = not (last.normalization or last.residual or last.dropout)
        plain &= all(table.layer + 2 < self.net.n_layers for table in self.design.lookups)
        if not (plain and last.bias.values and self.net.head in (FM_SOFTMAX, FM_SIGMOID)):
            raise ValueError("only a plain dense layer of classes can be sampled")
        self.net.candidates.chance = min(max(sampling.chance, 0), 1)
        self.net.candidates.corrections = <float *>address(
            sampling.corrections, FLOAT, (last.width,)
        )
        return 0

    cdef int bind_copies(self, copies) except -1:
        cdef dict lookups = {}
        cdef tuple merged = tuple(copies.merged)
        cdef fm_copy *copy
        if self.rule in (-1, FM_GRADIENT):
            raise ValueError("only a rule that takes steps can train copies")
        self.copies.steps = self.copies.last_step = copies.first_step
        self.copies.each = <fm_copy *>zeroed(len(merged), sizeof(fm_copy))
        for shared, own, plan, patience, longest_absence in merged:
            copy = self.copies.each + self.copies.count
            self.bind_copy(copy, shared, own, plan.rows)
            copy.patience, copy.longest_absence = patience, longest_absence
            if (source := plan.lookup) is not None:
                if source not in lookups:
                    lookups[source] = self.bind_own_lookup(source, plan.places)
                copy.lookup = self.net.lookups + <size_t>lookups[source]
                if copy.lookup.n_rows != copy.copied.count:
                    raise ValueError(f"the copies do not fit {plan.name}")
            self.copies.count += 1
        return 0

    cdef int bind_copy(self, fm_copy *copy, shared, own, rows) except -1:
        cdef size_t count = len(rows), width = shared.shape[1]
        if not (0 < count <= INT32_MAX and width and rows.max() < len(shared)):
            raise ValueError("the copied rows are not among the shared ones")
        copy.copied.count, copy.copied.width = count, width
        copy.copied.shared = <float *>address(shared, FLOAT, (len(shared), width), True)
        copy.copied.rows = <uint32_t *>address(rows, UINT32, (count,))
        copy.copied.own = <float *>address(own, FLOAT, (2, count, width), True)
        copy.copied.base = copy.copied.own + count * width
        tallies = np.zeros((2, count), UINT32)
        copy.uses = <uint32_t *>address(tallies, UINT32, (2, count), True)
        copy.due = copy.uses + count
        self.kept += [shared, own, rows, tallies]
        return 0

    cdef Py_ssize_t bind_own_lookup(self, size_t source, places) except -1:
        """Add a lookup for the copied rows of another, and return its number."""
        cdef size_t number = self.net.n_lookups + self.net.n_own_lookups
        cdef fm_lookup *lookup = self.net.lookups + number
        if source >= self.net.n_lookups or self.net.lookups[source].table.rate == 0:
            raise ValueError("only a table that learns can be copied")
        lookup.table.is_own = True
        self.bind_lookup(lookup, self.design.lookups[source])
        lookup.source, lookup.dropout = source, 0  # entries are dropped before they are moved
        lookup.places = <uint16_t *>address(places, UINT16, (self.net.lookups[source].n_rows,))
        if places.max() > lookup.n_rows:
            raise ValueError("the places are not among the copied rows")
        self.kept.append(places)
        self.net.n_own_lookups += 1
        return number

    cpdef use(self, Examples examples):
        """Turn to other examples. The buffers are kept if they are large enough."""
        cdef fm_lookup *lookup
        cdef size_t k
        cdef bint grown = not self.block
        if examples is self.examples:
            return
        if self.busy:
            raise RuntimeError("a runner serves one thread at a time")
        self.examples = None  # until they have passed
        self.check_fit(examples)
        for k in range(self.net.n_lookups):
            lookup, longest = self.net.lookups + k, examples.extents[k][2]
            most = min(longest * self.net.max_rows, len(examples.entries[k][1]))
            if most > INT32_MAX:
                raise ValueError(f"a batch could hold {most:,} non-zeros; lower batch_size")
            if most > lookup.max_entries:
                PyMem_RawFree(self.block)
                lookup.max_entries, self.block, grown = most, NULL, True
        if grown:
            self.allocate()
        self.examples = examples

    cdef int check_fit(self, Examples examples) except -1:
        cdef size_t k, inputs = self.net.layers.width
        cdef size_t outputs = self.net.layers[self.net.n_layers - 1].width
        if examples is None or <size_t>len(examples.entries) != self.net.n_lookups:
            raise ValueError("the examples do not fit the network")
        if inputs and (examples.dense is None or examples.dense.shape[1] != inputs):
            raise ValueError("the dense input does not fit the network")
        for k, (slots, needed, _) in enumerate(examples.extents):
            if slots != self.net.lookups[k].slots or needed > self.net.lookups[k].n_rows:
                raise ValueError(f"the entries do not fit {self.design.lookups[k].name}")
        if examples.targets is None:
            fits = self.rule < 0
        elif self.net.head == FM_CRF or (self.net.head == FM_SOFTMAX and examples.view.labels):
            fits = examples.targets.ndim == 1 and examples.n_labels <= outputs
            fits &= self.net.head == FM_SOFTMAX or examples.weights is None
        else:
            fits = examples.targets.shape[1:] == (outputs,)
        if not fits:
            raise ValueError("the targets do not fit the network")
        return 0

    cdef int allocate(self) except -1:
        cdef fm_lookup *own = self.net.lookups + self.net.n_lookups
        cdef size_t k
        for k in range(self.net.n_own_lookups):
            own[k].max_entries = self.net.lookups[own[k].source].max_entries
        cdef size_t size = fm_place_buffers(&self.net, self.rule >= 0, NULL)
        batch = self.net.max_rows
        if batch > INT32_MAX // self.net.widest:
            raise ValueError(f"a batch of {batch:,} rows is too large for layers this wide")
        self.block = <char *>PyMem_RawCalloc(size, 1)
        if not self.block:
            raise MemoryError(f"no memory for a batch of {batch:,} rows ({size / 1e9:.1f} GB)")
        fm_place_buffers(&self.net, self.rule >= 0, self.block)
        return 0

    cdef const int64_t *claim(self, const int64_t[::1] order) except NULL:
        """Check that `order` lists examples, and take the buffers until `busy` is cleared."""
        cdef size_t i, k, n = order.shape[0], size = 0
        cdef const int64_t *starts
        cdef fm_lookup *lookup
        cdef bint outside = not n or self.examples is None
        for i in range(0 if outside else n):
            outside |= <uint64_t>order[i] >= self.examples.n_rows
        if outside:
            raise ValueError("the rows to use are not among the examples")
        # An example that is listed twice could make a batch longer than the whole.
        for k in range(self.net.n_lookups):
            lookup, starts = self.net.lookups + k, self.examples.view.entries[k].starts
            for i in range(n):
                if not i % self.net.max_rows:
                    size = 0
                size += lookup.slots if not starts else <size_t>(
                    starts[(order[i] + 1) * lookup.slots] - starts[order[i] * lookup.slots]
                )
                if size > lookup.max_entries:
                    raise ValueError("a batch repeats examples")
        if self.busy:
            raise RuntimeError("a runner serves one thread at a time")
        self.busy = True
        return &order[0]

    def train(
        self, const int64_t[::1] order not None, *, float rate=0, float rate_change=0,
        float decay=0, float beta1=0, float beta2=0, float epsilon=0, float row_scale=1,
        bint mean=True, uint64_t seed=0
    ):
        """Take a step for each batch of the listed rows; see fm_train_rows."""
        cdef fm_training training
        cdef fm_losses total
        if self.rule < 0:
            raise ValueError("this runner only predicts")
        training.update.rule, training.update.rate, training.update.decay = self.rule, rate, decay
        training.update.beta1, training.update.beta2 = beta1, beta2
        training.update.epsilon, training.rate_change = epsilon, rate_change
        training.row_scale, training.mean = row_scale, mean
        training.seed, training.steps = seed, self.steps
        training.copies = &self.copies if self.copies.count else NULL
        cdef const int64_t *rows = self.claim(order)
        with nogil:
            total = fm_train_rows(
                self.kernels, &self.net, &self.examples.view, rows, order.shape[0], &training
            )
        self.busy = False
        return total.loss, total.penalty

    def merge(self, double start=0):
        """Merge all of the copies; see fm_merge_all."""
        if not 0 <= start < 1:
            raise ValueError("start must be a fraction")
        if self.busy:
            raise RuntimeError("a runner serves one thread at a time")
        self.busy = True
        with nogil:
            fm_merge_all(self.kernels, &self.copies, start)
        self.busy = False

    @property
    def own_steps(self):
        """The steps that the copies have seen, with those before they were made."""
        return self.copies.steps

    def score(self, const int64_t[::1] order not None, scores=None):
        """Write the listed rows' scores, and return their weighted sum of losses."""
        cdef float *out = NULL
        cdef double loss
        if scores is not None:
            shape = (order.shape[0], self.net.layers[self.net.n_layers - 1].width)
            out = <float *>address(scores, FLOAT, shape, True)
        cdef const int64_t *rows = self.claim(order)
        with nogil:
            loss = fm_score_rows(
                self.kernels, &self.net, &self.examples.view, rows, order.shape[0], out
            )
        self.busy = False
        return loss

    def candidates(self):
        """Return the outputs that the last batch was scored on, if they are sampled."""
        return [self.net.candidates.chosen[k] for k in range(self.net.candidates.count)]

    def masks(self):
        """Return the last batch's dropout masks, by "input", layer number and table name."""
        cdef size_t k
        cdef fm_layer *layer
        cdef fm_lookup *lookup
        masks = {}
        for k in range(self.net.n_layers):
            layer = self.net.layers + k
            if layer.mask:
                padded = copy_floats(layer.mask, self.net.max_rows * layer.stride)
                masks[k - 1 if k else "input"] = padded.reshape(-1, layer.stride)[:, :layer.width]
        for k in range(self.net.n_lookups):
            lookup = self.net.lookups + k
            if lookup.mask:
                masks[self.design.lookups[k].name] = copy_floats(lookup.mask, lookup.max_entries)
        return masks


cdef copy_floats(const float *values, size_t n):
    return np.frombuffer((<const char *>values)[:n * sizeof(float)], FLOAT)


def decode_spans(float[:, ::1] scores not None, const int64_t[::1] lengths not None):
    """Return the best valid states of sentences that lie end to end. Overwrites `scores`."""
    cdef size_t n = scores.shape[0], n_types = scores.shape[1] // 4, at = 0, k
    cdef int32_t[::1] states = np.zeros(n, INT32)
    if scores.shape[1] % 4 != 1:
        raise ValueError("the scores do not fit the states")
    with nogil:
        for k in range(<size_t>lengths.shape[0]):
            if <uint64_t>lengths[k] > n - at:
                raise ValueError("the sentences do not fit the scores")
            if lengths[k]:
                fm_decode_spans(&states[at], &scores[at, 0], lengths[k], n_types)
            at += lengths[k]
    return np.asarray(states)


def best_path(scores, transitions, follows):
    """Return the best states, as csrc/kernels/network/chain.h says. Overwrites `scores`."""
    cdef size_t n, width
    n, width = scores.shape
    cdef float *totals = <float *>address(scores, FLOAT, (n, width), True)
    cdef const float *between = <float *>address(transitions, FLOAT, (width, width))
    cdef const uint8_t *links = <uint8_t *>address(follows, BOOL, (n,))
    cdef const kernel_table *kernels = <const kernel_table *>active_kernels()
    cdef int32_t[::1] states = np.zeros(n, INT32)
    if n and width:
        with nogil:
            kernels.chain.best_path(&states[0], totals, width, between, links, n)
    return np.asarray(states)


def posterior(scores, transitions, follows):
    """Return the factors, emissions, forward and backward rows of csrc/kernels/network/chain.h."""
    cdef size_t n, width
    n, width = scores.shape
    if not (n and width):
        raise ValueError("there are no scores")
    cdef const float *given = <float *>address(scores, FLOAT, (n, width))
    cdef const float *between = <float *>address(transitions, FLOAT, (width, width))
    cdef const uint8_t *links = <uint8_t *>address(follows, BOOL, (n,))
    cdef const kernel_table *kernels = <const kernel_table *>active_kernels()
    cdef size_t stride = (width + FM_LINE_FLOATS - 1) // FM_LINE_FLOATS * FM_LINE_FLOATS
    cdef float[:, ::1] factors = np.zeros((2 * width, stride), FLOAT)
    cdef float[:, :, ::1] rows = np.zeros((3, n, stride), FLOAT)
    cdef fm_chain chain = fm_chain(
        width, stride, &factors[0, 0], &rows[0, 0, 0], &rows[1, 0, 0], &rows[2, 0, 0]
    )
    with nogil:
        kernels.chain.posterior(&chain, given, width, between, links, n)
    return np.asarray(factors)[:width, :width], *np.asarray(rows)[:, :, :width]
