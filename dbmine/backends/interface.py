"""The passes over the rows that algorithms ask for. Each has two forms: in SQL, and as kernels in memory."""

from abc import ABC, abstractmethod

from dbmine.backends.clusters import ClusterPass, ClusterRows
from dbmine.backends.gradients import Examples, GradientRows
from dbmine.backends.itemsets import SupportCounter, Transactions
from dbmine.backends.partition import EncodedRows, Encoding
from dbmine.backends.sequences import Events, SequenceCounter
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql


class Backend(ABC):
    """Each method starts one kind of pass on some rows. Both backends give the same answers."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @abstractmethod
    def support_counter(self, transactions: Transactions) -> SupportCounter:
        """Count the baskets that hold itemsets."""

    @abstractmethod
    def cluster_pass(self, rows: ClusterRows) -> ClusterPass:
        """Assign rows to their nearest centroids, and add up each cluster."""

    @abstractmethod
    def sequence_counter(self, events: Events) -> SequenceCounter:
        """Count the sequences that hold patterns."""

    @abstractmethod
    def encoded_rows(self, rows: Sql, n_rows: int, encoding: Encoding) -> EncodedRows:
        """Encode rows, to part them among the nodes of trees and count their classes."""

    @abstractmethod
    def gradient_rows(self, examples: Examples, capacity: int) -> GradientRows:
        """Encode rows, to sum their gradients for an ensemble. Python holds at most about `capacity`."""
