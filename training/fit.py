"""Fits the scorer and writes its weights: `python -m training.fit [--worth] [--write]`.

Each figure comes from weights that were fitted without that row's source.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.accuracy.scores import auroc, calibration_error
from bench.common import REPORTS, table, write_section
from edgegram.grounding.question import Candidate, Features, Kind, Question
from edgegram.grounding.scorer import WEIGHTS_FILE, Scorer
from edgegram.grounding.settling import LIKELY_ENOUGH, Settlement, by_sureness, settle
from edgegram.models import DEFAULT_MODEL, FORMER_DEFAULT, TUNED_MODEL
from edgegram.runtime.options import Settings
from edgegram.tasks.generate import open_engine
from edgegram.text.languages import language_of
from training.collect import NEUTRAL, Asked, collected, in_each_language, sample
from training.corpus import HELD_OUT
from training.regression import Choices
from training.written import written_choices

_ROWS = {DEFAULT_MODEL: 560, TUNED_MODEL: 900, FORMER_DEFAULT: 140}
_CACHE = Path(__file__).parents[1] / "build" / "fit"
# Rows share no prefix, so many at once would slow each other's attention.
_SETTINGS = Settings(batch=8)
_ROUNDS, _FOLDS = 2, 4
# The share of the right answers that may be lost by not asking on after an unlikely start.
_LOST_FOR_SPEED = 0.002
# The tuned model knows most sources. These terms take up that advantage, and are then left out.
_FAMILIAR, _LESS_SURE_ELSEWHERE = "familiar_", ("bias", "absent")
_HEADING = """\
# Written by `make fit`. Each feature has two weights: for any model, and for the tuned one.
# docs/architecture.md says how they are used.
"""


class Decision(NamedTuple):
    """A question, with its candidates as they stood when its turn came."""

    source: str
    question: Question
    options: list[tuple[Candidate, Features]]
    right: set[bytes]


def decisions(rows: list[Asked], scorer: Scorer) -> Iterator[Decision]:
    for row in rows:
        row.fields.scorer, settlement = scorer, Settlement(row.fields)
        right = dict(zip(row.questions, row.right, strict=True))
        for question in by_sureness(row.fields, row.questions):
            if question.kind is not Kind.WRITTEN and (options := settlement.options(question)):
                left = _left(question, right[question], settlement.answered)
                yield Decision(row.source, question, options, left)
            settlement.answer(question)


def _left(question: Question, right: Counter[bytes], answered: list[Question]) -> set[bytes]:
    """A list's value is right only as often as the label has it."""
    is_item = bool(question.path) and isinstance(question.path[-1], int)
    fellows = [x.answer for x in answered if is_item and x.path[:-1] == question.path[:-1]]
    return set(right - Counter(each.data for each in fellows if each))


class Fit:
    def __init__(self, rows: list[Asked], is_tuned: bool) -> None:
        self.scorer = NEUTRAL
        # A rival's features depend on who went first, and so on the weights.
        for _ in range(_ROUNDS):
            made = list(decisions(rows, self.scorer))
            self._fit_choice([x for x in made if any(y.data in x.right for y, _ in x.options)])
            self._fit_trust(made, is_tuned)

    def _fit_choice(self, made: list[Decision]) -> None:
        made = [each for each in made if each.options[1:]]
        self.choices = Choices(
            [[(y, x.data in each.right) for x, y in each.options] for each in made]
        )
        self.choice_folds = np.array([_fold(each.source) for each in made])
        self.scorer = replace(self.scorer, choice=self.choices.named(self.choices.fit()))

    def _fit_trust(self, made: list[Decision], is_tuned: bool) -> None:
        answers = []
        for each in made:
            best, features = self.scorer.choose(each.question.kind, each.options)
            if is_tuned and each.source not in HELD_OUT:
                features |= {_FAMILIAR + x: features.get(x, 0) for x in _LESS_SURE_ELSEWHERE}
            answers.append((features, best.data in each.right))
        self.answers = Choices.of_answers(answers)
        self.answer_folds = np.array([_fold(each.source) for each in made])
        weights = self.answers.named(self.answers.fit())
        trust = {name: x for name, x in weights.items() if not name.startswith(_FAMILIAR)}
        self.scorer = replace(self.scorer, trust=trust)
        kept = [x for x, is_right in answers if is_right and self.scorer.chance(x) >= LIKELY_ENOUGH]
        odds = [max(x.get(name, -np.inf) for name in ("absent", "ended")) for x in kept]
        limit = np.quantile(odds, 1 - _LOST_FOR_SPEED, method="higher")
        self.scorer = replace(self.scorer, hopeless_above=float(limit))


def _fold(source: str) -> int:
    """The sources that the adapter never saw are spread evenly."""
    return (HELD_OUT.index(source) if source in HELD_OUT else sum(source.encode())) % _FOLDS


def judged(rows: list[Asked], scorers: list[Scorer]) -> list[object]:
    """The rows, F1, AUROC and calibration error, with a scorer for each fold."""
    given = []
    for row in rows:
        row.fields.scorer = scorers[_fold(row.source)]
        settle(row.fields, row.questions)
        for at, (each, right) in enumerate(zip(row.questions, row.right, strict=True)):
            if each.answer:
                left = _left(each, right, row.questions[:at])
                given.append((each.chance, each.answer.data in left))
    f1 = 200 * sum(x for _, x in given) / max(1, len(given) + sum(row.expected for row in rows))
    return [len(rows), f"{f1:.1f}", f"{auroc(given):.2f}", f"{calibration_error(given):.3f}"]


def report(asked: dict[str, list[Asked]], abroad: dict[str, list[Asked]]) -> str:
    left_out = {
        name: [
            Fit([x for x in asked[name] if _fold(x.source) != fold], name == TUNED_MODEL).scorer
            for fold in range(_FOLDS)
        ]
        for name in abroad
    }
    lines = []
    for name, rows in asked.items():
        scorers = left_out.get(name) or left_out[DEFAULT_MODEL]
        unseen = [row for row in rows if name != TUNED_MODEL or row.source in HELD_OUT]
        lines.append([name, *judged(unseen, scorers), judged(unseen, [NEUTRAL] * _FOLDS)[1]])
    header = ["model", "rows", "F1", "AUROC", "calibration error", "F1 with no fitted weight"]
    languages = sorted({language_of(row.text) or "" for row in abroad[DEFAULT_MODEL]})
    scores = []
    for name, rows in abroad.items():
        apart = ([row for row in rows if language_of(row.text) == each] for each in languages)
        scores.append([name, *(judged(each, left_out[name])[1] for each in apart)])
    return f"{table(header, lines)}\n\n{table(['F1 by language', *languages], scores)}"


def print_worth(name: str, choices: Choices, folds: np.ndarray) -> None:
    """How many nats each feature saves on sources that were left out."""
    whole = choices.loss_left_out(folds)
    worth = {each: choices.loss_left_out(folds, each) - whole for each in choices.names}
    ranked = sorted(worth.items(), key=lambda pair: -pair[1])
    print(f"{name}, loss {whole:.0f}:", ", ".join(f"{x} {y:.1f}" for x, y in ranked), end="\n\n")


def write_weights(plain: Scorer, tuned: Scorer) -> None:
    lines = [_HEADING]
    for part in ("choice", "trust", "written"):
        both = [getattr(each, part) for each in (plain, tuned)]
        pairs = {
            x: [round(y.get(x, 0), 2) + 0.0 for y in both] for x in sorted({*both[0], *both[1]})
        }
        lines += [f"[{part}]", *(f"{x} = {y}" for x, y in pairs.items() if any(y)), ""]
    limits = [round(each.hopeless_above, 2) for each in (plain, tuned)]
    WEIGHTS_FILE.write_text("\n".join([*lines, "[limits]", f"hopeless_above = {limits}", ""]))


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.fit", description=__doc__)
    parser.add_argument("--worth", action="store_true", help="say what each feature is worth")
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks/accuracy.md")
    options, asked, abroad, scorers = parser.parse_args(), {}, {}, []
    for name, rows in _ROWS.items():
        engine = open_engine(name, _SETTINGS)
        asked[name] = collected(engine, sample(rows), folder := _CACHE / engine.path.stem)
        if name != FORMER_DEFAULT:
            abroad[name] = collected(engine, in_each_language(), folder / "languages")
            fit, (written, folds) = Fit(asked[name], name == TUNED_MODEL), written_choices(engine)
            scorers.append(replace(fit.scorer, written=written.named(written.fit())))
            if options.worth:
                print_worth(f"{name}, choice", fit.choices, fit.choice_folds)
                print_worth(f"{name}, trust", fit.answers, fit.answer_folds)
                print_worth(f"{name}, written", written, folds)
        engine.close()
    write_weights(*scorers)
    print(text := f"{report(asked, abroad)}\n\n`make fit`")
    if options.write:
        write_section(REPORTS / "accuracy.md", "scorer", text)


if __name__ == "__main__":
    main()
