"""Gives a new session the files of another."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from lambdas.files import packs
from lambdas.files.limits import newest_spills
from lambdas.files.manifests import Entries, Manifests
from lambdas.files.models import Location, StoredFile
from lambdas.files.packs import Packer
from lambdas.files.snapshots import Trees
from lambdas.files.store import Version
from lambdas.files.trees import Tree
from store_adapter import Put, Records


def copied_files(source: Records, target: Records, files: Trees) -> list[Put]:
    """Copies the content, and gives the records that `target` then needs."""
    spills = files["spill"]
    newest = {it: spills.entries[it] for it in newest_spills(spills.files)}
    areas = {"workspace": files["workspace"].entries, "spill": newest}
    return [_copied(source, target, area, it) for area, it in areas.items() if it]


def _copied(source: Records, target: Records, area: str, entries: Entries) -> Put:
    """S3 copies the packs that need no compaction, and the rest are packed anew."""
    packer = Packer(target)
    for (file, _), content in packs.read_all(source, packs.worth_repacking(entries.values())):
        if file.sha256 not in packer:
            packer.add(file.sha256, content)
    packer.flush()
    staying = (place for file, place in entries.values() if file.sha256 not in packer)
    objects = list({place.object_id for place in staying if isinstance(place, Location)})
    with ThreadPoolExecutor(packs.TRANSFERS) as pool:
        copied = pool.map(partial(target.copy_attachment, source), objects)
        copies = dict(zip(objects, copied, strict=True))

    def moved(stored: StoredFile) -> StoredFile:
        file, place = stored
        if file.sha256 in packer:
            return StoredFile(file, packer.locations[file.sha256])
        if isinstance(place, Location):
            return StoredFile(file, place._replace(object_id=copies[place.object_id]))
        return stored

    manifests = Manifests().rewritten(target, {path: moved(it) for path, it in entries.items()})
    return Version(Tree()).replacing(area, Tree(manifests))
