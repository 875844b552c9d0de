"""Draws the GPU tables of docs/performance.md as the charts that it shows."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
LEFT, UNIT, ROW = 430, 200, 18  # pixels: the labels, a ratio of 1, a bar
LONGEST = 2  # the ratio at which a bar is cut off
WIDTH = LEFT + LONGEST * UNIT + 110


def draw(section: str, file: str) -> None:
    rows = re.findall(r"^\| (.+?) \| [\d.]+ \| (\w+) \| ([\d.]+) \|", section, re.MULTILINE)
    height = ROW * (len(rows) + 1)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for i, (work, peer, ratio) in enumerate(rows):
        top, width = i * ROW + 8, round(min(float(ratio), LONGEST) * UNIT)
        after = LEFT + max(width, UNIT) + 6
        lines += [
            f'<text x="{LEFT - 8}" y="{top + 11}" text-anchor="end">{escape(work)}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{width}" height="{ROW - 4}" fill="#3b76af"/>',
            f'<text x="{after}" y="{top + 11}">{ratio} of {peer}</text>',
        ]
    lines += [
        f'<path d="M{LEFT + UNIT} 0V{height}" stroke="black" stroke-dasharray="3"/>',
        "</svg>",
    ]
    (DOCS / file).write_text("\n".join(lines) + "\n")


def main() -> None:
    for section in (DOCS / "performance.md").read_text().split("\n## "):
        for file in re.findall(r"!\[.*\]\((\w+\.svg)\)", section):
            draw(section, file)


if __name__ == "__main__":
    main()
