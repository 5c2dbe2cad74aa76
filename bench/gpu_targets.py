"""What the kernels should reach on an H100 or H200. The figures come from counting launches and bytes."""

from collections.abc import Iterator

from tables import FAILED, Cell, Table

LEADS = {"ner": 10, "chunk": 10, "onto": 10, "bulk": 5, "wide": 1.5, "long": 200}
MOST_MILLISECONDS = {"ner": 0.04, "chunk": 0.04}
AT_LEAST, AT_MOST = "at least", "at most"

Target = tuple[str, Cell, str, float]


def crf(losses: Table, decodings: Table) -> Iterator[Target]:
    for name, _, ours, *_, lead in losses.rows:
        if name in LEADS:
            yield f"{name}, over the faster peer", lead, AT_LEAST, LEADS[str(name)]
        if name in MOST_MILLISECONDS:
            yield f"{name}, in ms", ours, AT_MOST, MOST_MILLISECONDS[str(name)]
    for name, _, multiple, _ in decodings.rows:
        yield f"Viterbi on {name}, as a multiple of loss and gradients", multiple, AT_MOST, 2 if name == "wide" else 1


def other_losses(pointwise: Table, cross_entropy: Table) -> Iterator[Target]:
    for op, ours, compiled, *_ in pointwise.rows + cross_entropy.rows:
        yield f"{op}, over torch.compile", FAILED if compiled == FAILED else float(compiled) / float(ours), AT_LEAST, 1
    for op, _, _, share in pointwise.rows:
        yield f"{op}, as a share of the rate of c = a + b", share, AT_LEAST, 0.85
    for op, _, _, multiple, _ in cross_entropy.rows:
        yield f"{op}, as a multiple of a copy", multiple, AT_MOST, 1.5


def judge(part: str, tables: list[Table]) -> list[Table]:
    targets: list[Target] = []
    if part == "crf":
        targets += crf(*tables)
    if part == "losses":
        targets += other_losses(*tables)
    if part == "overheads":
        targets.append(("opdock.torch.CRF on ner, eager, over pytorch-crf", tables[0].rows[0][-1], AT_LEAST, 100))
    rows: list[list[Cell]] = []
    for what, figure, bound, target in targets:
        met = figure != FAILED and (float(figure) >= target if bound == AT_LEAST else float(figure) <= target)
        rows.append([what, figure, f"{bound} {target:g}", "met" if met else "short"])
    return [Table("Targets for an H100 or H200", ["What", "Figure", "Target", "Verdict"], rows)] if rows else []
