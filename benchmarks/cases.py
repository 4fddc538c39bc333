"""The cases that numahac is held to, each with the ratio to its peer that it must reach."""

from typing import NamedTuple


class Case(NamedTuple):
    group: str
    data: str
    method: str
    metric: str
    peer: str  # a name in `peers.PEERS`; "alone": numahac with workers=1; "our_ward"; or none
    target: float
    two_regions: str = ""  # a handshake, with which the matrix engine is to run on two regions
    memory_limit: str | None = None
    workers: int | None = None

    @property
    def name(self) -> str:
        metric = [] if self.metric == "euclidean" else [self.metric]
        team = "on a team" if self.workers else self.two_regions
        return " ".join([self.group, self.method, *metric, self.data, team]).strip()


CASES = [
    Case("A", "letter", "ward", "euclidean", "vector", 12),
    Case("A", "genes_bladder", "ward", "euclidean", "vector", 25),
    Case("A", "kdd04_bio:50000", "ward", "euclidean", "vector", 45),
    Case("A", "emb_wordllama", "ward", "euclidean", "blocked", 8),
    Case("A", "mnist:20000", "ward", "euclidean", "blocked", 4),
    Case("A", "emb_wordllama", "average", "cosine", "blocked", 11),
    Case("A", "genes_bladder", "average", "correlation", "blocked", 12),
    Case("A", "letter", "centroid", "euclidean", "vector", 6),
    Case("A", "genes_bladder", "centroid", "euclidean", "blocked", 6),
    Case("A", "mnist:20000", "centroid", "euclidean", "blocked", 2.5),
    Case("A", "letter", "single", "euclidean", "mst", 2),
    Case("A", "genes_bladder", "single", "euclidean", "mst", 6),
    Case("A", "mnist:20000", "single", "euclidean", "blocked", 3.5),
    *(Case("B", "letter", m, "precomputed", "fc", 4) for m in ("average", "complete", "ward")),
    Case("B", "letter", "single", "precomputed", "fc", 3),
    Case("B", "genes_bladder", "average", "cityblock", "fc", 10),
    Case("B", "genes_bladder", "average", "cityblock", "fc", 5, "unidirectional"),
    Case("B", "genes_bladder", "average", "cityblock", "fc", 5, "bidirectional"),
    *(
        Case("C", data, method, "euclidean", "blocked", target)
        for data, target in (("letter", 6), ("genes_bladder", 6), ("mnist:20000", 2.2))
        for method in ("average", "complete")
    ),
    Case("C", "bits", "complete", "jaccard", "fc", 120),
    *(
        Case("C", "kdd04_bio:100000", method, "euclidean", "our_ward", 1 / 6, memory_limit="2GB")
        for method in ("average", "complete")
    ),
    *(Case("hubs", "emb_wordllama", m, "euclidean", "blocked", 2) for m in ("average", "complete")),
    Case("hubs", "fingerprints_caco", "complete", "jaccard", "fc", 2),
    *(
        Case("sparse", data, "average", "cosine", "product", 2)
        for data in ("documents:20000", "hub_documents:20000")
    ),
    *(
        Case("sparse", data, "average", "cosine", "", 0, memory_limit="2GB")
        for data in ("documents", "hub_documents")
    ),
    *(Case("wide", "5000x20000", m, "euclidean", "blocked", 1) for m in ("average", "ward")),
    Case("D", "geonames_cities", "ward", "euclidean", "vector", 200),
    Case("D", "shuttle", "ward", "euclidean", "vector", 35),
    Case("D", "geonames_cities", "centroid", "euclidean", "vector", 100),
    Case("D", "geonames_cities", "complete", "euclidean", "vector_ward", 70),
    Case("D", "geonames_cities", "average", "euclidean", "vector_ward", 10),
    *(Case("D", data, "single", "euclidean", "mst", 1) for data in ("geonames_cities", "shuttle")),
    *(
        Case("large", data, "ward", "euclidean", "", 0)
        for data in ("covtype", "skin", "uniform:1000000", "uniform:10000000")
    ),
    *(
        Case("scaling", data, "ward", "euclidean", "alone", 1.8, workers=workers)
        for data in ("kdd04_bio", "mnist")
        for workers in (None, 2)
    ),
    *(
        Case("small", f"{rows}x{columns}", method, "euclidean", peer, target)
        for rows, peer, target in ((1000, "fc", 1), (100, "scipy", 0.5))
        for columns in (10, 128)
        for method in ("ward", "centroid", "single")
    ),
]
