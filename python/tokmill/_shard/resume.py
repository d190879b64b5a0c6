"""Fits the job that is asked for to the one that its folder holds."""

import sys
import warnings
from contextlib import suppress
from typing import NamedTuple

from . import changes, manifest
from .cutter import Cutter, Entry
from .folder import Folder
from .inputs import Inputs
from .listing import Listing
from .manifest import Manifest
from .names import JOURNAL, MANIFEST
from .settings import Settings


class Request(NamedTuple):
    settings: Settings
    listing: Listing
    plan: Manifest


def check_finished(request: Request, folder: Folder) -> Manifest:
    """The folder's manifest, if it is that of the job asked for and its shards are intact."""
    path = folder.at(MANIFEST)
    stored = manifest.read(path)
    with manifest.expecting_keys(path):
        request = _as_begun(request, stored, folder)
        inputs = request.listing.inputs
        changed = changes.first_changed(stored["inputs"], inputs)
        if changed is not None:
            _refuse(folder, changes.in_inputs(stored["inputs"], inputs, changed))
        _check_skipped(request, stored["skipped"]["count"], folder)
        folder.check_finished(stored["shards"])
    _report(request.listing)
    return stored


def start(request: Request, folder: Folder) -> tuple[Request, Cutter]:
    """Readies the folder. Gives the job as it is to be done, and a cutter that goes on from the shards kept."""
    with manifest.expecting_keys(folder.at(JOURNAL)):
        stored, entries = folder.recover()
        if not folder.has_shards():
            request = _begin(request, stored, folder)
            entries = []
        elif stored is None:
            raise ValueError(f"{folder.at(JOURNAL)} is damaged: start again, in an empty folder")
        else:
            request, entries = _resume(request, stored, entries, folder)
        settings = request.settings
        folder.start(settings.layout, entries)
        return request, Cutter(settings.layout, request.listing.inputs, settings.skip_bad, entries)


def _begin(request: Request, stored: Manifest | None, folder: Folder) -> Request:
    """Until there is a shard there is nothing to lose, so a mistaken command can simply be corrected."""
    if stored is not None:
        with suppress(ValueError):
            begun = _as_begun(request, stored, folder)
            if changes.first_changed(stored["inputs"], begun.listing.inputs) is None:
                request = begun
    _report(request.listing)
    folder.journal.begin(request.plan)
    return request


def _resume(request: Request, stored: Manifest, entries: list[Entry], folder: Folder) -> tuple[Request, list[Entry]]:
    request = _as_begun(request, stored, folder)
    inputs = request.listing.inputs
    changed = changes.first_changed(stored["inputs"], inputs)
    kept = len(entries)
    if changed is not None:
        _refuse(folder, changes.in_held_inputs(stored["inputs"], inputs, changed, entries))
        kept = changes.lasting(entries, changed, request.settings.layout.shard_tokens)
    if kept:
        _check_skipped(request, entries[kept - 1]["mark"]["skipped"], folder)
    _report(request.listing)
    if changed is None:
        folder.journal.resume()
        return request._replace(plan=stored), entries
    # One shard that ends where the change begins is no loss to speak of.
    if len(entries) - kept > 1:
        reason = changes.in_inputs(stored["inputs"], inputs, changed)
        _warn(f"{reason}, so the {len(entries) - kept:,} shards from there on are made again")
    plan = stored | {"inputs": inputs}
    folder.journal.revise(plan, kept)
    return request._replace(plan=plan), entries[:kept]


def _as_begun(request: Request, stored: Manifest, folder: Folder) -> Request:
    """The request under the rules that the stored job was begun with. Other settings are refused."""
    settings = request.settings._replace(rules=manifest.rules(stored))
    plan = request.plan | {"settings": settings.record()}
    _refuse(folder, changes.in_settings(stored, plan))
    listing = _nearest_listing(request.listing, stored["inputs"])
    return Request(settings, listing, plan | {"inputs": listing.inputs})


def _nearest_listing(listing: Listing, stored: Inputs) -> Listing:
    """Today's listing, unless that of version 0.1.0 agrees with the stored inputs for longer."""
    changed = changes.first_changed(stored, listing.inputs)
    if changed is None or not listing.is_thinned:
        return listing
    try:
        older = listing.with_all()
    except (OSError, ValueError):
        return listing
    older_changed = changes.first_changed(stored, older.inputs)
    return older if older_changed is None or older_changed > changed else listing


def _refuse(folder: Folder, reason: str | None) -> None:
    if reason:
        raise ValueError(f"{folder.path} holds the shards of another job: {reason}. Choose an empty folder")


def _check_skipped(request: Request, skipped: int, folder: Folder) -> None:
    """Turning `skip_bad` on changes no shard that was made without it, so that is allowed."""
    if skipped and not request.settings.skip_bad:
        raise ValueError(f"{folder.path} was begun with --skip-bad (skip_bad=True), and rows were left out")


def _report(listing: Listing) -> None:
    listing.check()
    for message in listing.warnings():
        _warn(message)


def _warn(message: str) -> None:
    """The warning points at the caller of `tokmill.shard`."""
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)
