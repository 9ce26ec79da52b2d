"""Published files: found in the data folder or the cache, or else downloaded, and verified."""

import gzip
import hashlib
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from ssbench.contracts.dataset import RemoteFile
from ssbench.errors import InputError
from ssbench.locations import atomic, cache_folder

_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {"": bytes, ".gz": gzip.decompress}
_UNREADABLE = (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, tarfile.TarError)
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class DataFolder:
    chosen: Path | None = None
    """The user's folder, which is searched first and never written to."""
    note: Callable[[str], None] = lambda text: None

    def read(self, file: RemoteFile) -> bytes:
        [path] = self.locate([file])
        try:
            return _verified(file, path.name, path.read_bytes())
        except _UNREADABLE as error:
            raise InputError(
                f"{path} is damaged or is not the published file: {error}\n"
                "Replace it, or remove it so that it is downloaded again."
            ) from None

    def locate(self, files: Sequence[RemoteFile]) -> list[Path]:
        """Where each file lies, after downloading those that are missing."""
        if missing := [file for file in files if not self._copies(file)]:
            self._download(missing)
        return [self._copies(file)[0] for file in files]

    @property
    def _downloads(self) -> Path:
        return cache_folder() / "data"

    def _copies(self, file: RemoteFile) -> list[Path]:
        roots = [root for root in (self.chosen, self._downloads) if root]
        paths = (root / (file.path + suffix) for root in roots for suffix in _DECOMPRESS)
        return [path for path in paths if path.is_file()]

    def _download(self, files: Sequence[RemoteFile]) -> None:
        # One scratch folder serves all the files, so an archive that holds several comes once.
        with TemporaryDirectory() as scratch:
            for number, file in enumerate(files):
                if failures := self._try_urls(file, Path(scratch)):
                    folder = self.chosen or self._downloads
                    lines = [
                        f"could not download {file.path}",
                        *(f"  {failure}" for failure in failures),
                        "Put these files (or their .gz) in place, or point --data-dir at them:",
                        *(f"  {folder / wanted.path}" for wanted in files[number:]),
                        "`ssbench run quickstart` needs no download.",
                    ]
                    raise InputError("\n".join(lines))

    def _try_urls(self, file: RemoteFile, scratch: Path) -> list[str]:
        """Store the file from the first URL that gives it, or say why each one did not."""
        import pooch

        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=1 << 20)
        failures = []
        for url in file.urls:
            self.note(f"Downloading {file.path} from {urlsplit(url).hostname}")
            try:
                download = Path(pooch.retrieve(url, None, path=scratch, downloader=downloader))
                content = _verified(file, *_unpack(file, download, urlsplit(url).path))
            except _UNREADABLE as error:
                # The HTTP library's own messages run to several hundred characters.
                reason = type(error).__name__ if len(str(error)) > 200 else error
                failures.append(f"{url}: {reason}")
                continue
            with atomic(self._downloads / file.path) as target:
                target.write_bytes(content)
            return []
        return failures or ["it has no download address"]


def _unpack(file: RemoteFile, download: Path, url_path: str) -> tuple[str, bytes]:
    """The name and bytes of the file in a download. Nothing is extracted to disk."""
    wanted = {PurePosixPath(file.path).name + suffix for suffix in _DECOMPRESS}

    def member(names: Sequence[str]) -> str:
        for name in names:
            if PurePosixPath(name).name in wanted:
                return name
        raise ValueError("the archive does not hold the file")

    if zipfile.is_zipfile(download):
        with zipfile.ZipFile(download) as zipped:
            name = member([entry.filename for entry in zipped.infolist() if not entry.is_dir()])
            return name, zipped.read(name)
    if url_path.endswith((".tar", ".tar.gz", ".tgz")):
        with tarfile.open(download) as tar:
            name = member([entry.name for entry in tar if entry.isfile()])
            stream = tar.extractfile(name)
            assert stream is not None
            return name, stream.read()
    return url_path, download.read_bytes()


def _verified(file: RemoteFile, name: str, stored: bytes) -> bytes:
    content = _DECOMPRESS.get(PurePosixPath(name).suffix, bytes)(stored)
    if file.checksum:
        algorithm, expected = file.checksum.split(":")
        if (actual := hashlib.new(algorithm, content).hexdigest()) != expected:
            raise ValueError(f"its {algorithm} hash is {actual[:12]}…, not {expected[:12]}…")
    return content
