"""Carry out `numahac cluster`: check what can be checked, read, cluster, write and report."""

import argparse
import contextlib
import re
import sys
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

import numahac
from numahac.arguments import choose
from numahac.arrays import Doubles, Longs
from numahac.cli import outputs
from numahac.cli.reading import formats
from numahac.cli.reading.dataset import Dataset, Note, Request, counted, quoted
from numahac.extras import needs_extra
from numahac.linkages import GEOMETRIC, RULES
from numahac.metrics.choice import look_up
from numahac.metrics.table import PRECOMPUTED
from numahac.runtime.machine import this_machine
from numahac.runtime.topology import Topology, check_usable
from numahac.sizes import parse_size

_MOST_SHOWN = 8
_CONNECT_SECONDS = 5


def cluster_file(options: argparse.Namespace) -> None:
    method, metric = _choose_linkage(options)
    resources = _check_resources(options)
    has_cut = options.clusters is not None or options.height is not None
    wanted = outputs.check_outputs(options, has_cut)
    with _connect(options.scheduler) as client:
        data = _read(options, metric)
        outputs.check_names(wanted, data.names)
        if options.clusters and options.clusters > len(data.names):
            points = counted(len(data.names), "point")
            raise ValueError(f"--clusters {options.clusters} is more than the {points}")

        metric = PRECOMPUTED.name if data.features is None else (metric or "euclidean")
        started = time.perf_counter()
        try:
            result = numahac.run(data.values, method, metric, client=client, **resources)
        except (ValueError, TypeError) as fault:
            raise ValueError(_in_file_terms(str(fault), data)) from None
    Z, notes = result.Z, _describe_cluster(result.plan) if client else []
    if data.features is None and RULES[method] in GEOMETRIC:
        notes.append(
            Note("caution", f"{method} assumes Euclidean distances; --method average does not")
        )
    cut = {"n_clusters": options.clusters, "height": options.height}
    labels = numahac.cut(Z, **cut) if has_cut else None
    notes += _describe_tree(Z, labels, bool(wanted))
    _say(f"Clustered in {time.perf_counter() - started:.2f} s: {method} linkage, {metric}", notes)
    outputs.write_outputs(wanted, outputs.Outcome(Z, data.names, labels, cut))


def _choose_linkage(options: argparse.Namespace) -> tuple[str, str | None]:
    """Return the method, and the metric's proper name if the user gave one."""
    metric = look_up(options.metric, None)
    if options.distances and options.metric and metric is not PRECOMPUTED:
        raise ValueError("--distances leaves nothing for --metric to measure; give one of them")
    is_euclidean = metric.rooted or metric is PRECOMPUTED
    method = choose(options.method or ("ward" if is_euclidean else "average"), RULES, "--method")
    if RULES[method] in GEOMETRIC and not is_euclidean:
        raise ValueError(f"--method {method} needs --metric euclidean; try --method average")
    return method, PRECOMPUTED.name if options.distances else options.metric and metric.name


def _check_resources(options: argparse.Namespace) -> dict[str, Any]:
    limit = options.memory_limit
    resources = {
        "engine": options.engine,
        "topology": options.topology and Topology.from_json(options.topology.read_bytes()),
        "workers": options.workers,
        "memory_limit": None if limit is None else parse_size(limit, "--memory-limit"),
    }
    if resources["topology"]:
        check_usable(resources["topology"], this_machine())
    return {name: value for name, value in resources.items() if value is not None}


def _connect(scheduler: str | None) -> contextlib.AbstractContextManager[Any]:
    if scheduler is None:
        return contextlib.nullcontext()
    with needs_extra("dask"):
        from distributed import Client
    return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)


def _read(options: argparse.Namespace, metric: str | None) -> Dataset:
    request = Request(**{field: getattr(options, field) for field in Request._fields})
    distances = None if metric is None else metric == PRECOMPUTED.name
    data = formats.read(options.file, request._replace(distances=distances))
    source, rows = formats.describe(options.file), len(data.names)
    if data.features is None:
        if options.standardize:
            raise ValueError(f"{source} holds distances, so --standardize has no features to scale")
        _say(f"Read {source}: distances between {counted(rows, 'point')}", data.notes)
        return data
    shape = f"{counted(rows, 'row')} x {counted(len(data.features), 'column')}"
    notes = list(data.notes)
    if options.transpose:
        notes.append(Note("transposed", "the columns are the points, and the rows their features"))
        data = data._replace(values=data.values.T, names=data.features, features=data.names)
    if options.standardize:
        notes.append(Note("scaled", "each feature to mean 0 and variance 1"))
        data = data._replace(values=_standardized(data.values))
    _say(f"Read {source}: {shape}", notes)
    return data


def _standardized(values: Any) -> Doubles:
    """Return z-scores, and zeros for a feature that never varies."""
    if not isinstance(values, np.ndarray):
        raise ValueError("--standardize would make the sparse matrix dense; try --metric cosine")
    if not np.isfinite(values).all():
        return values  # for the library to name the cell
    scores = values.astype(np.float64, order="C")
    low, high = scores.min(axis=0), scores.max(axis=0)
    peaks = np.maximum(-low, high)
    np.ldexp(scores, -np.frexp(peaks)[1], out=scores)  # exact, and keeps the squares in range
    scores -= scores.mean(axis=0)
    scores /= np.where(low < high, scores.std(axis=0), np.inf)
    return scores


def _in_file_terms(message: str, data: Dataset) -> str:
    """Replace the library's indexes, which count from 0, by names, and its arguments by flags."""
    names, features = data.names, data.features or data.names

    def name(match: re.Match[str]) -> str:
        if match["column"]:
            return f"column {quoted(features[int(match['column'])])}"
        if match["i"]:
            return f"({quoted(names[int(match['i'])])}, {quoted(features[int(match['j'])])})"
        return re.sub(r"\d+", lambda row: quoted(names[int(row[0])]), match[0])

    places = r"\brows? \d+( and \d+)?|\bcolumn (?P<column>\d+)|\by\[(?P<i>\d+), (?P<j>\d+)\]"
    return re.sub(places, name, message.replace("memory_limit", "--memory-limit"))


def _describe_cluster(plan: numahac.Plan) -> list[Note]:
    workers = counted(len(plan.dask_workers), "Dask worker")
    return [Note("ran", f"on {workers}" if plan.dask_workers else f"here: {plan.why_processes}")]


def _describe_tree(Z: Doubles, labels: Longs | None, has_outputs: bool) -> list[Note]:
    if labels is not None:
        sizes = np.sort(np.bincount(labels))[::-1]
        shown = ", ".join(map(str, sizes[:_MOST_SHOWN])) + ", ..." * (len(sizes) > _MOST_SHOWN)
        return [Note("clusters", f"{len(sizes):,}, of sizes {shown}")]
    heights = ", ".join(f"{height:.4g}" for height in Z[::-1, 2][:_MOST_SHOWN])
    notes = [Note("heights", f"{heights or 'none'} (the last merges, from the root down)")]
    if not has_outputs:
        notes.append(
            Note("next", "--clusters K or --height H gives labels, --plot OUT.png a picture")
        )
    return notes


def _say(heading: str, notes: Iterable[Note]) -> None:
    print(heading, *(f"  {topic:<11}{text}" for topic, text in notes), sep="\n", file=sys.stderr)
