"""Makes the host's half or the device's of generated CUDA, by emptying the other's functions."""

import re
from collections.abc import Callable

SYMBOL = "tilec_kernel"  # of the one kernel in the device's half

_TOKEN = re.compile(r"""//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\])*"|[(){};]""")
_KERNEL = re.compile(r"__global__ void __launch_bounds__\([^)]*\)\s+(\w+)\(")


def _emptied(text: str, start: str, is_kept: Callable[[str], bool]) -> str:
    """Empties the functions that begin with `start`, unless their heading `is_kept`."""
    pieces, done = [], 0
    for found in re.finditer(rf"^#.*|//.*|({start})", text, re.MULTILINE):
        if found[1] is None or found.start() < done:
            continue
        depth, body = 0, None
        for token in _TOKEN.finditer(text, found.end()):
            if depth == 0 and token[0] == ";":
                break
            if depth == 0 and token[0] == "{":
                body = token.end()
            depth += (token[0] in "({") - (token[0] in ")}")
            if depth == 0 and body is not None:
                if not is_kept(text[text.rfind("\n", 0, found.start()) + 1 : body]):
                    pieces.append(text[done:body])
                    done = token.start()
                break
    return "".join(pieces) + text[done:]


def kernel_names(source: str) -> list[str]:
    return list(dict.fromkeys(_KERNEL.findall(source)))


def for_host(text: str) -> str:
    start = r"\b(TILEC_DEVICE|__device__|__global__)\b"
    return _emptied(text, start, lambda heading: "constexpr" in heading)


def for_device(source: str, kernel: str) -> str:
    """Only this kernel, under a name that C can find."""
    source = _emptied(source, r"^(tilec_status|__global__)", lambda h: kernel_names(h) == [kernel])

    def renamed(found: re.Match[str]) -> str:
        if found[1] != kernel:
            return f"static {found[0]}"
        return f'extern "C" {found[0].removesuffix(kernel + "(")}{SYMBOL}('

    return _KERNEL.sub(renamed, source.replace("\nnamespace {\n", "\ninline namespace own {\n"))
