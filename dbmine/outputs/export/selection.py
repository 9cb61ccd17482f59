"""The condition for the rows of one class, cluster or leaf."""

from dataclasses import dataclass

from dbmine.columns.types import Value, convert
from dbmine.errors import Error, quoted
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan, Region
from dbmine.outputs.export.request import Request


@dataclass(frozen=True)
class _Wish:
    value: Value
    type: str


def deciding_outputs(request: Request) -> list[str]:
    return list(_wishes(request))


def chosen_rows(request: Request, spell: ExpressionBuilder, plan: Plan) -> Node | None:
    """A tree's own rules where they are exact, since an engine can skip data by them. Else its outputs."""
    if not (wishes := _wishes(request)):
        return None
    regions = plan.regions() if plan.regions else []
    if "leaf" in wishes and regions and request.where_leaf not in (leaves := [r.leaf for r in regions]):
        raise Error(f"where_leaf is {request.where_leaf}, which is not a leaf. They are: {quoted(leaves)}.")
    if not plan.regions_exact:
        return nodes.all_of(
            [spell.equals(plan.outputs[o], wish.value, wish.type) for o, wish in wishes.items()]
        )

    def wished(region: Region) -> bool:
        own = {"leaf": region.leaf, "prediction": region.prediction}
        return all(own[output] == wish.value for output, wish in wishes.items())

    return nodes.grouped(nodes.any_of([nodes.all_of(r.conditions) for r in regions if wished(r)]))


def _wishes(request: Request) -> dict[str, _Wish]:
    outputs, wishes = request.model.outputs(False), {}
    if request.where_class in request.model.info.get("labels", ()):
        wishes["label"] = _Wish(str(request.where_class), "VARCHAR")
    elif request.where_class is not None:
        wishes[outputs[0]] = _class(request, request.where_class, outputs[0])
    if request.where_leaf is not None:
        if "leaf" not in outputs:
            raise Error(
                f"where_leaf is for a single tree, and this is a {request.model.about.algorithm} model."
            )
        wishes["leaf"] = _Wish(request.where_leaf, "INTEGER")
    return wishes


def _class(request: Request, wanted: Value, output: str) -> _Wish:
    target = request.model.about.target
    if target and target.classifies and output == "prediction":
        return _Wish(target.classes[target.index(wanted, "where_class")], target.type)
    if output != "cluster":
        raise Error("where_class needs a classifier or a clustering. Leave it out, or use where_leaf.")
    number, clusters = convert(wanted, "integer"), request.model.info.get("k")
    if not isinstance(number, int) or not 1 <= number <= (clusters or number):
        raise Error(f'where_class is "{wanted}", which is not the number of a cluster. They count from 1.')
    return _Wish(number, "INTEGER")
