"""Passes as aggregations that the engine runs: the reference, on every engine."""

from dbmine.backends.clusters import ClusterPass, ClusterRows
from dbmine.backends.gradients import Examples, GradientRows
from dbmine.backends.interface import Backend
from dbmine.backends.itemsets import SupportCounter, Transactions
from dbmine.backends.partition import EncodedRows, Encoding
from dbmine.backends.sequences import Events, SequenceCounter
from dbmine.backends.sql.clusters import SqlClusterPass
from dbmine.backends.sql.gradients import EngineRows
from dbmine.backends.sql.itemsets import SelfJoinCounter
from dbmine.backends.sql.partition import SqlRows
from dbmine.backends.sql.sequences import OrderedJoinCounter
from dbmine.engines.fragments import Sql


class SqlBackend(Backend):
    """The rows stay in the engine, and only aggregates come back."""

    def support_counter(self, transactions: Transactions) -> SupportCounter:
        return SelfJoinCounter(self.engine, transactions)

    def cluster_pass(self, rows: ClusterRows) -> ClusterPass:
        return SqlClusterPass(self.engine, rows)

    def sequence_counter(self, events: Events) -> SequenceCounter:
        return OrderedJoinCounter(self.engine, events)

    def encoded_rows(self, rows: Sql, n_rows: int, encoding: Encoding) -> EncodedRows:
        return SqlRows(self.engine, rows, n_rows, encoding)

    def gradient_rows(self, examples: Examples, capacity: int) -> GradientRows:
        return EngineRows(self.engine, examples)
