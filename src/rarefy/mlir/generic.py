"""The generic form, `"dialect.name"(operands) <{properties}> (regions) : types`.

It lists an operation's parts without naming them. A layout gives them the names that the
operation's own form uses, so that one definition reads both. It is a row of these:

    %name  %name?  %name*   one operand, at most one, or any number
    [name]                  any number of operands, which the own form puts in square brackets
    [name:key]              the same, mixed with the integers of the attribute `key`
    [name=key]              an attribute that the own form puts in square brackets
    $name  $name=key        an attribute
    {name}  {name?}         a region; the second is left out if it is empty
    type(name)              the type of the last operand
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rarefy.base.errors import InvalidError
from rarefy.mlir.forms import Match
from rarefy.mlir.maps import AffineMap
from rarefy.mlir.source import require
from rarefy.mlir.tree import Generic, Item, Region

_DYNAMIC = -(2**63)  # in a list of integers, stands for the next operand
_ELEMENT = re.compile(r"(type\(|[%$[{])(\w+)([?*]?)(?:([:=])(\w+))?[])}]?")
_WINDOW = "[offsets:static_offsets] [sizes:static_sizes] [strides:static_strides]"

# The first row that matches the whole of a name has its layout.
_LAYOUTS = {
    r"arith\.constant": "$value",
    r"complex\.constant": "[parts=value]",
    r"arith\.cmp.": "%operands* type(common) $predicate",
    r"arith\.select": "%condition %branches*",
    r"arith\.(ext.*|trunc.|index_cast.*|.itofp|fpto.i|bitcast)": "%source",
    r"math\.fpowi": "%base %exponent",
    r"(arith|math|complex)\..*": "%operands* type(common)",
    r"func\.call": "%arguments* $callee",
    r"scf\.condition": "%condition %values*",
    r".*\.(yield|return)": "%values*",
    r"scf\.for": "%low %high %by %carried* {body}",
    r"affine\.for": "%low* %high* %carried* {body} $by=step",
    r"scf\.parallel": "%low* %high* %by* %carried* {body}",
    r"scf\.if": "%condition {then} {otherwise?}",
    r"scf\.while": "%carried* {before} {after}",
    r"scf\.index_switch": "%selector {otherwise} $numbers=cases",
    r"scf\.execute_region": "{body}",
    r"cf\.assert": "%condition $message=msg",
    r"linalg\.index": "$loop=dim",
    r"linalg\.fill": "%value %output",
    r"linalg\.map": "%inputs* %outputs {body}",
    r"linalg\.(generic|reduce)": "%inputs* %outputs* {body} [dimensions=dimensions]",
    r"linalg\.(transpose|broadcast)": "%inputs %outputs "
    "[dimensions=dimensions] [permutation=permutation]",
    r"linalg\..*": "%inputs* %outputs*",
    r"tensor\.empty|bufferization\.alloc_tensor": "%sizes* %source? %hint?",
    r"memref\.alloca?": "%sizes* %symbols*",
    r"memref\.get_global": "$name",
    r"(tensor|memref)\.dim": "%source %axis",
    r"tensor\.extract|(memref|affine|vector)\.load": "%source [subscripts]",
    r"(sparse_)?tensor\.insert|(memref|affine|vector)\.store": "%value %target [subscripts]",
    r".*\.from_elements": "%elements*",
    r"tensor\.splat": "%value [sizes]",
    r"tensor\.generate": "%sizes* {body}",
    r"tensor\.pad": "%source [low:static_low] [high:static_high] {body}",
    r"memref\.copy|.*\.materialize_in_destination": "%source %target",
    r".*\.(collapse|expand)_shape": "%source [groups=reassociation] [sizes:static_output_shape]",
    r".*\.reshape": "%source %shape",
    r"tensor\.extract_slice|memref\.subview": f"%source {_WINDOW}",
    r"tensor\.insert_slice": f"%source %target {_WINDOW}",
    r"tensor\.concat": "%parts* $dimension=dim",
    r"vector\.print": "%value? $text=stringLiteral $mark=punctuation",
    r"vector\.transfer_read": "%source [subscripts] %padding %mask?",
    r"vector\.transfer_write": "%value %target [subscripts] %mask?",
    r"vector\.extract": "%source [subscripts:static_position]",
    r"vector\.insert": "%value %target [subscripts:static_position]",
    r"vector\.reduction": "%source %start? $kind",
    r"sparse_tensor\.new": "%file",
    r"sparse_tensor\.out": "%source %file",
    r"sparse_tensor\.lvl": "%source %level",
    r"sparse_tensor\.crd_translate": "[coordinates] $direction $encoding=encoder",
    r"sparse_tensor\.concatenate": "%parts*",
    r"sparse_tensor\.slice\..*": "%source $axis=dim",
    r"sparse_tensor\.foreach": "%source %carried* {body}",
    r"sparse_tensor\.compress": "%values %filled %added %count %target [outer]",
    r"sparse_tensor\.assemble": "%levels* %values",
    r"sparse_tensor\.disassemble": "%source %levels* %values",
    r"sparse_tensor\.push_back": "%size %buffer %value %times?",
    r"sparse_tensor\.sort": "%count %records %others*",
    r"sparse_tensor\.unary": "%x {inside} {outside}",
    r"sparse_tensor\.binary": "%x %y {both} {x_only} {y_only}",
    r"sparse_tensor\.select": "%x {test}",
    r"sparse_tensor\.reduce": "%x %y %identity {step}",
    r"sparse_tensor\.extract_iteration_space": "%source %parent? $first=loLvl $stop=hiLvl",
    r"sparse_tensor\.extract_value": "%source %iterator",
    r"sparse_tensor\.iterate": "%space %carried* {body} $used=crdUsedLvls",
    r"sparse_tensor\.coiterate": "%spaces* %carried* $used=crdUsedLvls $numbers=cases",
    r"sparse_tensor\.has_runtime_library|scf\.reduce": "",
    r".*": "%source",
}


def match(statement: Generic) -> Match:
    layout = next(row for name, row in _LAYOUTS.items() if re.fullmatch(name, statement.name))
    elements = [found.groups() for found in _ELEMENT.finditer(layout)]
    attributes, regions = statement.attributes, list(statement.regions)
    given, results = statement.signature.parameters, list(statement.signature.results)
    count = len(statement.operands)
    require(count == len(given), f"{count} operands, {len(given)} types")
    found = Match(types={"result": results} if results else {}, attributes=attributes)
    found.is_generic = True
    groups = _groups(elements, count, attributes)
    for sigil, name, repeat, link, key in elements:
        if sigil == "%" or (sigil == "[" and link != "="):
            group = next(groups)
            items = list(statement.operands[group])
        if sigil == "%" and (items or repeat == "*"):
            found.operands[name], found.types[name] = items, list(given[group])
        elif sigil == "[" and not link:
            found.others[name] = Item("bracket", tuple(items), statement.place)
        elif sigil == "[" and key in attributes:
            found.others[name] = _bracket(attributes[key], items if link == ":" else [], statement)
        elif sigil == "$" and (key or name) in attributes:
            found.others[name] = attributes[key or name]
        elif sigil == "{":
            require(regions, "a region is missing")
            region = regions.pop(0)
            if region.statements or not repeat:
                found.others[name] = region
        elif sigil == "type(":
            found.types[name] = list(given[-1:])
    for sigil, name, _, _, key in elements:
        needed = sigil == "$" and statement.name != "vector.print"
        require(not needed or name in found.others, f"the attribute {key or name} is missing")
    if adapt := _ADAPTERS.get(statement.name):
        adapt(found, regions)
    return found


def _groups(
    elements: Sequence[Sequence[str]], count: int, attributes: dict[str, Any]
) -> Iterator[slice]:
    """Where each group of operands lies among them all."""
    repeats = [
        repeat if sigil == "%" else "*"
        for sigil, _, repeat, link, _ in elements
        if sigil == "%" or (sigil == "[" and link != "=")
    ]
    sizes = attributes.get("operandSegmentSizes", attributes.get("operand_segment_sizes"))
    if sizes is None:
        # The lists share what the single operands leave, or else the first optional one has it.
        rest, lists = count - repeats.count(""), repeats.count("*")
        sizes = [rest // lists if r == "*" else int(not r) for r in repeats]
        if "?" in repeats and not lists:
            sizes[repeats.index("?")] = rest
    valid = isinstance(sizes, list) and len(sizes) == len(repeats)
    valid = valid and all(
        type(size) is int and size in {"": (1,), "?": (0, 1), "*": range(count + 1)}[repeat]
        for size, repeat in zip(sizes, repeats, strict=True)
    )
    require(valid and sum(sizes) == count, f"{count} operands do not fit this operation")
    return iter([slice(sum(sizes[:n]), sum(sizes[: n + 1])) for n in range(len(sizes))])


def _bracket(written: Any, operands: list[Item], statement: Generic) -> Item:
    def item(entry: Any) -> Item:
        if isinstance(entry, list):
            return Item("bracket", tuple(map(item, entry)), statement.place)
        if type(entry) is int and entry == _DYNAMIC and operands:
            return operands.pop(0)
        return Item("attribute", entry, statement.place)

    require(isinstance(written, list), "expected a list as the attribute")
    found = item(written)
    require(not operands, "there are more operands than dynamic entries")
    return found


# The rest is for attributes that the two forms spell differently.


def _predicate(words: str) -> Callable[[Match, list[Region]], None]:
    def adapt(found: Match, _: list[Region]) -> None:
        number, listed = found.others["predicate"], words.split()
        require(type(number) is int and 0 <= number < len(listed), "there is no such predicate")
        found.others["predicate"] = listed[number]

    return adapt


def _word(name: str, spelling: str) -> Callable[[Match, list[Region]], None]:
    def adapt(found: Match, _: list[Region]) -> None:
        if name in found.others:
            found.others[name] = spelling.format(str(found.others[name]).rpartition(" ")[2])

    return adapt


def _truth(found: Match, _: list[Region]) -> None:
    if isinstance(found.others["value"], str):
        found.others["truth"] = found.others.pop("value")


def _arguments(found: Match, _: list[Region]) -> None:
    found.types["arguments"] = [parameter.type for parameter in found.others["body"].parameters]


def _identities(found: Match, _: list[Region]) -> None:
    for name, side in (("x", "left"), ("y", "right")):
        if f"{side}_identity" in found.attributes:
            del found.others[f"{name}_only"]
            found.others[f"{name}_as_is"] = "identity"


def _cases(found: Match, regions: list[Region]) -> None:
    numbers = found.others["numbers"]
    valid = isinstance(numbers, list) and len(numbers) == len(regions)
    require(valid, "expected a region for each case")
    found.others["cases"] = [([n], region) for n, region in zip(numbers, regions, strict=True)]


def _affine_map(found: Match, key: str) -> AffineMap:
    if not isinstance(written := found.attributes.get(key), AffineMap):
        raise InvalidError(f"expected an affine map for {key}")
    return written


def _bounds(found: Match, _: list[Region]) -> None:
    for name, key in (("low", "lowerBoundMap"), ("high", "upperBoundMap")):
        results = _affine_map(found, key).results
        count = len(found.operands[name])  # type: ignore[arg-type]
        plain = len(results) == 1 and count == len(results[0].terms) <= 1
        plain = plain and (not count or bool(results[0].bare and not results[0].bare.operator))
        require(plain, "only a number or a value is supported as a bound")
        found.others[name] = results[0].constant


def _mapped(found: Match, _: list[Region]) -> None:
    bracket, subscripts = found.others["subscripts"], []
    for result in _affine_map(found, "map").results:
        part = result.bare
        plain = part and not part.operator and int(part.dimension) < len(bracket.content)
        require(plain or not result.terms, "only numbers and values are supported as subscripts")
        constant = Item("attribute", result.constant, bracket.place)
        subscripts.append(bracket.content[int(part.dimension)] if part else constant)
    found.others["subscripts"] = Item("bracket", tuple(subscripts), bracket.place)


_ADAPTERS = {
    "arith.constant": _truth,
    "arith.cmpi": _predicate("eq ne slt sle sgt sge ult ule ugt uge"),
    "arith.cmpf": _predicate("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"),
    "affine.for": _bounds,
    "affine.load": _mapped,
    "affine.store": _mapped,
    "linalg.map": _arguments,
    "linalg.reduce": _arguments,
    "scf.index_switch": _cases,
    "sparse_tensor.binary": _identities,
    "sparse_tensor.coiterate": _cases,
    "sparse_tensor.crd_translate": _word("direction", "{}"),
    "vector.print": _word("mark", "<{}>"),
    "vector.reduction": _word("kind", "<{}>"),
}
