"""Check each claim of Chandak, Tamizholi and Bambos, "Last-Iterate Guarantees for Learning in Co-coercive Games"."""

from dataclasses import asdict, dataclass
from pathlib import Path

from nashlearn.core.checks import whole
from nashlearn.drawing.figures import save_figure
from nashlearn.engine.progress import progress_bar
from nashlearn.experiments.reproduction import exponents, lemmas, noises, paths, rates
from nashlearn.experiments.reproduction.claims import STANDARD_ERRORS, Claim, Section
from nashlearn.experiments.reproduction.setting import Size
from nashlearn.reports.page import Page, Tone
from nashlearn.reports.spreadsheet import write_csv

PARTS = (paths, rates, lemmas, noises, exponents)


@dataclass(frozen=True)
class Reproduction:
    size: Size
    sections: list[Section]

    @property
    def claims(self) -> list[Claim]:
        return [claim for section in self.sections for claim in section.claims]

    @property
    def failures(self) -> int:
        return sum(not claim.holds for claim in self.claims)

    @property
    def verdict(self) -> str:
        count = len(self.claims)
        return f"{self.failures} of {count} claims FAIL." if self.failures else f"All {count} claims hold."

    def records(self) -> list[dict[str, object]]:
        return [asdict(claim) | {"holds": claim.holds} for claim in self.claims]

    def write(self, folder: Path) -> list[Path]:
        """Write the report, the table and the figures, and say where."""
        page, records = Page("The paper's claims, checked"), self.records()
        page.lead(self.verdict, Tone.BAD if self.failures else Tone.GOOD)
        page.text(
            "Chandak, Tamizholi and Bambos, Last-Iterate Guarantees for Learning in Co-coercive Games, "
            "arXiv:2604.19065. A simulated mean must meet its claim at every recorded round, within "
            f"{STANDARD_ERRORS} standard errors. The tables show the last round, or the first that fails. "
            "Simulation can refute a theorem, but not prove it."
        )
        page.lines(self.size._asdict())
        files = [folder / "report.html", folder / "claims.csv"]
        for section in self.sections:
            files.append(folder / f"{section.name}.png")
            save_figure(section.figure, files[-1])
            page.heading(section.title)
            page.image(files[-1].read_bytes(), section.caption)
            page.table([claim.row() for claim in section.claims], limit=len(section.claims))
        page.write(files[0])
        write_csv(files[1], {name: [record[name] for record in records] for name in records[0]})
        return files


def reproduce(rounds: int = 100_000, replicas: int = 256, seed: int = 0) -> Reproduction:
    """Run every check. With fewer than 64 replicas, standard errors would be too rough to judge by."""
    size = Size(
        whole(rounds, "rounds", at_least=1_000, at_most=10**7),
        whole(replicas, "replicas", at_least=64, at_most=10_000),
        whole(seed, "seed"),
    )
    sections: list[Section] = []
    with progress_bar(len(PARTS), "parts", True) as show:
        for part in PARTS:
            sections.append(part.check(size))
            show(len(sections))
    return Reproduction(size, sections)
