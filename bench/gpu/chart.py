"""Draws the tables of docs/performance.md as the charts that it and the README show."""

import re
from html import escape
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).resolve().parents[2] / "docs"
LEFT, UNIT, ROW = 430, 200, 18  # pixels: the labels, a ratio of 1, a bar
LONGEST = 2  # the ratio at which a bar is cut off
WIDTH = LEFT + LONGEST * UNIT + 110

# The README's chart: under each heading, a label for each row that it takes from the tables.
ON_A_GPU = {
    "float16 matmul 4096³": "float16 matmul",
    "float32 matmul 4096³": "float32 matmul",
    "attention 128 x 4096 x 128": "attention",
    "float16 softmax 16384 x 4096, load": "softmax",
    "float16 layer norm 16384 x 4096, load": "layer norm",
}
ON_A_CPU = {
    "linear 2048, cuTile": "float32 matmul, in large tiles",
    "matmul sample 2048, 64 x 64": "float32 matmul, in small tiles",
    "bfloat16 matmul 2048": "bfloat16 matmul",
    "attention 4 x 2048 x 128": "attention",
    "softmax 1024 x 4096": "softmax",
    "particles 2^18": "particles, in Warp",
}


class Bar(NamedTuple):
    label: str
    speed: str = ""  # as the table has it; empty for a heading
    peer: str = ""


def bars_of(text: str, *, best_peer: bool = False) -> list[Bar]:
    """A bar for each row that has a speed. A copy is a ceiling, and so is never the best peer."""
    bars = []
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        heads, _, *rows = ([c.strip() for c in row.split("|")[1:-1]] for row in table.splitlines())
        for cells in rows if "Speed" in heads else []:
            row = dict(zip(heads, cells, strict=True))
            peers = [(row["Speed"], row.get("Peer") or heads[2].partition(",")[0])]
            if best_peer:
                peers += re.findall(r"([\d.]+) of (\w+)$", row.get("Also", ""))
            bars.append(Bar(cells[0], *min(peers, key=lambda pair: float(pair[0]))))
    return bars


def draw(bars: list[Bar], file: str, left: int = LEFT) -> None:
    height = ROW * (len(bars) + 1)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH - LEFT + left}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for i, (label, speed, peer) in enumerate(bars):
        top = i * ROW + 8
        style = 'text-anchor="end"' + ("" if speed else ' font-weight="bold"')
        lines.append(f'<text x="{left - 8}" y="{top + 11}" {style}>{escape(label)}</text>')
        if speed:
            width = round(min(float(speed), LONGEST) * UNIT)
            lines += [
                f'<rect x="{left}" y="{top}" width="{width}" height="{ROW - 4}" fill="#3b76af"/>',
                f'<text x="{left + max(width, UNIT) + 6}" y="{top + 11}">{speed} of {peer}</text>',
            ]
    lines += [
        f'<path d="M{left + UNIT} 0V{height}" stroke="black" stroke-dasharray="3"/>',
        "</svg>",
    ]
    (DOCS / file).write_text("\n".join(lines) + "\n")


def headline(page: str) -> list[Bar]:
    rows = {bar.label: bar for bar in bars_of(page, best_peer=True)}
    gpu, cpu = (
        [rows[row]._replace(label=label) for row, label in chosen.items()]
        for chosen in (ON_A_GPU, ON_A_CPU)
    )
    summary = r"Over the (\d+) `tilegym` kernels .* median ([\d.]+) and the least (\d\.\d+)"
    ((count, median, least),) = re.findall(summary, page)
    gpu.append(Bar(f"the median of {count} tilegym kernels", median, "cuTile"))
    gpu.append(Bar("the slowest of them", least, "cuTile"))
    return [Bar("On an H200"), *gpu, Bar("On one EPYC core"), *cpu]


def main() -> None:
    page = (DOCS / "performance.md").read_text()
    for section in page.split("\n## "):
        for file in re.findall(r"!\[.*\]\((\w+\.svg)\)", section):
            draw(bars_of(section), file)
    draw(headline(page), "speed.svg", left=240)


if __name__ == "__main__":
    main()
