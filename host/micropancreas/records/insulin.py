"""Fast or long-acting: the kinds of insulin, as people and their apps name them."""

import re

import numpy as np
from numpy.typing import NDArray

from ..files.cells import Table

LONG_ACTING = re.compile(
    "^l$|basal|long|nph|isophane|insulatard|protaphane|glargine|lantus|toujeo|basaglar|semglee"
    "|detemir|levemir|degludec|tresiba|intermediate|^lang|lente|depot"
    r"|(humulin|novolin) ?[ni]\b|rezvoglar|icodec|awiqli|xultophy|s[ou]liqua"
)
_FAST = re.compile(
    "^(|r|bolus|meal|correction|regular|(rapid|short|fast)(acting)?|aspart|novorapid|novolog|fiasp"
    "|lispro|humalog|admelog|lyumjev|glulisine|apidra|actrapid)(insulin)?$"
)


def insulin_kinds(table: Table) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether the `kind` of each row's `insulin` is fast, as a blank one is, or long-acting."""
    fast, slow = table.says("kind", _FAST), table.says("kind", LONG_ACTING)
    unknown = table.has("insulin") & ~fast & ~slow
    table.reject(unknown, "kind of insulin is not regular or long-acting", "kind")
    return fast, slow
