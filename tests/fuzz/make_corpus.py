"""Writes each kernel of the tests and samples, with just what it uses, as a file in a folder."""

import ast
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def bound_names(node):
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).split(".")[0] for alias in node.names}
    if isinstance(node, ast.Assign):
        return {
            n.id for target in node.targets for n in ast.walk(target) if isinstance(n, ast.Name)
        }
    return {getattr(node, "name", None)}


def needed_by(line, body):
    """The statements that bind the names in `line`, and theirs in turn."""
    text, previous = line, None
    while text != previous:
        names = set(re.findall(r"\w+", text))
        used = [ast.unparse(node) for node in body if bound_names(node) & names]
        text, previous = "\n".join([*used, line]), text
    return text + "\n"


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for path in [*ROOT.glob("samples/*/*.py"), *ROOT.glob("tests/**/kernels/**/*.py")]:
        source = path.read_text()
        signatures = re.findall(r"# tilec:.*", source)
        kernels = re.findall(r"@\w+\.kernel.*\ndef (\w+)", source)
        lines = signatures + [f"# {name}" for name in kernels if name not in " ".join(signatures)]
        body = ast.parse(source).body
        for number, line in enumerate(lines):
            (folder / f"{path.stem}_{number}.py").write_text(needed_by(line, body))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
