"""A recipe's members on all folds: planning their fits, and running them."""

import hashlib
import logging
import zlib
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from accelerate import PartialState
from tqdm import tqdm

from modeling_polar import PolarError
from modeling_polar.conventions import NO_LANGUAGE

from .data.languages import standard_code
from .members.cache import CachedStates, cached_states, weights_digest
from .members.fitting import Fit
from .members.lexical import LexicalFit
from .members.origin import Origin
from .members.results import FitFolder
from .members.scopes import check_view, member_scopes
from .precision import compute_dtype
from .progress import progress_bar
from .recipes.schema import OTHER_LANGUAGES, Recipe
from .rows import Rows

logger = logging.getLogger(__name__)

MAX_TUNING_RATE = 5e-4


def member_languages(recipe: Recipe, rows: Rows) -> dict[str, np.ndarray]:
    """For each member that has rows in every fold, which of the [languages + 1] are its own."""
    named = {
        name: {standard_code(code) for code in member.languages}
        for name, member in recipe.members.items()
    }
    codes = [*rows.languages, NO_LANGUAGE]
    unnamed = set(codes).difference(*named.values())
    members = {}
    for name, own in named.items():
        mask = np.isin(codes, list(own | unnamed if OTHER_LANGUAGES in own else own))
        if all((mask[rows.language_ids] & rows.training(f)).any() for f in range(recipe.folds)):
            members[name] = mask
        else:
            logger.warning(f"The member {name} is left out: too few rows are in its languages.")
    if not members:
        raise PolarError(
            "No member of the recipe has rows to train on.\n"
            f"The data's languages are: {', '.join(rows.languages) or 'not given'}"
        )
    untrained = set(rows.language_ids[rows.eligible]) - set(
        rows.language_ids[np.any(list(members.values()), axis=0)[rows.language_ids]]
    )
    if untrained:
        logger.warning(f"No member trains on: {', '.join(sorted(codes[i] for i in untrained))}")
    return members


def plan_fits(
    recipe: Recipe,
    members: dict[str, np.ndarray],
    rows: Rows,
    origin: Origin,
    work: Path,
    processes: int,
) -> list[Fit | LexicalFit]:
    """A fit's folder is named for all that its result depends on, so no other fit resumes it."""
    digest_of = cache(weights_digest)
    rows_digest = rows.digest()

    def folder(name: str, *inputs: object) -> FitFolder:
        digest = hashlib.sha256(repr((rows_digest, *inputs)).encode()).hexdigest()
        return FitFolder(work / f"{name}-{digest[:12]}")

    fits: list[Fit | LexicalFit] = []
    for name, languages in members.items():
        member, own = recipe.members[name], languages[rows.language_ids]
        folds = min(recipe.folds, member.trained_folds or recipe.folds)
        start = origin.saved and digest_of(origin.saved)
        if member.lexical:
            saved, seed = origin.lexical_head(name, rows.label_names), recipe.seed
            place = folder(name, start, member, languages.tolist(), folds, seed)
            fits.append(LexicalFit(name, member, folds, seed, own, rows, saved, place))
            continue
        start = start or digest_of(origin.encoder({"member": name}, member, 0))
        if origin.saved is None and (upper := origin.upper({"member": name}, member, 0)):
            start += digest_of(upper.model)
        if member.tuning == "full" and member.learning_rate > MAX_TUNING_RATE:
            logger.warning(
                f"The member {name} tunes the encoder at the rate {member.learning_rate:g}, "
                "which is likely to ruin it. Try: --set learning_rate=3e-5 head_learning_rate=1e-3"
            )
        for scope, part in member_scopes(member, rows, own, folds):
            for view in scope.views:
                check_view(view, origin.tokenizer, origin.max_tokens)
            for fold in range(folds):
                seed = zlib.crc32(f"{recipe.seed} {name} {fold}".encode())
                fit = Fit(name, member, scope, fold, seed, part, rows, origin, FitFolder(work))
                # Each process takes an equal share of a batch, which may change its size.
                size = member.is_probe or fit.schedule(fit.rows(), processes).sampler.step_size
                inputs = start, member, languages.tolist(), scope, seed, size
                fits.append(replace(fit, folder=folder(f"{name}-{fold}", *inputs)))
    return fits


def run_fits(fits: list[Fit | LexicalFit], ranks: PartialState) -> None:
    """Train the fits that are not finished."""
    waiting = [fit for fit in fits if not fit.folder.finished]
    ranks.wait_for_everyone()
    if len(waiting) < len(fits):
        logger.info(f"Resuming: {len(fits) - len(waiting)} of {len(fits)} heads are finished.")
    if networks := [fit for fit in waiting if isinstance(fit, Fit)]:
        _run_on_encoders(networks, ranks)
    for fit in waiting:
        if isinstance(fit, LexicalFit) and ranks.is_main_process:
            with progress_bar(f"Training {fit.name}", fit.steps(), "steps") as bar:
                fit.run(partial(_show_step, bar, 0))
    ranks.wait_for_everyone()


def _run_on_encoders(waiting: list[Fit], ranks: PartialState) -> None:
    """Frozen fits share one pass through their encoder."""
    states: dict[tuple[object, ...], CachedStates] = {}

    def states_of(fit: Fit) -> CachedStates | None:
        """Only the latest states are kept, since making room for them may drop earlier ones."""
        member = fit.member
        if not member.is_cached:
            return None
        encoder, dtype = fit.start_encoder, compute_dtype(member.precision, ranks.device)
        pooling = member.pooling if member.is_probe else None
        if (key := (encoder, dtype, pooling, fit.scope.views)) not in states:
            states.clear()
            rows = fit.rows()
            states[key] = cached_states(encoder, rows.token_ids, rows.pad_id, ranks, dtype, pooling)
        return states[key]

    steps = [fit.steps(ranks.num_processes) for fit in waiting]
    states_of(waiting[0])  # before the bar starts, or its estimate would count the encoding
    with progress_bar("Training", sum(steps), "steps") as bar:
        for index, fit in enumerate(waiting):
            bar.set_postfix_str(f"{fit.name}, fold {fit.fold + 1}", refresh=False)
            start, own_states = bar.n, states_of(fit)
            if not fit.member.is_probe or index % ranks.num_processes == ranks.process_index:
                fit.run(own_states, ranks, partial(_show_step, bar, start))
            # The steps that early stopping saved, or that another process took.
            bar.total -= start + steps[index] - bar.n


def _show_step(bar: tqdm, start: int, step: int) -> None:
    bar.update(start + step - bar.n)
