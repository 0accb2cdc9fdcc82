"""Damages to what connects a model: names, order, arities, scopes, functions and opsets."""

from typing import Any

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, ValueInfoProto, helper

from .forms import LOCAL_DOMAIN, SUBGRAPHS
from .parts import Site, defined_names, free_names, given_names, position, results_of, sites, subgraphs_of
from .steps import DAMAGES, Draft, registrar

names = registrar(DAMAGES, "names")
order = registrar(DAMAGES, "order")
arity = registrar(DAMAGES, "arity")
scopes = registrar(DAMAGES, "subgraphs")
functions = registrar(DAMAGES, "functions")
opsets = registrar(DAMAGES, "opsets")

NOWHERE = "nowhere"
INTEGERS = (0, -1, 1, 2, 2**31 - 1, 2**31, -(2**31), 2**32 + 1, 2**63 - 1, -(2**63))
_LISTS = ("input", "output", "initializer", "sparse_initializer", "value_info", "node")
_DOMAINS = (NOWHERE, "", "ai.onnx", "ai.onnx.ml", "com.microsoft", "com.microsoft.nchwc", LOCAL_DOMAIN)
_CALLED = ("in-function",)


def _visible(at: Site[Any]) -> list[str]:
    return [name for body in reversed(at.bodies) for name in defined_names(body)]


def _filled(draft: Draft, graph: GraphProto, fields: tuple[str, ...]) -> Any:
    return getattr(graph, draft.pick([field for field in fields if getattr(graph, field)]))


def _named(entry: Any) -> Any:
    """The message that has the entry's name."""
    return getattr(entry, "values", entry)


@names(NodeProto)
def dangling_input(draft: Draft, at: Site[NodeProto]) -> None:
    at.part.input[draft.index(at.part.input)] = NOWHERE


@names(GraphProto)
def missing_entry(draft: Draft, at: Site[GraphProto]) -> None:
    entries = _filled(draft, at.part, ("node", "initializer", "sparse_initializer", "input", "output"))
    del entries[draft.index(entries)]


@names(GraphProto)
def repeated_entry(draft: Draft, at: Site[GraphProto]) -> None:
    entries = _filled(draft, at.part, _LISTS)
    entries.append(entries[draft.index(entries)])


@names(GraphProto, may_add_work=True)
def misnamed_entry(draft: Draft, at: Site[GraphProto]) -> None:
    """It has no name, one that nothing else has, or that of another value or node."""
    entries = _filled(draft, at.part, _LISTS)
    entry = _named(entries[draft.index(entries)])
    others = [*defined_names(at.part), *_visible(at)]
    entry.name = draft.pick([name for name in (NOWHERE, "", "", *others) if name != entry.name])


@names(NodeProto, may_add_work=True)
def duplicate_output(draft: Draft, at: Site[NodeProto]) -> None:
    """A result takes the name of another value. Those that read it follow, so that nothing dangles."""
    index = draft.index(at.part.output)
    old = at.part.output[index]
    new = draft.pick([name for name in _visible(at) if name != old])
    at.part.output[index] = new
    for node in at.body.node:
        node.input[:] = [new if name == old else name for name in node.input]
    for declared in at.body.output if isinstance(at.body, GraphProto) else ():
        if declared.name == old:
            declared.name = new


@names(NodeProto)
def unknown_operator(draft: Draft, at: Site[NodeProto]) -> None:
    if draft.pick(("name", "domain")) == "name":
        at.part.op_type = draft.pick((NOWHERE, ""))
        return
    at.part.domain = draft.pick([domain for domain in _DOMAINS if domain != at.part.domain])


@names(NodeProto, may_add_work=True)
def other_operator(draft: Draft, at: Site[NodeProto]) -> None:
    """Its operands and attributes are those of the operator that it was."""
    present = [site.part.op_type for site in sites(at.model, NodeProto)]
    structural = ("Identity", "Constant", "If", "Loop", "Scan", "SequenceMap")
    at.part.op_type = draft.pick([op for op in (*structural, *present) if op != at.part.op_type])


@order(NodeProto)
def cycle(draft: Draft, at: Site[NodeProto]) -> None:
    """It reads what depends on it: its own result, a later one, or that of a node whose subgraph it is in."""
    dependent = results_of(at.part)
    for node in at.body.node:
        if set(dependent).intersection(free_names(node)):
            dependent += results_of(node)
    index = draft.index(at.part.input)
    at.part.input[index] = draft.pick([*dependent, *results_of(*at.nodes)])


@order(NodeProto)
def out_of_order(draft: Draft, at: Site[NodeProto]) -> None:
    nodes = at.body.node
    own = position(nodes, at.part)
    read = set(free_names(at.part))
    before = draft.pick([index for index in range(own) if read.intersection(nodes[index].output)])
    nodes.insert(before, at.part)
    del nodes[own + 1]


@arity(NodeProto, may_add_work=True)
def too_few_inputs(draft: Draft, at: Site[NodeProto]) -> None:
    del at.part.input[draft.index(at.part.input) :]


@arity(NodeProto, may_add_work=True)
def too_many_inputs(draft: Draft, at: Site[NodeProto]) -> None:
    name = draft.pick([*at.part.input, "", *given_names(at.body)[:2]])
    at.part.input.extend([name] * draft.pick((1, 2, 9)))


@arity(NodeProto, may_add_work=True)
def omitted_input(draft: Draft, at: Site[NodeProto]) -> None:
    at.part.input[draft.pick([index for index, name in enumerate(at.part.input) if name])] = ""


def _unread(at: Site[NodeProto], lost: list[str], instead: str) -> None:
    """Those that read the lost results read another value, or the runtime would only say that a name dangles."""
    for node in at.body.node:
        node.input[:] = [instead if name in lost else name for name in node.input]
    for declared in at.body.output if isinstance(at.body, GraphProto) else ():
        if declared.name in lost:
            declared.CopyFrom(ValueInfoProto(name=instead))


@arity(NodeProto, may_add_work=True)
def too_few_outputs(draft: Draft, at: Site[NodeProto]) -> None:
    kept = draft.index(at.part.output)
    instead = draft.pick([*at.part.output[:kept], *filter(None, at.part.input), NOWHERE])
    _unread(at, results_of(at.part)[kept:], instead)
    del at.part.output[kept:]


@arity(NodeProto)
def too_many_outputs(draft: Draft, at: Site[NodeProto]) -> None:
    count = draft.pick((1, 2, 9))
    use = draft.pick(("unread", "omitted", "returned"))
    added = ["" if use == "omitted" else f"{at.address}_extra{number}" for number in range(count)]
    at.part.output.extend(added)
    if use == "returned" and isinstance(at.body, GraphProto):
        at.body.output.add(name=added[-1])


@arity(NodeProto, may_add_work=True)
def omitted_output(draft: Draft, at: Site[NodeProto]) -> None:
    lost = draft.pick(results_of(at.part))
    instead = draft.pick([name for name in (*at.part.output, *at.part.input, NOWHERE) if name not in ("", lost)])
    _unread(at, [lost], instead)
    at.part.output[list(at.part.output).index(lost)] = ""


@scopes(GraphProto, needs=SUBGRAPHS, may_add_work=True)
def subgraph_signature(draft: Draft, at: Site[GraphProto]) -> None:
    draft.require(at.nodes)
    field = draft.pick(("output", "input"))
    entries = getattr(at.part, field)
    match draft.pick(("longer", "shorter", "empty", "reversed") if entries else ("longer",)):
        case "longer" if field == "input":
            entries.append(helper.make_tensor_value_info(f"{at.address}_extra", 1, [1]))
        case "longer":
            entries.add(name=draft.pick(defined_names(at.part)))
        case "shorter":
            del entries[-1]
        case "empty":
            del entries[:]
        case _:
            draft.require(len(entries) > 1)
            entries.reverse()


@scopes(GraphProto, needs=SUBGRAPHS, may_add_work=True)
def returns_outer_value(draft: Draft, at: Site[GraphProto]) -> None:
    draft.require(at.nodes)
    index = draft.index(at.part.output)
    at.part.output[index].CopyFrom(ValueInfoProto(name=draft.pick(_visible(at))))


@scopes(GraphProto, needs=SUBGRAPHS, may_add_work=True)
def shadows_outer_value(draft: Draft, at: Site[GraphProto]) -> None:
    draft.require(at.nodes)
    name = draft.pick([*free_names(*at.part.node), *_visible(at)])
    tensor = helper.make_tensor(name, draft.pick((1, 7)), [1], [1])
    match draft.pick(("initializer", "node", "input") if at.part.input else ("initializer", "node")):
        case "initializer":
            at.part.initializer.append(tensor)
        case "node":
            at.part.node.insert(0, helper.make_node("Constant", [], [name], value=tensor))
        case _:
            at.part.input[-1].name = name


@scopes(NodeProto, needs=SUBGRAPHS)
def reads_inner_value(draft: Draft, at: Site[NodeProto]) -> None:
    """One of a subgraph beside it or below it."""
    graphs = [graph for body in at.bodies for node in body.node for graph in subgraphs_of(node)]
    hidden = [name for graph in graphs if all(graph is not body for body in at.bodies) for name in defined_names(graph)]
    index = draft.index(at.part.input)
    at.part.input[index] = draft.pick(hidden)


@scopes(GraphProto, needs=SUBGRAPHS)
def empty_graph(draft: Draft, at: Site[GraphProto]) -> None:
    if draft.pick(("nodes", "all")) == "all":
        at.part.Clear()
    del at.part.node[:]


@functions(FunctionProto, needs=_CALLED)
def recursion(draft: Draft, at: Site[FunctionProto]) -> None:
    """It calls itself: directly, through another function, or from a branch."""
    function = at.part
    way = draft.pick(("direct", "mutual", "branch"))
    call = NodeProto(op_type=function.name, domain=function.domain, input=function.input, output=function.output)
    nodes = [call]
    if way == "mutual":
        other = at.model.functions.add()
        other.CopyFrom(function)
        other.name = f"{function.name}_other"
        del other.node[:]
        other.node.append(call)
        call.op_type = other.name
    elif way == "branch":
        call.output[:] = [f"{name}_inner" for name in function.output]
        branch = helper.make_graph([call], "again", [], [ValueInfoProto(name=name) for name in call.output])
        flag = helper.make_node("Constant", [], ["again_flag"], value=helper.make_tensor("", 9, [], [True]))
        nodes = [flag, helper.make_node("If", flag.output, function.output, then_branch=branch, else_branch=branch)]
    del function.node[:]
    function.node.extend(nodes)


@functions(FunctionProto, needs=_CALLED, may_add_work=True)
def function_signature(draft: Draft, at: Site[FunctionProto]) -> None:
    entries = getattr(at.part, draft.pick(("input", "output", "attribute")))
    match draft.pick(("longer", "shorter", "empty", "renamed") if entries else ("longer",)):
        case "longer":
            entries.append(draft.pick([NOWHERE, "", *defined_names(at.part)]))
        case "shorter":
            del entries[-1]
        case "empty":
            del entries[:]
        case _:
            index = draft.index(entries)
            entries[index] = draft.pick(
                [name for name in (NOWHERE, "", *defined_names(at.part)) if name != entries[index]]
            )


@functions(FunctionProto, needs=_CALLED)
def function_definition(draft: Draft, at: Site[FunctionProto]) -> None:
    """There is none, or two; it has no body or no defaults; or it takes the name of an operator that it calls."""
    function = at.part
    match draft.pick(("missing", "repeated", "empty", "overload", "no-defaults", "standard-name")):
        case "missing":
            del at.model.functions[position(at.model.functions, function)]
        case "repeated":
            at.model.functions.append(function)
        case "empty":
            del function.node[:]
        case "overload":
            function.overload = NOWHERE
        case "no-defaults":
            draft.require(function.attribute_proto)
            del function.attribute_proto[:]
        case _:
            op = draft.pick([node.op_type for node in function.node])
            for site in sites(at.model, NodeProto):
                if site.part.op_type == function.name:
                    site.part.op_type, site.part.domain = op, ""
            function.name, function.domain = op, ""


@opsets(ModelProto | FunctionProto)
def opset_imports(draft: Draft, at: Site[ModelProto | FunctionProto]) -> None:
    imports = at.part.opset_import
    index = draft.index(imports)
    match draft.pick(("missing", "repeated", "domain")):
        case "missing":
            del imports[index]
        case "repeated":
            domain = draft.pick((imports[index].domain, *_DOMAINS))
            imports.append(helper.make_opsetid(domain, draft.pick((*INTEGERS, 7, 13))))
        case _:
            imports[index].domain = draft.pick([domain for domain in _DOMAINS if domain != imports[index].domain])


@opsets(ModelProto | FunctionProto, may_add_work=True)
def opset_version(draft: Draft, at: Site[ModelProto | FunctionProto]) -> None:
    """The nodes are written for another one."""
    entry = at.part.opset_import[draft.index(at.part.opset_import)]
    entry.version = draft.pick([version for version in (*range(1, 25), *INTEGERS) if version != entry.version])


@opsets(ModelProto)
def ir_version(draft: Draft, at: Site[ModelProto]) -> None:
    at.part.ir_version = draft.pick((3, 4, 7, *INTEGERS))
