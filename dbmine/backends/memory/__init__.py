"""Passes as kernels over encoded rows that Python holds."""

from dbmine.backends.clusters import ClusterPass, ClusterRows
from dbmine.backends.gradients import Examples, GradientRows
from dbmine.backends.interface import Backend
from dbmine.backends.itemsets import SupportCounter, Transactions
from dbmine.backends.memory.clusters import MemoryClusterPass
from dbmine.backends.memory.gradients import HeldRows
from dbmine.backends.memory.itemsets import ProjectedBitmaps, WholeBitmaps
from dbmine.backends.memory.partition import MemoryRows
from dbmine.backends.memory.sequences import ScanCounter
from dbmine.backends.partition import EncodedRows, Encoding
from dbmine.backends.sequences import Events, SequenceCounter
from dbmine.engines.fragments import Sql


class MemoryBackend(Backend):
    """The engine encodes the rows, and they are fetched once."""

    def support_counter(self, transactions: Transactions) -> SupportCounter:
        if transactions.whole_bitmaps:
            return WholeBitmaps(self.engine, transactions, transactions.words)
        return ProjectedBitmaps(self.engine, transactions)

    def cluster_pass(self, rows: ClusterRows) -> ClusterPass:
        return MemoryClusterPass(self.engine, rows)

    def sequence_counter(self, events: Events) -> SequenceCounter:
        return ScanCounter(self.engine, events)

    def encoded_rows(self, rows: Sql, n_rows: int, encoding: Encoding) -> EncodedRows:
        return MemoryRows(self.engine, rows, n_rows, encoding)

    def gradient_rows(self, examples: Examples, capacity: int) -> GradientRows:
        return HeldRows(self.engine, examples, capacity)
