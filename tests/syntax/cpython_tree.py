"""Compares the trees that dump_ast prints with CPython's, turned into the same form."""

import ast
import re
from itertools import groupby

from harness import ROOT

HEADER = (ROOT / "src/frontend/syntax/ast.hpp").read_text()
EXPR, STMT, PARAMETER = (
    re.findall(r"\w+", re.sub(r"//.*", "", body))
    for body in re.findall(r"enum class Kind : uint8_t \{(.*?)\};", HEADER, re.DOTALL)
)
OPERATORS = dict(
    Add="+", Sub="-", Mult="*", Div="/", FloorDiv="//", Mod="%", Pow="**", MatMult="@",
    LShift="<<", RShift=">>", BitAnd="&", BitOr="|", BitXor="^", Eq="==", NotEq="!=", Lt="<",
    LtE="<=", Gt=">", GtE=">=", Is="is", IsNot="is not", In="in", NotIn="not in", USub="-",
    UAdd="+", Invert="~", Not="not",
)  # fmt: skip
# Each kind of node that maps to one of ours, with the fields that become its children.
PLAIN = dict(
    Tuple="Tuple elts", List="List elts", Set="Set elts", Starred="Starred value",
    Subscript="Subscript value slice", Slice="Slice lower upper step", Yield="Yield value",
    IfExp="Conditional test body orelse", UnaryOp="Unary operand", BinOp="Binary left right",
    Compare="Compare left comparators", Attribute="Attribute value", Name="Name",
    Expr="Expression value", Assign="Assign value targets", AugAssign="Augment value target",
    AnnAssign="Annotate value target annotation", Return="Return value", Break="Break",
    Continue="Continue", Pass="Pass", Assert="Assert test msg", Raise="Raise exc",
    If="If test", For="For iter target", While="While test",
)  # fmt: skip
COMPREHENSIONS = dict(
    GeneratorExp="Generator", ListComp="ListComprehension", SetComp="SetComprehension",
    DictComp="DictComprehension",
)  # fmt: skip


def expr(kind, children=(), text="", operators=(), definition=None):
    return [EXPR.index(kind), text, list(children), list(operators), definition]


def stmt(kind, line, exprs=(), blocks=(), op="+", imports=(), definition=None):
    return [STMT.index(kind), line, list(exprs), list(blocks), op, list(imports), definition]


def spelling(op):
    return OPERATORS[type(op).__name__]


def fields(node, names):
    values = [getattr(node, name) for name in names]
    return [expression(v) for value in values for v in (value if type(value) is list else [value])]


def in_order(nodes):
    return [expression(node) for node in sorted(nodes, key=lambda n: (n.lineno, n.col_offset))]


def constant(value):
    if value is None or value is ... or type(value) is bool:
        return expr(repr(value))
    kind = {int: "Integer", float: "Float", str: "String"}.get(type(value), "Unsupported")
    return expr(kind, text=value)


def string_parts(values):
    for is_text, run in groupby(values, lambda value: isinstance(value, ast.Constant)):
        if not is_text:
            yield from map(expression, run)
        elif text := "".join(value.value for value in run):
            yield constant(text)


def pair(key, value):
    if key is None:
        return expr("DoubleStarred", [expression(value)])
    return expr("Pair", [expression(key), expression(value)])


def expression(node):
    name = type(node).__name__
    if name in PLAIN:
        kind, *names = PLAIN[name].split()
        operators = getattr(node, "ops", [node.op] if hasattr(node, "op") else [])
        text = getattr(node, "id", getattr(node, "attr", ""))
        return expr(kind, fields(node, names), text, map(spelling, operators))
    if name in COMPREHENSIONS:
        parts = [pair(node.key, node.value) if name == "DictComp" else expression(node.elt)]
        for clause in node.generators:
            parts.append(expr("ForClause", fields(clause, ["target", "iter"])))
            parts += [expr("IfClause", [expression(test)]) for test in clause.ifs]
        return expr(COMPREHENSIONS[name], parts)
    match node:
        case None:
            return expr("Absent")
        case ast.Constant(value):
            return constant(value)
        case ast.JoinedStr(values):
            return expr("FString", string_parts(values))
        case ast.FormattedValue(conversion=conversion):
            text = chr(conversion) if conversion > 0 else ""
            return expr("Formatted", fields(node, ["value", "format_spec"]), text)
        case ast.Dict(keys, values):
            return expr("Dict", map(pair, keys, values))
        case ast.keyword(arg, value):
            return expr("Keyword", [expression(value)], arg) if arg else pair(None, value)
        case ast.Call(func, args, keywords):
            return expr("Call", [expression(func), *in_order(args + keywords)])
        case ast.BoolOp(op, values):
            result = expression(values[0])
            for value in values[1:]:
                result = expr(type(op).__name__, [result, expression(value)])
            return result
        case ast.Lambda(args, body):
            block = [stmt("Return", None, [expression(body)])]
            made = ["<lambda>", [], parameters(args), [], expression(None), block]
            return expr("Lambda", definition=made)
    return expr("Unsupported")


def parameters(args):
    listed = [("PositionalOnly", a) for a in args.posonlyargs] + [
        ("Ordinary", a) for a in args.args
    ]
    defaults = [None] * (len(listed) - len(args.defaults)) + args.defaults
    listed += [("Rest", args.vararg), *(("KeywordOnly", a) for a in args.kwonlyargs)]
    listed += [("KeywordRest", args.kwarg)]
    defaults += [None, *args.kw_defaults, None]
    return [
        [PARAMETER.index(kind), arg.arg, expression(arg.annotation), expression(default)]
        for (kind, arg), default in zip(listed, defaults, strict=True)
        if arg
    ]


def block(nodes):
    return [statement(node) for node in nodes]


def statement(node):
    name, line = type(node).__name__, node.lineno
    if name in PLAIN:
        kind, *names = PLAIN[name].split()
        blocks = [block(node.body), block(node.orelse)] if hasattr(node, "orelse") else []
        op = spelling(node.op) if name == "AugAssign" else "+"
        return stmt(kind, line, fields(node, names), blocks, op)
    match name:
        case "With":
            body = block(node.body)
            for item in reversed(node.items):
                body = [stmt("With", line, fields(item, ["context_expr", "optional_vars"]), [body])]
            return body[0]
        case "Try" | "TryStar":
            bodies = [node.body, node.orelse, node.finalbody, *(h.body for h in node.handlers)]
            return stmt("Try", line, [], map(block, bodies))
        case "FunctionDef" | "ClassDef":
            is_class = name == "ClassDef"
            made = [
                node.name,
                fields(node, ["decorator_list"]),
                [] if is_class else parameters(node.args),
                in_order(node.bases + node.keywords) if is_class else [],
                expression(None if is_class else node.returns),
                block(node.body),
            ]
            line = None if node.decorator_list else line
            return stmt(name.removesuffix("Def"), line, definition=made)
        case "Import":
            return stmt(
                "Import", line, imports=[[0, a.name, "", a.asname or ""] for a in node.names]
            )
        case "ImportFrom":
            names = [[node.level, node.module or "", a.name, a.asname or ""] for a in node.names]
            return stmt("Import", line, imports=names)
        case "Global" | "Nonlocal":
            return stmt(name, line, [expr("Name", text=text) for text in node.names])
        case "Delete":
            targets = fields(node, ["targets"])
            return stmt("Delete", line, targets if len(targets) == 1 else [expr("Tuple", targets)])
    return stmt("Unsupported", line)


def difference(ours, theirs, line=0):
    """Where two trees first differ, or None. What we mark as unsupported matches anything."""
    if type(ours) is not list or type(theirs) is not list:
        return None if ours == theirs else f"line {line}: {ours!r:.200} != {theirs!r:.200}"
    if len(ours) == 7 and type(ours[0]) is int:
        if STMT[ours[0]] == "Unsupported":
            return None
        line = theirs[1] = theirs[1] or ours[1]
        if STMT[ours[0]] == "Delete" and ours[2] == [expr("Tuple", theirs[2])]:  # `del a,`
            return None
    elif len(ours) == 5 and type(ours[0]) is int:
        subject = ours[2][0] if EXPR[ours[0]] == "Formatted" else ours
        if EXPR[subject[0]] == "Unsupported":
            return None
        if EXPR[ours[0]] in ("Integer", "Float"):
            ours[1] = ast.literal_eval(ours[1])
    if len(ours) != len(theirs):
        return f"line {line}: {ours!r:.200} != {theirs!r:.200}"
    return next(
        filter(None, (difference(a, b, line) for a, b in zip(ours, theirs, strict=True))), None
    )
