"""`make image`: build the Dockerfile into dist/snapctl.tar."""

import sys

from images import ARCHIVE, NAME, ROOT, BuildError, stand_ins
from images.buildah import Buildah, bases_of


def main() -> None:
    buildah = Buildah()
    for base in bases_of(ROOT / "Dockerfile"):
        if failure := buildah.pull(base):
            print(f"Cannot pull {base}: {failure}", file=sys.stderr)
            if not buildah.has(base):
                print(f"Making a stand-in for {base} (only this once)", file=sys.stderr)
                stand_ins.make(base, buildah)
        if buildah.label(base, stand_ins.LABEL):
            print(f"Building on a STAND-IN for {base}. Publish only an image built on the real one.", file=sys.stderr)
    print(f"Building {NAME}", file=sys.stderr)
    buildah.build(ROOT, NAME)
    buildah.save(NAME, ARCHIVE)
    print(f"Wrote {NAME} to {ARCHIVE.relative_to(ROOT)} ({ARCHIVE.stat().st_size / 1e6:.0f} MB)")


if __name__ == "__main__":
    try:
        main()
    except BuildError as error:
        sys.exit(f"cannot build the image: {error}")
