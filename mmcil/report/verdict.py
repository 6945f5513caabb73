"""``extension.json`` in plain words, for the console and the page."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from prettytable import PrettyTable

from mmcil.report.formats import one_line
from mmcil.report.means import Score

SUMMARY = "extension.json"
NOTABLE_LOSS = 5
"""An old class that loses more than this many points is named in the verdict."""


class Section(NamedTuple):
    """Sentences, and a table whose first row is its heading."""

    sentences: list[str]
    table: Sequence[Sequence[str]] = ()


def _shown(score: Score) -> str:
    return "not measured" if score is None else f"{score:.1f}"


def _before_after(scores: Mapping[str, Score]) -> list[str]:
    return [_shown(scores["before"]), _shown(scores["after"])]


def _images(count: int, kind: str) -> str:
    return f"{count} {kind.removesuffix('s') if count == 1 else kind}"


def _taught_class_sections(verdict: Mapping[str, Any]) -> list[Section]:
    where = f"the folder's {_images(verdict['compared_images'], verdict['compared_on'])}"
    caveat = "These images were chosen for the classes, so expect less where those are rare."
    if verdict["compared_on"] == "training images":
        caveat = "There were too few images to hold any out, so these scores flatter."
    sections = []
    if verdict["per_class"]:
        columns = {"folder": verdict["per_class"]}
        sentences = [f"New classes, by {verdict['new_metric']} on {where}. {caveat}"]
        if verdict["estimated"]:
            columns["estimate"] = verdict["estimated"]
            sentences.append("The estimate adds other held-out images, which are model-labelled.")
        if "val" in verdict:
            columns["--val"] = verdict["val"]["per_class"]
        rows = [[n, *(_shown(own[n]) for own in columns.values())] for n in verdict["per_class"]]
        sections.append(Section(sentences, [["class", *columns], *rows]))
    if verdict["known"]:
        rows = [[name, *_before_after(scores)] for name, scores in verdict["known"].items()]
        sentence = f"Known classes that the folder labels, by {verdict['metric']} on {where}."
        sections.append(Section([sentence], [["class", "before", "after"], *rows]))
    return sections


def _old_class_sections(verdict: Mapping[str, Any]) -> list[Section]:
    if not verdict["old"]:
        return []
    if "val" in verdict:
        before, after = (_shown(verdict["val"][key]) for key in ("old_before", "old_after"))
        where = _images(verdict["old_images"], "validation images")
        sentence = (
            f"Old classes, by {verdict['metric']} on {where}: {before} before, {after} after."
        )
    else:
        sentence = (
            f"Old classes, by {verdict['metric']} on {_images(verdict['old_images'], 'images')}. "
            "Where they have no labels, the old model's predictions for the mirrored image stand "
            "in, so only the change means anything. New objects are left out."
        )
    rows = []
    for name, own in sorted(verdict["old"].items(), key=lambda pair: pair[1]["change"]):
        change = f"{own['change']:+.1f} ± {own['margin']:.1f}"
        rows.append([name, *_before_after(own), change, str(own["images"])])
    return [Section([sentence], [["class", "before", "after", "change", "images"], *rows])]


def _headline(verdict: Mapping[str, Any]) -> Section:
    outcome = "The model was exported." if verdict["exported"] else "The model was NOT exported."
    sentences = [outcome, *verdict["reasons"]]
    if verdict["smoke"]:
        sentences.append("It comes from a smoke run, so its scores mean nothing.")
    if "old" not in verdict:
        return Section(sentences)
    if verdict["agreement"] is not None:
        count = f"{len(verdict['old'])} of {len(verdict['old']) + len(verdict['not_measured'])}"
        sentences.append(
            f"Of the old classes {count} were measured, and they keep "
            f"{verdict['agreement']:.0f}% of their score."
        )
    scores = verdict["per_class"]
    unlearned = [name for name, score in scores.items() if score is not None and score < 1]
    lost = "Lost" if "val" in verdict else "By an estimate that errs towards a loss, lost"
    for names, text in (
        (unlearned, "Not learned"),
        (verdict["lost"], f"{lost} over {NOTABLE_LOSS} points"),
        (verdict["may_have_lost"], f"Too few images to rule out a loss of {NOTABLE_LOSS} points"),
        (verdict["not_measured"], "Not measured, since no held-out image seems to show them"),
    ):
        if names:
            sentences.append(f"{text}: {', '.join(names)}.")
    if verdict["not_measured"]:
        sentences.append("Images of them in --unlabelled would both measure and protect them.")
    return Section(sentences)


def sections(verdict: Mapping[str, Any]) -> list[Section]:
    """Return the conclusion, and then the scores behind it, if the model could be scored."""
    scores = (
        [*_taught_class_sections(verdict), *_old_class_sections(verdict)]
        if "old" in verdict
        else []
    )
    return [_headline(verdict), *scores, *([Section(verdict["notes"])] if verdict["notes"] else [])]


def describe(verdict: Mapping[str, Any]) -> str:
    """Return the verdict for a console, where the conclusion is best seen last."""
    headline, *others = sections(verdict)
    parts = []
    for sentences, table in (*others, headline):
        lines = [*map(one_line, sentences)]
        if table:
            drawn = PrettyTable(table[0], align="r")
            drawn.align[table[0][0]] = "l"
            drawn.add_rows([[*map(one_line, row)] for row in table[1:]])
            lines.append(drawn.get_string())
        parts.append("\n".join(lines))
    return "\n\n".join(parts)
